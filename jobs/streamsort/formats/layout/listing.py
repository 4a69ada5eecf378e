"""From the paths on a command line to files."""

import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from typing import BinaryIO

import ujson

from streamsort.errors import StreamsortError
from streamsort.storage.manifest import NAME, Kind, Manifest
from streamsort.storage.paths import absolute, is_uri, store_of
from streamsort.storage.store import File

# The kind of a job's output whose rows are id, labels and text.
DOCUMENTS = Kind("documents")
# Their rows would pass for documents.
_NOT_INPUT = ["model", "index", "model of names", "table of contexts", "table of similar words"]

_NOTES = re.compile(r"(read_?me|licen[cs]e)(\.(txt|md|rst|html|pdf))?|.*\.md|thumbs\.db", re.I)


@dataclass(frozen=True)
class Listing:
    """A file, a folder's files, or the files that match a pattern."""

    files: dict[str, File]  # By the name that the user knows.
    folder: str | None = None  # What all the names start with.
    canonical: bool = False  # The files are documents that streamsort wrote.


def listings(given: str, scratch: str) -> list[Listing]:
    if given == "-":
        return [_spool("stdin", sys.stdin.buffer, scratch)]
    path = absolute(given)
    store = store_of(path)
    kind = store.kind(path)
    if kind == "file" and not is_uri(path) and not os.path.isfile(path):
        with open(path, "rb") as pipe:
            return [_spool(given, pipe, scratch)]
    if kind:
        return [_list(given, path, store.files(path))]
    matches = store.glob(path) if re.search(r"[*?\[{]", given) else []
    if not matches:
        raise StreamsortError(f"{given}: no such file or folder")
    return _matching(given, path, matches)


def is_hidden(relative_path: str) -> bool:
    return any(part.startswith(("_", ".")) for part in relative_path.split("/"))


def is_note(name: str) -> bool:
    """Whether a file is about the data beside it."""
    return _NOTES.fullmatch(name.rpartition("/")[2]) is not None


def _matching(given: str, pattern: str, matches: list[str]) -> list[Listing]:
    store = store_of(pattern)
    parent = re.split(r"[*?\[{]", pattern)[0].rpartition("/")[0] + "/"
    matches = [match for match in matches if not is_hidden(match.removeprefix(parent))]
    # One listing of a remote folder costs far less than one for each match.
    below = {file.path: file for file in store.files(parent)} if is_uri(pattern) else {}
    files, folders = {}, []
    for match in matches:
        name = match if os.path.isabs(given) or is_uri(given) else os.path.relpath(match)
        if match in below or store.kind(match) == "file":
            files[name] = below.get(match) or store.files(match)[0]
        elif "**" not in pattern:  # Which matches the files inside as well.
            folders.append(_list(name, match, store.files(match)))
    return [Listing(files), *folders]


def _list(name: str, path: str, files: list[File]) -> Listing:
    if [file.path for file in files] == [path]:
        return Listing({name: files[0]})
    folder = name.rstrip("/") + "/"
    inside = {file.path.removeprefix(path).lstrip("/"): file for file in files}
    kind = _kind(inside[NAME]) if NAME in inside else None
    if kind == DOCUMENTS.name:
        parts = Manifest.read(name, DOCUMENTS).parts
        return Listing(
            {folder + part.path.rpartition("/")[2]: part for part in parts}, folder, True
        )
    if kind in _NOT_INPUT:
        raise StreamsortError(f"{name} is a streamsort {kind}, not input to read")
    return Listing({folder + at: file for at, file in inside.items() if not is_hidden(at)}, folder)


def _kind(manifest: File) -> object:
    try:
        return ujson.loads(store_of(manifest.path).read(manifest.path))["kind"]
    except (ValueError, KeyError, TypeError):
        raise StreamsortError(f"{manifest.path} is damaged") from None


def _spool(name: str, pipe: BinaryIO, scratch: str) -> Listing:
    """A pipe can be read only once, and only by the launcher."""
    os.makedirs(scratch, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=scratch, prefix="piped-", delete=False) as copy:
        shutil.copyfileobj(pipe, copy, 1 << 20)
        return Listing({name: File(os.path.abspath(copy.name), copy.tell())})
