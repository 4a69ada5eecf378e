"""Checks and conversions of one column, whatever format it came from."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import Bools, to_numpy
from streamsort.formats.shapes import Column

_WHOLE = r"^[-+]?\d{1,18}$"
_DECIMAL = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def as_field(values: pa.Array, column: Column) -> pa.Array:
    """Typed values as the column's raw field. Raises an ArrowException if they cannot be."""
    if column.type == "labels" and hasattr(values.type, "value_field"):
        return values.cast(pa.list_(pa.string()))
    if pa.types.is_floating(values.type):
        # pandas writes NaN for a missing value.
        values = pc.if_else(pc.is_nan(values), None, values)
    if values.type == pa.binary():
        return values.view(pa.string())
    return values if values.type == pa.float64() == column.type else values.cast(pa.string())


def invalid_utf8(values: pa.Array) -> Bools | None:
    """Which rows are not UTF-8, or None if all are."""
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:
        raw = pa.list_(pa.binary()) if pa.types.is_list(values.type) else pa.binary()
        return np.array([not _decodes(value) for value in values.view(raw).to_pylist()])
    return None


def numbers(values: pa.Array, kind: pa.DataType) -> tuple[pa.Array, Bools]:
    """The values as finite numbers, and which of them are not and so became 0."""
    try:
        values = values.cast(kind)
    except pa.ArrowInvalid:
        values = pc.utf8_trim_whitespace(values)
        valid = pc.match_substring_regex(values, _WHOLE if kind == pa.int64() else _DECIMAL)
        values = pc.utf8_ltrim(pc.if_else(valid, values, None), "+").cast(kind)
    wrong = ~to_numpy(pc.is_finite(values).fill_null(False))
    return pc.if_else(wrong, 0, values) if wrong.any() else values, wrong


def _decodes(value: bytes | list[bytes | None] | None) -> bool:
    try:
        (b" ".join(filter(None, value)) if isinstance(value, list) else value or b"").decode()
    except UnicodeDecodeError:
        return False
    return True
