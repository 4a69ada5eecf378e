"""Whether delimited text has a header. Where that is in doubt, the user is asked."""

import argparse
import re
from collections.abc import Sequence

from streamsort.formats.layout.dialects import Rows
from streamsort.formats.layout.names import LayoutError, column_called, given_fields
from streamsort.formats.shapes import Shape, plain_name

Row = Sequence[str]


def find_header(rows: Rows, shape: Shape, options: argparse.Namespace) -> int | None:
    """Its index among the rows. Anything above it is a title."""
    if options.header is False:
        return None
    fields = [field for fields in given_fields(shape, options).values() for field in fields]
    asked = {plain_name(field) for field in fields if not field.isdecimal()}
    for index, row in enumerate(rows.top):
        if asked and asked <= set(map(plain_name, row)):
            return index
        if _is_header(rows, index, shape, told=bool(options.header)):
            return index
    index = next((i for i, row in enumerate(rows.top) if not _is_title(row, rows.width)), 0)
    if options.header or asked:
        return index
    if _stands_out(rows.cells[index], rows.cells[index + 1 :]):
        raise _doubt(rows, index)
    # Padded out with delimiters, a title would pass for a label with an empty text.
    first, below = rows.cells[0], rows.cells[index:]
    padded = index > comment_rows(rows) and len(first) == rows.width
    if padded and repeats([row[0] for row in below]) and not _blends_in(first[:1], below):
        raise LayoutError(f"line {rows.lines[0]} may be a title: remove it, or give --no-header")
    return None


def comment_rows(rows: Rows) -> int:
    """How many rows at the top of a file with no header cannot be anything but remarks."""
    for index, row in enumerate(rows.cells):
        remark = row[0].startswith("#") and _is_title(row, rows.width)
        if not remark and not re.fullmatch(r"sep=.", rows.dialect.delimiter.join(row)):
            return index
    return 0


def repeats(values: Sequence[str]) -> bool:
    """As labels do, and ids and texts do not."""
    return len(values) >= 4 and len(set(values)) <= len(values) / 2


def _is_header(rows: Rows, index: int, shape: Shape, told: bool) -> bool:
    row, above = rows.cells[index], rows.cells[:index]
    known = {column_called(cell, shape) for cell in row if len(cell) < 40} - {None}
    below = [other for other in rows.cells[index + 1 :] if other != row]
    only_titles = all(_filled(title) < _filled(row) or title[0][:1] == "#" for title in above)
    if len(known) == 1:
        # "review" and "message" are labels as well as names.
        named = all(_is_name(cell) and len(cell) != 1 for cell in row)
        return (
            only_titles
            and len(row) >= rows.width * (rows.agreement > 0.5)
            and (told or (named and not _blends_in(row, below)))
        )
    if not known or (re.search(r"\d", row[0]) and _blends_in(row[:1], below)):
        return False
    after_gap = 0 < index <= 5 and rows.lines[index] > rows.lines[index - 1] + 1
    if only_titles or after_gap or told:
        return True
    raise _doubt(rows, index)


def _stands_out(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row of unknown words reads more like names than like the rows below it."""
    numbered = [cell for cell in row if cell]
    if len(row) > 1 and numbered == [str(number) for number in range(max(len(numbered), 2))]:
        return True  # pandas names columns 0, 1, 2.
    below = [other for other in below if len(other) == len(row)]
    if not all(map(_is_name, row)) or len(below) < 2 or _blends_in(row, below):
        return False
    columns = [column for name, *column in zip(row, *below, strict=True) if name]
    if any(all(re.fullmatch(r"[-+\d\s.,:/]+", cell) for cell in column) for column in columns):
        return True
    wordy = sum(not all(map(_is_name, other)) for other in below) > len(below) / 2
    return len(below) >= 20 if wordy and not any(map(repeats, columns)) else wordy


def _blends_in(row: Row, below: Sequence[Row]) -> bool:
    """Whether any of its cells is found again lower down, give or take its digits."""

    def form(cell: str) -> str:
        return re.sub(r"\d+", "0", cell.strip()[:50])

    forms = list(map(form, row))
    return any(
        ours and ours == form(cell)
        for other in below
        for ours, cell in zip(forms, other, strict=False)
    )


def _is_name(cell: str) -> bool:
    """Or blank, as the names of some columns are."""
    return not cell.strip() or (
        len(cell.strip()) <= 30
        and len(cell.split()) <= 3
        and re.match(r"[\W_]*[^\W\d]", cell) is not None
        and not cell.endswith((".", "!"))
    )


def _is_title(row: Row, width: int) -> bool:
    return width > 1 and (len(row) < width or not "".join(row[1:]).strip())


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _doubt(rows: Rows, index: int) -> LayoutError:
    shown = ", ".join(repr(cell[:30]) for cell in rows.cells[index][:6])
    return LayoutError(
        f"line {rows.lines[index]} ({shown}) may be a header: give --header or --no-header"
    )
