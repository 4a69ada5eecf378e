"""Which delimiter and quote a sample has."""

import argparse
import re
from collections import Counter

from streamsort.formats.layout.names import LayoutError, column_called
from streamsort.formats.layout.samples import Sample
from streamsort.formats.readers.grid import Grid
from streamsort.formats.readers.lines import BOM, tidied
from streamsort.formats.readers.quotes import Dialect
from streamsort.formats.shapes import Shape

# When they fit equally well, the rarest in prose wins.
_DELIMITERS = "\t|;,"
_ROWS = 200
TITLE_ROWS = 20
_QUOTED_TSV_FIELD = re.compile(rb'(?<![^\t\n])"((?:[^"]|"")*+)"(?=(\t)|\r*\n)')


class Rows:
    """The first rows of a sample that are not blank, as one dialect reads them."""

    def __init__(self, sample: Sample, dialect: Dialect) -> None:
        self.dialect = dialect
        text = bytearray(whole_records(sample, dialect))
        grid = Grid(tidied(text or bytearray(b"\n")), dialect)
        self.cells = [grid.cells(row) for row in range(min(len(grid.lines), _ROWS))]
        self.lines: list[int] = grid.lines[:_ROWS].tolist()
        widths = Counter(len(row) for row in self.cells if len(row) > 1)
        # The commonest number of fields, and the share of rows that have it.
        self.width, count = widths.most_common(1)[0] if widths else (1, 0)
        self.agreement = count / max(len(self.cells) + len(grid.faults), 1)

    def names_known(self, shape: Shape) -> int:
        """The most columns that any of the top rows names."""
        known = ({column_called(c, shape) for c in row if len(c) < 40} for row in self.top)
        return max((len(columns - {None}) for columns in known), default=0)

    @property
    def top(self) -> list[list[str]]:
        return self.cells[:TITLE_ROWS]


def whole_records(sample: Sample, dialect: Dialect) -> bytes:
    """The sample without a last record that it cuts short."""
    if sample.complete:
        return sample.text
    return sample.text[: dialect.last_record_end(bytearray(sample.text))]


def best_rows(sample: Sample, usual: str, shape: Shape, options: argparse.Namespace) -> Rows:
    """Read with the delimiter that fits best. `usual` is the one that the format suggests."""

    def read(delimiter: str) -> Rows:
        return Rows(sample, Dialect(delimiter, _quote(sample, delimiter, shape, options)))

    def fit(rows: Rows) -> tuple[int, float]:
        return max(rows.names_known(shape), 1), round(rows.agreement, 1)

    if options.delimiter or options.format == "tsv":
        return read(options.delimiter or "\t")
    expected = read(usual)
    if usual == "\t" and expected.agreement >= 0.5:
        return expected
    others = [read(other) for other in _DELIMITERS if other != usual and ord(other) in sample.text]
    likely = [rows for rows in others if fit(rows)[0] > 1 or _is_table(rows, usual)]
    return max([*likely, expected], key=fit)


def looks_tabular(rows: Rows) -> bool:
    """Prose has commas too, but not as many on every line, nor always after the first word."""
    firsts = [row[0] for row in rows.cells if len(row) == rows.width]
    spaced = sum(row[1].startswith(" ") for row in rows.cells if len(row) > 1)
    bare = spaced < len(firsts) / 2 or sum(" " in cell for cell in firsts) < len(firsts) / 10
    return rows.agreement >= 0.8 and bare and (len(firsts) > 2 or not spaced)


def _is_table(rows: Rows, usual: str) -> bool:
    if usual == "\t" and rows.dialect.delimiter == ",":
        return looks_tabular(rows)
    return rows.agreement >= 0.8


def _quote(sample: Sample, delimiter: str, shape: Shape, options: argparse.Namespace) -> str | None:
    if options.quote == delimiter:
        raise LayoutError("--quote must differ from the delimiter")
    if options.quote:
        return None if options.quote == "none" else str(options.quote)
    if delimiter != "\t" or options.format == "csv":
        return '"'
    if any(line.count(b"\t") + 1 in shape.unquoted_widths for line in sample.first_lines(1)):
        return None
    return '"' if b'"' in sample.text and _is_quoted_tsv(sample.text.removeprefix(BOM)) else None


def _is_quoted_tsv(text: bytes) -> bool:
    """Most TSV is not quoted, and its texts may still start with a quotation."""
    fields = _QUOTED_TSV_FIELD.findall(text)
    rest = _QUOTED_TSV_FIELD.sub(b"-", text).splitlines()
    # A writer that quotes would not have left these as they are.
    against = sum(b'"' in line for line in rest)
    if len(fields) >= sum(b"\t" in line for line in rest) > 1 + against:
        return True
    # Quotations are found in texts, which come last, and not round ids and labels.
    needed = sum(bool(tab or re.search(rb'["\t\n]', inside)) for inside, tab in fields)
    return needed > against
