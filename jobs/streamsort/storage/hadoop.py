"""Any file system that Hadoop knows, through its own client and so however a site is secured."""

import contextlib
import errno
import io
import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, BinaryIO, Literal

from streamsort.storage import jvm
from streamsort.storage.remote import RangeReader, RemoteStore
from streamsort.storage.store import File

_BUFFER_BYTES = 1 << 20
_MAX_CONVEYED_BYTES = 4 << 20  # The JVM holds twice as much.
# A FileStatus as Java prints it. Asking for each field would take several calls for every file.
_STATUS = re.compile(
    r"\{path=.*?([^/]*?); isDirectory=(?:true;|false; length=(\d+);)"
    r"[^{]*? modification_time=(-?\d+);",
    re.DOTALL,
)


class HadoopStore(RemoteStore):
    def kind(self, path: str) -> Literal["file", "folder"] | None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), _reaching(path) as at:
            file_system, java_path = at
            return "folder" if file_system.getFileStatus(java_path).isDirectory() else "file"
        return None

    def files(self, path: str) -> list[File]:
        kind = self.kind(path)
        if kind == "file":
            return [file._replace(path=path) for file in _below(path)]
        return sorted(_below(path.removesuffix("/"))) if kind else []

    def open(self, path: str, start: int = 0) -> BinaryIO:
        with _reaching(path) as (file_system, java_path):
            size = file_system.getFileStatus(java_path).getLen()
            reader = _Reader(path, size, start, file_system.open(java_path))
        return io.BufferedReader(reader, _BUFFER_BYTES)

    def create(self, path: str) -> BinaryIO:
        """A file to write to, in place of any that is there. It is whole once it is closed."""
        jvm.start_meanwhile()
        return io.BufferedWriter(_Writer(path), _BUFFER_BYTES)

    def write(self, path: str, data: bytes) -> None:
        folder, _, name = path.rpartition("/")
        draft = f"{folder}/.{name[:100]}.{os.urandom(4).hex()}"
        with _reaching(draft, blame=path) as (file_system, java_draft):
            java_path = jvm.running().path(path)
            with contextlib.closing(file_system.create(java_draft, False)) as sink:
                sink.write(data)
            file_system.delete(java_path, False)
            _rename(file_system, java_draft, java_path, path)

    def move(self, source: str, target: str) -> None:
        if self.kind(target):  # Hadoop would move the source into it.
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
        with _reaching(source) as (file_system, java_path):
            file_system.getFileStatus(java_path)  # `rename` does not say that it is missing.
            java_target = jvm.running().path(target)
            if not file_system.exists(parent := java_target.getParent()):
                file_system.mkdirs(parent)
            _rename(file_system, java_path, java_target, target)

    def remove(self, path: str) -> None:
        with _reaching(path) as (file_system, java_path):
            if not file_system.delete(java_path, True) and file_system.exists(java_path):
                raise OSError(errno.EIO, "Hadoop would not delete it", path)

    def upload(self, local: str, target: str) -> None:
        """Only for its owner, since it may hold the user's text."""
        if os.path.isdir(local):
            with _reaching(target, private=True) as (file_system, java_path):
                file_system.mkdirs(java_path)
        super().upload(local, target)

    def _send(self, local: str, target: str) -> None:
        with _reaching(target, private=True) as (file_system, java_path):
            running = jvm.running()
            source = running.java("java.io.FileInputStream")(os.path.abspath(local))
            sink = file_system.create(java_path, False)
            running.hadoop("io.IOUtils").copyBytes(source, sink, running.settings, True)


def qualified(path: str) -> str:
    """As `hadoop fs` takes it: on the site's default file system, from its user's home."""
    if "://" in path:
        return path
    with jvm.failures_of(path):
        running = jvm.running()
        default = running.hadoop("fs.FileSystem").get(running.settings)
        uri = default.makeQualified(running.hadoop("fs.Path")(path)).toUri()
        return f"{uri.getScheme()}://{uri.getAuthority() or ''}{uri.getPath()}"


class _Reader(RangeReader):
    def __init__(self, path: str, size: int, start: int, stream: Any) -> None:
        super().__init__(path, size, start)
        self._stream, self._jvm = stream, jvm.running()

    def _read_range(self, start: int, buffer: memoryview) -> int:
        buffer = buffer[:_MAX_CONVEYED_BYTES]
        with jvm.failures_of(self._path), self._jvm.conveyor() as conveyor:
            self._stream.seek(start)
            conveyor.fill(buffer, self._stream)
        return len(buffer)

    def close(self) -> None:
        if not self.closed:
            with contextlib.suppress(OSError), jvm.failures_of(self._path):
                self._stream.close()
        super().close()


class _Writer(io.RawIOBase):
    def __init__(self, path: str) -> None:
        self._path = path

    @cached_property
    def _stream(self) -> Any:
        """Made only for the first bytes, by when the JVM may have started."""
        with _reaching(self._path) as (file_system, java_path):
            self._jvm = jvm.running()
            return file_system.create(java_path, True)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        stream = self._stream
        with jvm.failures_of(self._path), self._jvm.conveyor() as conveyor:
            return conveyor.send(data[:_MAX_CONVEYED_BYTES], stream)

    def close(self) -> None:
        if not self.closed:
            super().close()
            with jvm.failures_of(self._path):
                self._stream.close()


@contextlib.contextmanager
def _reaching(path: str, private: bool = False, blame: str = "") -> Iterator[tuple[Any, Any]]:
    """Hadoop's FileSystem for a path, and its Path."""
    with jvm.failures_of(blame or path):
        running = jvm.running()
        yield running.file_system(path, private), running.path(path)


def _below(folder: str) -> Iterator[File]:
    with _reaching(folder) as (file_system, java_path):
        statuses = file_system.listStatus(java_path)
        entries = _STATUS.findall(jvm.running().printed(statuses))
        if len(entries) != len(statuses):
            raise OSError(errno.EINVAL, "Hadoop's listing of it cannot be understood", folder)
    for name, size, modified in entries:
        path = f"{folder}/{name}"
        yield from [File(path, int(size), modified)] if size else _below(path)


def _rename(file_system: Any, source: Any, target: Any, name: str) -> None:
    if not file_system.rename(source, target):
        raise OSError(errno.EIO, "Hadoop would not give anything this name", name)
