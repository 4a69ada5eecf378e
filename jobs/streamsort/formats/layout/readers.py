"""Which format a sample is in, and so which reader its file gets."""

import argparse
from collections.abc import Collection
from dataclasses import replace

from streamsort.formats.layout.dialects import best_rows, looks_tabular
from streamsort.formats.layout.keyed import json_objects, json_reader, parquet_reader
from streamsort.formats.layout.names import LayoutError, given_fields, missing
from streamsort.formats.layout.samples import Sample
from streamsort.formats.layout.tables import table_reader
from streamsort.formats.readers.line_reader import LineReader
from streamsort.formats.readers.parquet import ParquetReader
from streamsort.formats.readers.plain import LABEL_PREFIX, FastTextParser, PlainParser
from streamsort.formats.readers.records import checker
from streamsort.formats.shapes import Shape

FORMAT_OF_SUFFIX = {
    **dict.fromkeys(["tsv", "tab"], "tsv"),
    **dict.fromkeys(["csv", "psv"], "csv"),
    **dict.fromkeys(["jsonl", "ndjson", "json"], "jsonl"),
    "parquet": "parquet",
}


def format_of(sample: Sample, shape: Shape, options: argparse.Namespace) -> str:
    if options.format:
        return str(options.format)
    if sample.parquet:
        return "parquet"
    if sample.suffix in FORMAT_OF_SUFFIX:
        return FORMAT_OF_SUFFIX[sample.suffix]
    lines = sample.first_lines(50)
    half = len(lines) / 2
    if len(json_objects(lines)) >= half or sample.text.lstrip()[:3] in (b'[{"', b"[\n ", b"[\n{"):
        return "jsonl"
    if sum(LABEL_PREFIX in line for line in lines) > half:
        return "fasttext"
    if options.delimiter or sum(b"\t" in line.lstrip() for line in lines) >= half:
        return "tsv"
    rows = best_rows(sample, "\t", shape, options)
    tabular = rows.names_known(shape) > 1 or looks_tabular(rows)
    return "tsv" if tabular else "csv" if given_fields(shape, options) else "text"


def reader_for(
    sample: Sample, shape: Shape, options: argparse.Namespace, known_labels: Collection[str]
) -> LineReader | ParquetReader | None:
    """None if the file has no rows."""
    if shape.column("line"):
        if sample.parquet:
            raise LayoutError("it is Parquet, and lines of text are expected")
        return _of_file(LineReader(PlainParser("line"), checker(shape, options)), sample)
    if not sample.parquet and not sample.first_lines(1):
        return None
    kind = format_of(sample, shape, options)
    if (kind == "parquet") != bool(sample.parquet):
        raise LayoutError(f"it is Parquet, not {kind}" if sample.parquet else "it is not Parquet")
    if kind == "parquet":
        return parquet_reader(sample, shape, options)
    if kind == "jsonl":
        return _of_file(json_reader(sample, shape, options), sample)
    if kind in ("tsv", "csv"):
        rows = best_rows(sample, "\t" if kind == "tsv" else ",", shape, options)
        if rows.cells:
            return _of_file(table_reader(rows, shape, options, known_labels), sample)
        if sample.complete and b'"' not in sample.text:
            return None
        raise LayoutError("its first row is badly quoted: see --quote")
    return _of_file(_plain_reader(kind, shape, options), sample)


def _plain_reader(kind: str, shape: Shape, options: argparse.Namespace) -> LineReader:
    if kind == "folders":
        raise LayoutError("--format folders needs a folder")
    found = {"text": (0,), "label": (1,)} if kind == "fasttext" else {"text": (0,)}
    if absent := missing(dict(found), shape):
        advice = "separate the columns with tabs, or give --format or --delimiter"
        if absent == ["label"]:
            advice += "; if folders are the labels, name the folder that holds them, unzipped"
        raise LayoutError(f"it reads as plain text, which has no {absent[0]} column: {advice}")
    parser = FastTextParser() if kind == "fasttext" else PlainParser("text")
    return LineReader(parser, checker(shape, options), preamble=int(bool(options.header)))


def _of_file(reader: LineReader, sample: Sample) -> LineReader:
    return replace(reader, carriage_returns=sample.carriage_returns, member=sample.member)
