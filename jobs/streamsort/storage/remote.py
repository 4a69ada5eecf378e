"""What the file systems of clusters have in common."""

import posixpath
import re
from abc import abstractmethod
from collections.abc import Iterator

from streamsort.storage.store import Store

_WILDCARD = re.compile(r"(\*\*/?|\*|\?|\[[^]]+]|\{[^}]*})")


class RemoteStore(Store):
    @abstractmethod
    def upload(self, local: str, target: str) -> None:
        """Copy a local file or folder, following links, to a path where nothing is."""

    @abstractmethod
    def download(self, folder: str, local: str) -> None:
        """Copy a folder to a local path where nothing is."""

    def glob(self, pattern: str) -> list[str]:
        """By one listing, since a request for each level would take far longer."""
        top = _WILDCARD.split(pattern)[0].rpartition("/")[0] + "/"
        paths = {path for file in self.files(top) for path in _up_to(top, file.path)}
        return sorted(filter(re.compile(_to_regex(pattern), re.DOTALL).fullmatch, paths))


def _up_to(top: str, path: str) -> Iterator[str]:
    below = path.removeprefix(top)
    while below.strip("/"):
        yield top + below
        below = posixpath.dirname(below)


def _to_regex(pattern: str) -> str:
    parts = _WILDCARD.split(pattern)
    return "".join(_wildcard(p) if at % 2 else re.escape(p) for at, p in enumerate(parts))


def _wildcard(text: str) -> str:
    inside = text[1:-1]
    if text.startswith("{"):
        return f"(?:{'|'.join(map(_to_regex, inside.split(',')))})"
    if text.startswith("["):
        members = re.escape(inside.removeprefix("!")).replace(r"\-", "-")
        return f"[^/{members}]" if inside.startswith("!") else f"[{members}]"
    return {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}[text]
