"""This machine's files."""

import contextlib
import glob
import os
import shutil
from collections.abc import Iterator
from typing import BinaryIO, Literal

from streamsort.storage.store import File, Store


class LocalStore(Store):
    def kind(self, path: str) -> Literal["file", "folder"] | None:
        if os.path.isdir(path):
            return "folder"
        return "file" if os.path.lexists(path) else None

    def glob(self, pattern: str) -> list[str]:
        return sorted(glob.glob(pattern, recursive=True))

    def files(self, path: str) -> list[File]:
        if self.kind(path) == "file":
            return [File(path, os.path.getsize(path))]
        return sorted(_walk(path)) if self.kind(path) else []

    def open(self, path: str, start: int = 0) -> BinaryIO:
        stream = open(path, "rb")  # noqa: SIM115 - the caller closes it
        stream.seek(start)
        return stream

    def write(self, path: str, data: bytes) -> None:
        folder, name = os.path.split(path)
        os.makedirs(folder, exist_ok=True)
        draft = os.path.join(folder, f".{name}.{os.getpid()}")
        try:
            with open(draft, "wb") as stream:
                stream.write(data)
            os.replace(draft, path)
        finally:
            self.remove(draft)

    def move(self, source: str, target: str) -> None:
        os.rename(source, target)

    def remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(path) if os.path.isdir(path) else os.remove(path)


def _walk(folder: str) -> Iterator[File]:
    # os.walk would pass over a folder that it cannot read, and so lose documents.
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _walk(entry.path)
            else:
                yield File(entry.path, entry.stat().st_size)
