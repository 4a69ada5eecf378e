"""Readers for the formats that name their fields: JSON Lines and Parquet."""

import argparse
from contextlib import suppress
from typing import Any

import pyarrow as pa

from streamsort.formats.layout.names import LayoutError, by_name
from streamsort.formats.layout.samples import Sample
from streamsort.formats.readers.json_lines import JsonParser, parse_object
from streamsort.formats.readers.line_reader import LineReader
from streamsort.formats.readers.parquet import ParquetReader
from streamsort.formats.readers.records import checker
from streamsort.formats.shapes import Shape, plain_name

_ROWS = 200


def json_reader(sample: Sample, shape: Shape, options: argparse.Namespace) -> LineReader:
    records = json_objects(sample.first_lines(_ROWS))
    if not records or sample.first_lines(1)[0].strip() in (b"[", b"{"):
        raise LayoutError(
            "it is not JSON Lines, with one object on each line "
            "(jq -c '.[]' converts an array, and jq -c . converts indented objects)"
        )
    # Rows may spell a key in different cases, and the reader accepts them all.
    names = list(records[0])
    for record in records:
        known = set(map(plain_name, names))
        names += [key for key in record if plain_name(key) not in known]
    sources = by_name(names, shape, options)
    values = {key: [r[key] for r in records if key in r] for _, keys in sources for key in keys}
    lists = dict(sources).get("label", ())
    schema = pa.schema({key: _json_type(values[key], key in lists) for key in values})
    return LineReader(JsonParser(shape, sources, schema), checker(shape, options))


def json_objects(lines: list[bytes]) -> list[dict[str, Any]]:
    records = []
    for line in lines:
        with suppress(ValueError):
            records.append(parse_object(line))
    return records


def parquet_reader(sample: Sample, shape: Shape, options: argparse.Namespace) -> ParquetReader:
    schema = sample.parquet.schema.to_arrow_schema()
    sources = by_name(schema.names, shape, options)
    reader = ParquetReader(sources, checker(shape, options))
    try:
        reader.fields(pa.record_batch([pa.nulls(1, field.type) for field in schema], schema=schema))
    except pa.ArrowException:
        types = ", ".join(f"{key} is {schema.field(key).type}" for _, ks in sources for key in ks)
        raise LayoutError(f"a column does not hold strings or numbers ({types})") from None
    return reader


def _json_type(values: list[Any], may_be_list: bool) -> pa.DataType:
    """The type to try first. Rows of any other are still read, more slowly."""
    value = next((value for value in values if value not in (None, [])), "")
    if isinstance(value, list) and may_be_list:
        return pa.list_(_json_type(value, False))
    return {int: pa.int64(), bool: pa.bool_()}.get(type(value), pa.string())
