"""Arrow strings seen as bytes: cutting, loading eight bytes at a time, hashing."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamsort.columns.arrays import Bytes, Ints, offsets_of, ranges

Packed = NDArray[np.uint64]

# FIRST_BYTES[n] keeps the first n bytes of a little-endian word.
FIRST_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def bytes_of(strings: pa.Array) -> tuple[Bytes, Ints]:
    """The strings' bytes end to end, and their offsets in them. The bytes are not copied."""
    if len(strings) == 0:
        return np.zeros(0, np.uint8), np.zeros(1, np.int32)
    _, offset_buffer, data = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    return np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def cut(data: Bytes | bytes, offsets: Ints) -> pa.StringArray:
    """The strings between consecutive offsets, neither copied nor checked for UTF-8."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def spans(data: Bytes | bytes, starts: Ints, ends: Ints) -> pa.StringArray:
    """Copies of data[start:end], which may overlap."""
    edges = np.full(2 * len(starts) + 1, len(data), np.int32)
    edges[0:-1:2], edges[1::2] = starts, ends
    return cut(data, edges).take(np.arange(0, len(edges) - 1, 2))


def load(data: Bytes, starts: Ints) -> Packed:
    """The eight bytes at each start as one number. `data` must run on that far."""
    return np.ndarray(len(data) - 7, "<u8", data, 0, (1,))[starts]


def hashes(strings: pa.Array, salt: int = 0) -> Packed:
    """A 64-bit hash of every byte of each string, the same on every machine."""
    data, offsets = bytes_of(strings)
    data = np.concatenate([data, np.zeros(8, np.uint8)])
    starts, lengths = offsets[:-1], np.diff(offsets)

    def hash_eights(at: Ints, remaining: Ints) -> Packed:
        eights = load(data, at) & FIRST_BYTES.take(remaining, mode="clip")
        return _mix(eights + _mix((remaining.astype(np.uint64) + (salt << 32)) * _GOLDEN))

    result = hash_eights(starts, lengths)
    long = np.flatnonzero(lengths > 8)
    if len(long):
        extra = (lengths[long] - 1) // 8
        skipped = 8 * ranges(np.ones_like(extra), extra)
        rest = hash_eights(
            np.repeat(starts[long], extra) + skipped, np.repeat(lengths[long], extra) - skipped
        )
        result[long] += np.add.reduceat(rest, offsets_of(extra)[:-1])
    return result


def _mix(x: Packed) -> Packed:
    for _ in range(2):
        x ^= x >> np.uint64(32)
        x *= _GOLDEN
    x ^= x >> np.uint64(29)
    return x
