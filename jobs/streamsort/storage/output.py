"""An output folder that appears whole or not at all."""

import os
import posixpath
import re
from collections.abc import Iterable

from streamsort.errors import StreamsortError
from streamsort.storage import manifest
from streamsort.storage.local import check_writable
from streamsort.storage.paths import absolute, is_uri, store_of

# What a job, Hadoop or a file browser leaves in an output.
_OURS = re.compile(rf"part-[\w-]+|_SUCCESS|{re.escape(manifest.NAME)}|\..+\.crc|\.DS_Store")


class Output:
    """A job writes to `draft`, a hidden folder beside the output, and `commit` renames it."""

    def __init__(self, path: str, overwrite: bool) -> None:
        if path == "-":
            raise StreamsortError("-o takes a folder: without it, rows go to standard output")
        self._name, self._overwrite = path, overwrite
        self.path = _real(absolute(path))
        self._store = store_of(self.path)
        parent, _, name = self.path.rpartition("/")
        self.draft = f"{parent}/.{name[:100]}.{os.urandom(4).hex()}.tmp"

    def check(self, inputs: Iterable[str] = ()) -> bool:
        """Refuses an output that may not be written. True if something is there to replace."""
        kind = self._store.kind(self.path)
        if kind is None:
            if not is_uri(self.path):
                check_writable(self._name, self.path)
            return False
        if any(f"{_real(path)}/".startswith(f"{self.path}/") for path in inputs):
            raise StreamsortError(f"{self._name} is, or holds, an input: choose another output")
        names = [file.path.removeprefix(f"{self.path}/") for file in self._store.files(self.path)]
        if names and (obstacle := _obstacle(kind, names)):
            raise StreamsortError(
                f"{self._name} {obstacle}, which even --overwrite never replaces: "
                "choose another output"
            )
        if names and not self._overwrite:
            raise StreamsortError(f"{self._name} exists: pass --overwrite to replace it")
        if os.path.ismount(self.path):
            raise StreamsortError(f"{self._name} is a mount point: name a folder inside it")
        return True

    def commit(self) -> None:
        old = f"{self.draft}.old"
        if not self.check():  # Again, since a job can run for hours.
            self._store.move(self.draft, self.path)
            return
        try:
            self._store.move(self.path, old)
            self._store.move(self.draft, self.path)
        except BaseException:
            if self._store.kind(self.path) is None:
                self._store.move(old, self.path)
            raise
        self._store.remove(old)

    def discard(self) -> None:
        self._store.remove(self.draft)


def _obstacle(kind: str, names: list[str]) -> str | None:
    """What sets these files apart from one earlier output."""
    if kind == "file":
        return "is a file that streamsort did not write"
    outputs = {posixpath.dirname(n) for n in names if posixpath.basename(n) == manifest.NAME}
    for name in names:
        folder, file = posixpath.split(name)
        if folder not in outputs or not _OURS.fullmatch(file):
            return f"holds data that streamsort did not write ({name})"
    return f"holds another output ({max(outputs)})" if any(outputs) else None


def _real(path: str) -> str:
    return path if is_uri(path) else os.path.realpath(path)
