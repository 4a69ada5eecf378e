"""Which column is which when no header says so."""

from collections.abc import Collection, Sequence

from streamsort.formats.layout.headers import Row, repeats
from streamsort.formats.layout.names import LayoutError, Positions, field_options, missing
from streamsort.formats.shapes import Shape

_ROWS_TO_JUDGE_IDS = 20


def by_position(
    rows: Sequence[Row], width: int, given: Positions, shape: Shape, labels: Collection[str]
) -> Positions:
    """The given columns, and the others where their usual order or elimination puts them."""
    columns = [[row[at].strip() for row in rows if len(row) >= width] for at in range(width)]
    used = _used(columns)
    usual: list[Positions] = [
        {name: (at,) for name, at in zip(names, places, strict=True) if name}
        for places in (used, list(range(width)))
        for names in shape.headerless
        if len(names) == len(places)
    ]
    usual = [found for found in usual if given.items() <= found.items()]
    for found in usual:
        if missing(found, shape):
            continue
        if not given and not _fits_documents(found, columns, shape, labels):
            continue
        return found
    free = set(used) - {at for positions in given.values() for at in positions}
    if given and len(absent := missing(given, shape)) == len(free) == 1:
        return given | {absent[0]: (free.pop(),)}
    return given


def _used(columns: list[list[str]]) -> list[int]:
    """The columns without the empty ones that spreadsheets leave on either side."""
    filled = [at for at, column in enumerate(columns) if any(column)] or [0]
    # An id and a label with nothing after them are a document with no text.
    no_texts = len(columns) == 3 and filled == [0, 1] and " " not in "".join(columns[1])
    return list(range(filled[0], filled[-1] + 1 + no_texts))


def _fits_documents(
    found: Positions, columns: list[list[str]], shape: Shape, known: Collection[str]
) -> bool:
    """False if the other reading of two columns is right. Raises if the order looks wrong."""
    label_column = shape.column("label")
    if not label_column or "text" not in found or len(found) == 1:
        return True
    ids, labels, texts = (
        columns[found[n][0]] if n in found else [] for n in ("id", "label", "text")
    )
    before = labels or ids
    advice = f"give {field_options(missing({}, shape))}"
    if repeats(texts) and _words(before) > 2 * _words(texts) and not repeats(before):
        raise LayoutError(f"its last column looks like labels: {advice}")
    if len(texts) >= 4 and _words(texts) == len(texts) and _words(ids) > 4 * len(ids):
        raise LayoutError(f"its first column looks like texts: {advice}")
    if not labels or not (label_column.kept or len(found) == 2):
        return True
    all_differ = len(set(labels)) > 0.95 * len(labels) >= 0.95 * _ROWS_TO_JUDGE_IDS
    if ids and all_differ and repeats(ids) and any(ids):
        raise LayoutError("its first column looks like labels: give --label-field and --text-field")
    if ids:
        return True
    if label_column.required and all_differ:
        raise LayoutError(
            "its first column looks like ids: if it holds labels, give --label-field 1"
        )
    return label_column.required or _are_labels(labels, known)


def _are_labels(values: list[str], known: Collection[str]) -> bool:
    if len(values) >= _ROWS_TO_JUDGE_IDS and repeats(values):
        return True
    # The ids 1, 2, 3 may well be labels too.
    counting = all(map(str.isdecimal, values)) and len(set(values)) == len(values)
    return not counting and sum(value in known for value in values) > len(values) / 2


def _words(values: list[str]) -> int:
    return sum(len(value.split()) for value in values)
