"""A reader for a sample of TSV or CSV."""

import argparse
from collections import Counter
from collections.abc import Collection, Sequence

from streamsort.formats.layout.dialects import Rows
from streamsort.formats.layout.headerless import by_position
from streamsort.formats.layout.headers import Row, comment_rows, find_header
from streamsort.formats.layout.names import (
    LayoutError,
    Positions,
    column_called,
    locate,
    missing,
    require,
)
from streamsort.formats.readers.delimited import DelimitedParser, OwnRowsParser
from streamsort.formats.readers.line_reader import LineReader
from streamsort.formats.readers.quotes import Dialect
from streamsort.formats.readers.records import Checker, checker
from streamsort.formats.shapes import Shape

_CANONICAL: Positions = {"id": (0,), "label": (1,), "text": (2,)}


def table_reader(
    rows: Rows, shape: Shape, options: argparse.Namespace, known_labels: Collection[str]
) -> LineReader:
    index = find_header(rows, shape, options)
    first = comment_rows(rows) if index is None else index + 1
    body = rows.cells[first:]
    if index is None:
        width = _width(body, rows.dialect, shape)
        names, preamble = [""] * width, rows.lines[first - 1] if first else 0
    else:
        names = rows.cells[index]
        width, preamble = len(names), rows.lines[index] + "".join(names).count("\n")
        if sum(_reach(row) > width for row in body) > max(1, 0.9 * len(body)):
            raise LayoutError(f"its rows have more fields than the header on line {preamble}")
    found = locate(names, shape, options)
    if not any(column_called(name, shape) for name in names):
        found = by_position(body, width, found, shape, known_labels)
    sources = require(found, shape, names)
    last = max(at for positions in found.values() for at in positions)
    # A short row may lack any of its fields, so it is bad even if it reaches the wanted ones.
    reach = _reach(names) or max((_reach(row[:width]) for row in body), default=0)
    fewest = max(last + 1, reach)
    if index is None and fewest > 1 and not options.max_bad:
        _refuse_prose(body, rows.dialect, shape)
    takes_rest = not rows.dialect.quote and fewest - 1 in found.get("text", ())
    header = tuple(names[: _reach(names)])
    parser = DelimitedParser(
        rows.dialect, tuple(sources.items()), fewest, width, header, last if takes_rest else None
    )
    canonical = rows.dialect.delimiter == "\t" and found == _CANONICAL and fewest == 3
    check = checker(shape, options, "," if canonical else None)
    return LineReader(parser, check, rows.dialect, preamble)


def canonical_reader(shape: Shape) -> LineReader:
    """For documents that streamsort wrote, which no option describes."""
    dialect = Dialect("\t")
    sources = tuple(require(_CANONICAL, shape, list(_CANONICAL)).items())
    parser = OwnRowsParser(dialect, sources, 3, 3)
    return LineReader(parser, Checker(shape, label_separator=","), dialect)


def _refuse_prose(body: Sequence[Row], dialect: Dialect, shape: Shape) -> None:
    """Such rows would be bad in any case, but skipping them is not what their file needs."""
    undivided = sum(len(row) == 1 for row in body)
    if undivided >= max(2, len(body) / 4) and not missing({"text": (0,)}, shape):
        raise LayoutError(
            f"{undivided} of its first {len(body)} rows have no {dialect.delimiter!r}: "
            "if each line is one text, give --format text"
        )


def _width(body: Sequence[Row], dialect: Dialect, shape: Shape) -> int:
    widths = Counter(map(len, body))
    # A line with no delimiter is more likely to be a bad row than all the others are.
    width = max(widths, key=lambda width: (width > 1, widths[width]))
    # Tabs inside the texts add fields to some rows only.
    ragged = not dialect.quote and shape.column("text") and widths[width] < 0.9 * len(body)
    return 3 if ragged and width > 3 and widths[3] else width


def _reach(row: Row) -> int:
    """The number of fields up to the last that holds anything."""
    return max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)
