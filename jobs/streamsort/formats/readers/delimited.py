"""TSV and CSV."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import Bytes, Ints, to_numpy
from streamsort.formats.readers.grid import Grid
from streamsort.formats.readers.labels import parse_labels
from streamsort.formats.readers.quotes import Dialect
from streamsort.formats.readers.records import Fields, Sources
from streamsort.formats.rows import parse_field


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


@dataclass(frozen=True)
class OwnRowsParser(DelimitedParser):
    """Rows that a job wrote, in which a field with a tab or a line break is a JSON string."""

    def __call__(self, data: Bytes) -> Fields:
        fields = super().__call__(data)
        columns = {name: [_decoded(values)] for name, (values,) in fields.columns.items()}
        if "label" in columns:
            columns["label"] = [parse_labels(columns["label"][0])]
        return replace(fields, columns=columns, labels_divided=True)


def _decoded(values: pa.Array) -> pa.Array:
    quoted = pc.starts_with(values, '"')
    if not quoted.true_count:
        return values
    decoded = pa.array(map(parse_field, values.filter(quoted).to_pylist()), pa.string())
    return pc.replace_with_mask(values, quoted, decoded)
