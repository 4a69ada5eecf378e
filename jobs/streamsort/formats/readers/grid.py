"""Delimited text cut into fields, for TSV and CSV alike."""

import numpy as np
import pyarrow as pa

from streamsort.columns.arrays import Bytes, Ints
from streamsort.columns.strings import spans
from streamsort.formats.readers.lines import NEWLINE, filled, without
from streamsort.formats.readers.quotes import Dialect, Quotes

_ADVICE = "(double the quotes inside a quoted field, or give --quote none)"


class Grid:
    """The rows of a chunk that are not blank. `faults` has the lines of the badly quoted ones."""

    def __init__(self, data: Bytes, dialect: Dialect) -> None:
        self._ignored = dialect.delimiter + (dialect.quote or "")
        ends: Ints = np.flatnonzero(_edges(data, ord(dialect.delimiter)))
        ends_line = data.take(ends) == NEWLINE
        lines = np.cumsum(ends_line)
        quotes = Quotes(data, dialect.delimiter, dialect.quote) if dialect.quote else None
        if quotes:
            outside = ~quotes.cover(ends)
            closed, outside[-1] = outside[-1], True
            ends, ends_line, lines = ends[outside], ends_line[outside], lines[outside]
        starts: Ints = np.append(0, ends[:-1] + 1)
        lasts = np.flatnonzero(ends_line)
        firsts = np.append(0, lasts[:-1] + 1)
        lines = np.append(0, lines[lasts[:-1]]) + 1
        good = filled(data, starts[firsts], ends[lasts], self._ignored)

        self.faults: dict[int, str] = {}
        if quotes:
            early = ends[lasts].searchsorted(quotes.early_closings())
            self.faults = dict.fromkeys(
                lines[early].tolist(), f"a field goes on after its closing quote {_ADVICE}"
            )
            good[early] = False
            if not closed:
                self.faults[int(lines[-1])] = f"a quote is never closed {_ADVICE}"
                good[-1] = False
            data, starts, ends = _unquote(data, starts, ends, quotes)
        self._data, self._starts, self._ends = data, starts, ends
        self._firsts = firsts[good]
        self.widths: Ints = (lasts - firsts + 1)[good]
        self.lines: Ints = lines[good]

    def column(self, number: int, rows: Ints, through: Ints | None = None) -> pa.Array:
        """One field of each of the rows, or everything from it up to field `through`."""
        firsts = self._firsts.take(rows)
        lasts = firsts + (number if through is None else through)
        return spans(self._data, self._starts.take(firsts + number), self._ends.take(lasts))

    def overflowing(self, width: int) -> Ints:
        """The rows that hold something beyond so many fields."""
        rows = np.flatnonzero(self.widths > width)
        firsts = self._firsts[rows]
        starts, ends = self._starts[firsts + width], self._ends[firsts + self.widths[rows] - 1]
        return rows[filled(self._data, starts, ends, self._ignored)]

    def cells(self, row: int) -> list[str]:
        fields = slice(self._firsts[row], self._firsts[row] + self.widths[row])
        return [
            self._data[start:end].tobytes().decode(errors="replace")
            for start, end in zip(self._starts[fields], self._ends[fields], strict=True)
        ]


def _edges(data: Bytes, delimiter: int) -> Bytes:
    edges: Bytes = data == delimiter
    edges |= data == NEWLINE
    return edges


def _unquote(data: Bytes, starts: Ints, ends: Ints, quotes: Quotes) -> tuple[Bytes, Ints, Ints]:
    openings, closings, escapes = quotes.openings(), quotes.closings(), quotes.escapes()
    fields = ends.searchsorted(openings)
    starts[fields] = np.minimum(openings + 1, len(data) - 1)
    ends[fields[: len(closings)]] = closings
    if not len(escapes):
        return data, starts, ends
    starts, ends = starts - escapes.searchsorted(starts), ends - escapes.searchsorted(ends)
    return without(data, escapes), starts, ends
