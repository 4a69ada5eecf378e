"""An index on disk: its totals, and the way to each word's rows."""

import logging
import os
import shutil
import tempfile
import weakref

import pyarrow as pa

from streamsort.columns.arrays import Ints
from streamsort.errors import StreamsortError
from streamsort.index.cursor import Cursor
from streamsort.index.layout import DOC, INDEX, LENGTHS, hash_mark, padded_width, sections_of
from streamsort.index.sections import PaddedList, locate_sections, read_ids
from streamsort.storage.manifest import NAME, Manifest
from streamsort.storage.paths import store_of
from streamsort.storage.store import File
from streamsort.text.tokeniser import Tokeniser

log = logging.getLogger("streamsort.index")


class StoredIndex:
    def __init__(self, path: str) -> None:
        manifest = Manifest.read(path, INDEX)
        facts, parts = manifest.facts, manifest.parts
        if facts.get("hash") != hash_mark():
            raise StreamsortError(f"{path} was built with another hash of words: build it again")
        self.name, self._manifest = path, f"{manifest.folder}/{NAME}"
        self._version = self._current_version()
        if not store_of(manifest.folder).seekable:
            log.warning("Copying %s, which cannot be read by seeking, to this machine.", path)
            parts = self._copy(parts)
        try:
            self.tokeniser = Tokeniser(**facts["tokeniser"])
            self.has_positions = bool(facts["positions"])
            self.documents = int(facts["documents"])
            self.mean_length = int(facts["tokens"]) / self.documents
            self._width, self._buckets = padded_width(facts["longest"]), int(facts["buckets"])
            self._sections = locate_sections(parts, facts["sections"], self._buckets)
            self.lengths = self.padded(LENGTHS)
        except (KeyError, TypeError, ValueError, ZeroDivisionError):
            raise StreamsortError(f"{path} is damaged: its rows do not match {NAME}") from None

    def cursor(self, word: str) -> Cursor:
        return Cursor(self._sections.get(self._name_of(word)), word)

    def padded(self, key: str) -> PaddedList:
        return PaddedList(self._sections[self._name_of(key)], key, self._width)

    def ids(self, documents: Ints) -> pa.ChunkedArray:
        """Their numbers must ascend."""
        found = read_ids(self._sections[DOC], self.documents, documents)
        return pa.chunked_array(found, pa.string())

    def is_current(self) -> bool:
        """False once --overwrite has put another index in its place."""
        return self._current_version() == self._version

    def _name_of(self, key: str) -> str:
        return sections_of([key], self._buckets)[0]

    def _current_version(self) -> bytes:
        store = store_of(self._manifest)
        return store.read(self._manifest) if store.seekable else b""  # A copy never changes.

    def _copy(self, parts: list[File]) -> list[File]:
        folder = tempfile.mkdtemp(prefix="streamsort-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        copies = [File(os.path.join(folder, str(n)), part.size) for n, part in enumerate(parts)]
        for part, copy in zip(parts, copies, strict=True):
            with store_of(part.path).open(part.path) as source, open(copy.path, "wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)
        return copies
