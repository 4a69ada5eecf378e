"""Which bytes of delimited text are inside quotes, found without a loop over the text.

Only a run of an odd number of quotes matters. At the start of a field it opens a quoted field
or closes the one that is open. Anywhere else it closes one, or is a plain character as in
`5" disk`: either way no field is open after it, whatever came before.
"""

from dataclasses import dataclass

import numpy as np

from streamsort.columns.arrays import Bools, Bytes, Ints, ranges, run_starts
from streamsort.formats.readers.lines import BOM, NEWLINE, last_line_end

_TAIL_BYTES = 1 << 14


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None = None

    def last_record_end(self, chunk: bytearray) -> int:
        """Where the last complete record ends, or 0. The chunk starts with a record."""
        end = last_line_end(chunk)
        if self.quote is None or self.quote.encode() not in chunk:
            return end
        data = np.frombuffer(chunk, np.uint8)
        reach = _TAIL_BYTES
        while start := chunk.rfind(b"\n", 0, max(end - reach, 0)) + 1:
            if found := self.certain_record_end(data[start:end]):
                return start + found
            reach *= 16
        start = len(BOM) if chunk.startswith(BOM) else 0
        found = self.certain_record_end(data[start:end], starts_record=True)
        return found and start + found

    def certain_record_end(self, lines: Bytes, starts_record: bool = False) -> int:
        """The last place that ends a record whatever came before these whole lines, or 0."""
        ends = np.flatnonzero(lines == NEWLINE)
        if self.quote:
            quotes = Quotes(lines, self.delimiter, self.quote)
            ends = ends[~quotes.cover(ends) & (starts_record | (ends > quotes.certain_after))]
        return int(ends[-1]) + 1 if len(ends) else 0


class Quotes:
    """The runs of quotes in whole lines, the first of which starts a record."""

    def __init__(self, data: Bytes, delimiter: str, quote: str) -> None:
        self._data, self._delimiter = data, ord(delimiter)
        at = np.flatnonzero(data == ord(quote))
        firsts = run_starts(at - np.arange(len(at)))
        self._starts: Ints = at.take(firsts)
        self._lengths: Ints = np.diff(firsts, append=len(at))
        odd = (self._lengths & 1).astype(bool)
        leading = self._meets_edge(self._starts - 1, -1)
        resets = odd & ~leading
        toggles = np.cumsum(odd & leading)
        toggles -= np.maximum.accumulate(toggles * resets)
        # Whether a field is open before each run, and after the last.
        self._open = np.append(False, (toggles & 1).astype(bool))
        self._opening: Bools = leading & ~self._open[:-1]
        self._in_field = self._opening | self._open[:-1]
        self._closing: Bools = self._in_field & ~self._open[1:]
        # From here on, it does not matter whether the first line really starts a record.
        self.certain_after = int(self._starts[resets.argmax()]) if resets.any() else len(data)

    def cover(self, positions: Ints) -> Bools:
        """Which of the positions are inside a quoted field."""
        return self._open.take(self._starts.searchsorted(positions))

    def openings(self) -> Ints:
        return self._starts[self._opening]

    def closings(self) -> Ints:
        return (self._starts + self._lengths - 1)[self._closing]

    def early_closings(self) -> Ints:
        """The closing quotes after which the field goes on."""
        closings = self.closings()
        return closings[~self._meets_edge(closings + 1, 1)]

    def escapes(self) -> Ints:
        """One position for each doubled quote inside a field."""
        pairs = (self._lengths - self._opening - self._closing) // 2 * self._in_field
        runs = np.flatnonzero(pairs)
        return ranges(self._starts[runs] + self._opening[runs], pairs[runs])

    def _meets_edge(self, positions: Ints, step: int) -> Bools:
        """Whether only spaces lie between each position and the edge of a field."""
        # Position -1 wraps round to the final line feed, which suits the start of the data.
        found = self._data.take(positions)
        spaces = np.flatnonzero(found == ord(" ")) if self._delimiter != ord(" ") else positions[:0]
        while len(spaces):
            positions[spaces] += step
            found[spaces] = self._data.take(positions[spaces])
            spaces = spaces[found[spaces] == ord(" ")]
        meets: Bools = (found == self._delimiter) | (found == NEWLINE)
        return meets
