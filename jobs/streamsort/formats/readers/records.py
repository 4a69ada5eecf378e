"""The last stage of every reader: raw fields to a checked table of the job's shape."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import Bools, Ints, lists, to_numpy
from streamsort.formats.readers.labels import MAX_LABEL_BYTES, label_lists, too_long
from streamsort.formats.readers.values import invalid_utf8, numbers
from streamsort.formats.shapes import Column, Shape

Place = TypeVar("Place")
# For each of a shape's columns that a file has: its name, and the positions or keys that hold it.
Sources = tuple[tuple[str, tuple[Place, ...]], ...]


@dataclass(frozen=True)
class Fields:
    """Rows as a parser finds them: strings that may not be UTF-8, lists of them, or numbers."""

    columns: dict[str, list[pa.Array]]
    lines: Ints
    faults: dict[int, str] = field(default_factory=dict)  # By line, for rows that were left out.
    labels_divided: bool = False  # They are lists already, and no separator applies.


@dataclass(frozen=True)
class Checker:
    shape: Shape
    encoding: str = "utf-8"
    label_separator: str | None = None

    def __call__(self, fields: Fields, name: str, before: int) -> tuple[pa.Table, dict[int, str]]:
        """The good rows, and the cause of each bad one by line. Made ids count from `before`."""
        faults = dict(fields.faults)
        good = np.ones(len(fields.lines), bool)
        separator = None if fields.labels_divided else self.label_separator

        def reject(rows: Bools, reason: str) -> None:
            faults.update(dict.fromkeys(fields.lines[rows & good].tolist(), reason))
            good[rows] = False

        columns = {}
        for column in filter(lambda column: column.kept, self.shape.columns):
            if parts := fields.columns.get(column.name):
                columns[column.title] = self._convert(column, parts, separator, reject)
            elif column.name == "id":
                lines = pa.array(fields.lines + before).cast(pa.string())
                columns["id"] = pc.binary_join_element_wise(printable(name), lines, ":")
            else:
                columns[column.title] = _absent(column, len(good))
        table = pa.table(columns)
        for rows, reason in self.shape.check(table) if self.shape.check and good.any() else ():
            reject(np.asarray(rows), reason)
        return table if good.all() else table.filter(good), faults

    def _convert(
        self,
        column: Column,
        parts: list[pa.Array],
        separator: str | None,
        reject: Callable[[Bools, str], None],
    ) -> pa.Array:
        values = parts[0]
        if len(parts) > 1:
            values = pc.binary_join_element_wise(*parts, " ", null_handling="replace")
        if values.type != pa.float64() and (invalid := invalid_utf8(values)) is not None:
            reject(invalid, f"it is not valid {self.encoding.upper()}: give the right --encoding")
            values = values.take(pa.array(np.arange(len(values)), mask=invalid))
        if column.type == "string":
            return values.fill_null("") if values.null_count else values
        if column.type == "labels":
            labels = label_lists(values, separator)
            reject(too_long(labels), f"a label is longer than {MAX_LABEL_BYTES} bytes")
            if column.required:
                reject(to_numpy(pc.list_value_length(labels)) == 0, "it has no label")
            return labels
        values, wrong = numbers(values, pa.type_for_alias(column.type), column.decimal_comma)
        kind = "a whole number" if column.type == "int64" else "a number"
        reject(wrong, f"its {column.name} is not {kind}")
        return values


def checker(
    shape: Shape, options: argparse.Namespace, usual_separator: str | None = None
) -> Checker:
    separator = getattr(options, "label_separator", None) or usual_separator
    return Checker(shape, options.encoding, None if separator == "none" else separator)


def printable(name: str) -> str:
    """A file's name as valid text, whatever bytes it has."""
    return name.encode(errors="backslashreplace").decode()


def _absent(column: Column, rows: int) -> pa.Array:
    if column.type == "labels":
        return lists(np.zeros(rows + 1, np.int32), pa.array([], pa.string()))
    return pa.repeat("", rows) if column.type == "string" else pa.nulls(rows, column.type)
