"""A byte range of a file as chunks of whole lines."""

from collections.abc import Iterator
from typing import BinaryIO

CHUNK_BYTES = 2 << 20


def line_chunks(stream: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    """The lines that begin after `start` (or at 0) and no later than `end`. `stream` is at `start`."""
    at = start + len(stream.readline()) if start else 0
    while at <= end:
        chunk = stream.read(min(CHUNK_BYTES, end - at)) + stream.readline()
        if not chunk:
            return
        at += len(chunk)
        yield chunk
