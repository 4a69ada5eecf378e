"""Opening files, compressed or not."""

import io
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import BinaryIO, cast

import pyarrow as pa

from streamsort.errors import StreamsortError
from streamsort.formats.splits import Split
from streamsort.storage.paths import is_uri, store_of
from streamsort.storage.store import File

SMALL_FILE_BYTES = 1 << 20
MAGIC_BYTES = 10
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8))"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<xz>\xfd7zXZ)"
    rb"|(?P<zip>PK\x03\x04|PK\x05\x06)|(?P<parquet>PAR1[\x00-\x1f])"
)


def packaging(head: bytes) -> str | None:
    """gzip, bz2, zstd, xz, zip or parquet, by a file's first bytes."""
    match = _MAGIC.match(head)
    return match.lastgroup if match else None


def opened(splits: Sequence[Split]) -> Iterator[tuple[Split, BinaryIO]]:
    """Each split with its file, open at its start until the next is asked for."""

    def batch(split: Split) -> str | None:
        # Opening a remote file is slow, so the small ones of a file system are fetched together.
        small = split.whole and split.end <= SMALL_FILE_BYTES and is_uri(split.path)
        return "/".join(split.path.split("/")[:3]) if small else None

    for together, group in groupby(splits, batch):
        run = list(group)
        if together:
            files = [File(split.path, split.end) for split in run]
            yield from zip(run, map(io.BytesIO, store_of(together).read_each(files)), strict=True)
            continue
        for split in run:
            with store_of(split.path).open(split.path, split.start) as stream:
                yield split, stream


def decompressed(stream: BinaryIO, block_size: int, member: str | None = None) -> Iterator[bytes]:
    """The content of a whole file, or of one member of a zip file, a block at a time."""
    if member is not None:
        import zipfile

        with seekable(stream) as file, zipfile.ZipFile(file) as archive:
            yield from decompressed(cast(BinaryIO, archive.open(member)), block_size)
        return
    codec, stream = identified(stream)
    if codec == "xz":
        import lzma

        stream = cast(BinaryIO, lzma.open(stream))  # noqa: SIM115 - it holds no file of its own
    elif codec == "gzip":
        from isal import igzip  # Two and a half times as fast as zlib.

        stream = igzip.open(stream)  # type: ignore[no-untyped-call]
    elif codec in ("bz2", "zstd"):
        stream = pa.CompressedInputStream(pa.PythonFile(stream, "r"), codec)
    while block := stream.read(block_size):
        yield block


def identified(stream: BinaryIO) -> tuple[str | None, BinaryIO]:
    """The stream's packaging, and the stream from its start, even if it cannot seek."""
    head = stream.read(MAGIC_BYTES)
    if stream.seekable():
        stream.seek(0)
        return packaging(head), stream
    return packaging(head), io.BufferedReader(_Rejoined(head, stream))


@contextmanager
def seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    """The stream itself, or a copy on disk if it cannot seek."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Report a damaged or unreadable file by its name."""
    try:
        yield
    except Exception as error:
        # Each codec has exceptions of its own, and naming them would mean importing them all.
        of_codec = type(error).__module__.lstrip("_") in ("igzip_lib", "zlib", "lzma", "zipfile")
        if isinstance(error, OSError) and error.strerror:
            raise StreamsortError(f"{name}: {error.strerror}") from error
        if of_codec or isinstance(error, OSError | EOFError | pa.ArrowInvalid):
            raise StreamsortError(f"{name} is truncated or damaged: {error}") from error
        raise


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
