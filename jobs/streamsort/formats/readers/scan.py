"""Searching and cutting a chunk of bytes with NumPy."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from streamsort.columns.arrays import Bools, Bytes, Ints, to_numpy
from streamsort.columns.strings import bytes_of, spans

NEWLINE = ord("\n")
# Masks of this size stay in the cache, and their memory is reused rather than mapped afresh.
_WINDOW = 1 << 17


def find(data: Bytes, characters: str) -> Ints:
    """The positions of any of the ASCII characters."""
    found = [np.flatnonzero(mask) + start for start, mask in _masks(data, characters)]
    return np.concatenate(found) if found else np.zeros(0, np.int64)


def count_lines(chunk: bytearray) -> int:
    masks = _masks(np.frombuffer(chunk, np.uint8), "\n")
    return sum(int(np.count_nonzero(mask)) for _, mask in masks)


def without(data: Bytes, positions: Ints) -> Bytes:
    """As np.delete, but several times faster for the few positions that text has."""
    kept = spans(data, np.append([0], positions + 1), np.append(positions, [len(data)]))
    return bytes_of(kept)[0]


def filled_lines(data: Bytes) -> tuple[Ints, Ints, Ints]:
    """The start, end and number of each line that is not blank."""
    ends = find(data, "\n")
    starts = np.append([0], ends + 1)[:-1]
    rows = np.flatnonzero(filled(data, starts, ends))
    return starts[rows], ends[rows], rows + 1


def filled(data: Bytes, starts: Ints, ends: Ints, ignoring: str = "") -> Bools:
    """Which spans hold anything but white space and the ignored characters."""
    blank = " \t\r\n\f\x1a" + ignoring  # DOS ends a file with 0x1A.
    is_content = np.ones(256, bool)
    is_content[list(blank.encode())] = False
    # The first two bytes settle nearly all, even of rows that start with a quote.
    result = np.zeros(len(starts), bool)
    for at in starts, starts + 1:
        result |= is_content.take(data.take(at, mode="clip")) & (at < ends)
    if not result.all():
        rest = pc.ascii_ltrim(spans(data, starts[~result], ends[~result]), blank)
        result[~result] = to_numpy(pc.binary_length(rest)) > 0
    return result


def _masks(data: Bytes, characters: str) -> Iterator[tuple[int, Bools]]:
    first, *others = characters.encode()
    for start in range(0, len(data), _WINDOW):
        window = data[start : start + _WINDOW]
        mask = window == first
        for other in others:
            mask |= window == other
        yield start, mask
