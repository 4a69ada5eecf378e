"""Files whose layout is known, and how each is divided into splits."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from streamsort.formats.readers import lines
from streamsort.formats.readers.line_reader import LineReader
from streamsort.formats.readers.quotes import Dialect
from streamsort.formats.readers.scan import count_lines
from streamsort.formats.readers.streams import blaming, decompressed
from streamsort.formats.splits import Split
from streamsort.storage.paths import store_of

_WINDOW_BYTES = 1 << 18
_PROBE_BYTES = 4 << 20
_MOST_SHARES, _SHRINKING = 6, 0.75

# Where a split starts, and how many lines come before it if that is known.
Cut = tuple[int, int | None]


@dataclass(frozen=True)
class Part:
    """A file that one task must read whole."""

    whole: Split

    def splits(self, size: int, remote: bool) -> list[Split]:
        return [self.whole]


@dataclass(frozen=True)
class PackedPart(Part):
    """A compressed file. Each of its tasks decompresses from the start, and skips to its share.
    That repeats work, so it pays only on cores that would be idle.
    """

    reader: LineReader
    idle_cores: int = 1

    def splits(self, size: int, remote: bool) -> list[Split]:
        count = min(self.idle_cores, _MOST_SHARES, round(self.whole.size / size))
        if remote or count < 2 or self.whole.size < _PROBE_BYTES:
            return [self.whole]
        total = self.whole.size if self.reader.member else self._content_size()
        # A later task has more to skip, so it gets less.
        ends = np.cumsum(_SHRINKING ** np.arange(count))
        edges = [0, *(total * ends[:-1] / ends[-1]).tolist(), math.inf]
        share = self.whole.size // count
        return [replace(self.whole, size=share, window=window) for window in pairwise(edges)]

    def _content_size(self) -> float:
        """By how well its start is compressed."""
        with blaming(self.whole.name), store_of(self.whole.path).open(self.whole.path) as stream:
            content = decompressed(stream, _PROBE_BYTES)
            return len(next(content)) * self.whole.end / stream.tell()


@dataclass(frozen=True)
class ParquetPart(Part):
    groups: Sequence[tuple[int, int]]  # The rows and bytes of each row group.

    def splits(self, size: int, remote: bool) -> list[Split]:
        if remote or not store_of(self.whole.path).seekable:
            return [self.whole]
        splits: list[Split] = []
        for rows, weight in self._pieces(size):
            # Each split reads the footer again, so small row groups go together.
            if not splits or splits[-1].size + weight > size // 8:
                start = splits[-1].end if splits else 0
                splits.append(replace(self.whole, start=start, end=start, size=0, whole=False))
            splits[-1] = replace(
                splits[-1], end=splits[-1].end + rows, size=splits[-1].size + weight
            )
        return splits

    def _pieces(self, size: int) -> Iterator[tuple[int, int]]:
        """Cutting a row group means decoding its start again, which pays only on idle cores."""
        for rows, weight in self.groups:
            most = math.ceil((os.cpu_count() or 1) / len(self.groups))
            count = max(1, min(round(weight / size), most))
            for start, end in pairwise(rows * number // count for number in range(count + 1)):
                yield end - start, weight // count


@dataclass(frozen=True)
class LinePart(Part):
    reader: LineReader
    earliest_cut: int  # It is below the header.

    def splits(self, size: int, remote: bool) -> list[Split]:
        total = self.whole.end
        count = -(-total // size)
        targets = [total * number // count for number in range(1, count)]
        cuts = self._cuts([target for target in targets if target >= self.earliest_cut])
        if not cuts:
            return [self.whole]
        return [
            replace(self.whole, start=a, end=b, size=b - a, whole=False, lines_before=before)
            for (a, before), (b, _) in pairwise([(0, 0), *cuts, (total, None)])
        ]

    def _cuts(self, targets: list[int]) -> list[Cut]:
        """A task cannot tell its first line's number, or whether it starts inside quotes."""
        if targets and self.reader.makes_ids:
            return list(self._scan(targets))
        if not self.reader.dialect.quote:
            return [(target, None) for target in targets]
        ends = set()
        for target in targets:
            if not (end := _record_end_near(self.whole.path, target, self.reader.dialect)):
                return list(self._scan(targets))
            ends.add(end - 1)
        return [(end, None) for end in sorted(ends)]

    def _scan(self, targets: list[int]) -> Iterator[Cut]:
        """Cuts at the first record ends from the targets on, by one pass over the file."""
        ahead = targets[::-1]
        with store_of(self.whole.path).open(self.whole.path) as stream:
            line = self.reader.preamble
            at = sum(len(stream.readline()) for _ in range(line))
            blocks = iter(partial(stream.read, min(targets[0] // 8 + 1, lines.BLOCK_BYTES)), b"")
            try:
                for chunk in lines.whole_records(blocks, self.reader.dialect.last_record_end):
                    at, line = at + len(chunk), line + count_lines(chunk)
                    if ahead[-1] < at < self.whole.end:
                        yield at - 1, line
                    while ahead[-1] < at:
                        ahead.pop()
                        if not ahead:
                            return
            except lines.RecordTooLong:
                return  # The task that meets the record reports it.


def _record_end_near(path: str, target: int, dialect: Dialect) -> int:
    """The end of a record soon after the target, or 0 if the quotes there leave it in doubt."""
    with store_of(path).open(path, target) as stream:
        window = stream.read(min(_WINDOW_BYTES, target))
    start = window.find(b"\n") + 1
    data = np.frombuffer(window, np.uint8)[start : window.rfind(b"\n") + 1]
    end = dialect.certain_record_end(data)
    return end and target + start + end
