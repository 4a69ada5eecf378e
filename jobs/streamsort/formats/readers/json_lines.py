"""JSON Lines: one object a line."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import ujson

from streamsort.columns.arrays import Bytes, Ints, lists, offsets_of, whole
from streamsort.formats.readers.records import Fields, Sources
from streamsort.formats.readers.scan import filled_lines
from streamsort.formats.readers.values import as_field, as_strings
from streamsort.formats.shapes import Column, Shape, plain_name


@dataclass(frozen=True)
class JsonParser:
    shape: Shape
    sources: Sources[str]
    schema: pa.Schema  # The keys, with the types that they have in the sample.

    def __call__(self, data: Bytes) -> Fields:
        starts, ends, lines = filled_lines(data)
        if len(lines) and np.all(data.take(starts) == ord("{")):
            table = self._read_all(data)
            if table and len(table) == len(lines) and not any(c.null_count for c in table.columns):
                columns = {
                    column.name: [as_field(whole(table[key]), column) for key in keys]
                    for column, keys in self._columns()
                }
                return Fields(columns, lines)
        return self._read_each(data, starts, ends, lines)

    def _columns(self) -> list[tuple[Column, tuple[str, ...]]]:
        keys = dict(self.sources)
        return [(column, keys[column.name]) for column in self.shape.columns if column.name in keys]

    def _read_all(self, data: Bytes) -> pa.Table | None:
        """Arrow is many times faster, but takes no mixed types and cannot say which row is bad."""
        from pyarrow import json

        try:
            return json.read_json(
                pa.BufferReader(pa.py_buffer(data)),
                json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                json.ParseOptions(self.schema, unexpected_field_behavior="ignore"),
            )
        except pa.ArrowInvalid:
            return None

    def _read_each(self, data: Bytes, starts: Ints, ends: Ints, lines: Ints) -> Fields:
        wanted = [(column, key) for column, keys in self._columns() for key in keys]
        content = data.tobytes()
        rows, faults = {}, {}
        for start, end, line in zip(starts.tolist(), ends.tolist(), lines.tolist(), strict=True):
            try:
                record = parse_object(content[start:end])
                rows[line] = [_field(record, key, column) for column, key in wanted]
            except ValueError as error:
                faults[line] = str(error)
        columns: dict[str, list[pa.Array]] = {}
        for number, (column, _) in enumerate(wanted):
            values = [row[number] for row in rows.values()]
            array = as_strings([item for value in values for item in value])
            if column.type == "labels":
                array = lists(offsets_of(np.array(list(map(len, values)), int)), array)
            columns.setdefault(column.name, []).append(array)
        return Fields(columns, np.array(list(rows), int), faults)


def parse_object(line: bytes) -> dict[str, Any]:
    try:
        # Bad bytes pass through, to be reported as they are in other formats.
        record = ujson.loads(line.decode(errors="surrogateescape"))
    except ValueError as error:
        raise ValueError(f"it is not one whole JSON object ({error})") from None
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    return record


def _field(record: dict[str, Any], key: str, column: Column) -> list[bytes]:
    """One string, or any number of them for labels."""
    if key not in record:
        key = next((other for other in record if plain_name(other) == plain_name(key)), key)
        if key not in record and column.required:
            raise ValueError(f"it has no {key!r} key")
    value = record.get(key)
    items = value if column.type == "labels" and isinstance(value, list) else [value]
    if any(isinstance(item, list | dict) for item in items):
        raise ValueError(f"its {key!r} is not a string or a number")
    return [_spelled(item).encode(errors="surrogatepass") for item in items]


def _spelled(value: str | float | None) -> str:
    """As Arrow spells it, so that the two ways of reading agree."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return "" if value != value else str(pa.scalar(value).cast(pa.string()))
    return "" if value is None else str(value).lower()
