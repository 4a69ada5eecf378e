"""TSV and CSV."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from streamsort.columns.arrays import Bytes, Ints, to_numpy
from streamsort.formats.readers.grid import Grid
from streamsort.formats.readers.quotes import Dialect
from streamsort.formats.readers.records import Fields, Sources


@dataclass(frozen=True)
class DelimitedParser:
    dialect: Dialect
    sources: Sources[int]
    fewest: int
    most: int
    header: tuple[str, ...] = ()
    # The column that takes the rest of a longer line, as unquoted text may hold the delimiter.
    rest: int | None = None

    def __call__(self, data: Bytes) -> Fields:
        grid = Grid(data, self.dialect)
        wrong = grid.widths < self.fewest
        overflowing = grid.overflowing(self.most)
        wrong[overflowing] = self.rest is None
        faults = grid.faults | {
            int(line): self._complaint(width)
            for line, width in zip(grid.lines[wrong], grid.widths[wrong], strict=True)
        }
        wanted = ~wrong
        wanted[self._repeated_headers(grid, np.flatnonzero(wanted))] = False
        rows = np.flatnonzero(wanted)
        through = np.full(len(wanted), self.rest or 0)
        through[overflowing] = grid.widths[overflowing] - 1
        columns = {
            name: [grid.column(at, rows, through[rows] if at == self.rest else None) for at in ats]
            for name, ats in self.sources
        }
        return Fields(columns, grid.lines[rows], faults)

    def _repeated_headers(self, grid: Grid, rows: Ints) -> Ints:
        """Files that were joined end to end have their headers among the rows."""
        for number, name in enumerate(self.header):
            if len(rows):
                rows = rows[to_numpy(pc.equal(grid.column(number, rows), name))]
        return rows if self.header else rows[:0]

    def _complaint(self, width: int) -> str:
        delimiter = "tabs" if self.dialect.delimiter == "\t" else repr(self.dialect.delimiter)
        expected = self.fewest if width < self.fewest else self.most
        fields = "field" if expected == 1 else "fields"
        return f"expected {expected} {fields} separated by {delimiter}, found {width}"
