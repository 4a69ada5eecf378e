"""Parquet. Unless a split is the whole file, its start and end count row groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from streamsort.formats.bad_rows import BadRow
from streamsort.formats.readers.line_reader import full_tables
from streamsort.formats.readers.lines import BLOCK_BYTES
from streamsort.formats.readers.records import Checker, Fields, Sources
from streamsort.formats.readers.streams import blaming, opened, seekable
from streamsort.formats.readers.values import as_field
from streamsort.formats.splits import OnBad, Split


@dataclass(frozen=True)
class ParquetReader:
    sources: Sources[str]
    check: Checker

    def __call__(self, splits: Sequence[Split], on_bad: OnBad) -> Iterator[pa.Table]:
        streams = opened([replace(split, start=0) for split in splits])
        return full_tables(
            table
            for split, (_, stream) in zip(splits, streams, strict=True)
            for table in self.read(split, stream, on_bad)
        )

    def read(self, split: Split, stream: BinaryIO, on_bad: OnBad) -> Iterator[pa.Table]:
        row = split.lines_before or 0
        for batch in self._batches(split, stream):
            table, faults = self.check(self.fields(batch), split.name, row)
            for number, reason in sorted(faults.items()):
                on_bad(BadRow(split.name, row + number, reason, unit="row"))
            row += len(batch)
            yield table

    def fields(self, batch: pa.RecordBatch) -> Fields:
        keys = dict(self.sources)
        columns = {
            column.name: [as_field(batch[key], column) for key in keys.get(column.name, ())]
            for column in self.check.shape.columns
        }
        return Fields(columns, np.arange(1, len(batch) + 1))

    def _batches(self, split: Split, stream: BinaryIO) -> Iterator[pa.RecordBatch]:
        from pyarrow import parquet

        keys = sorted({key for _, keys in self.sources for key in keys})
        with blaming(split.name), seekable(stream) as source:
            # Without a buffer of its own, Arrow reads all of a row group at once.
            file = parquet.ParquetFile(source, buffer_size=BLOCK_BYTES, pre_buffer=False)
            for group in range(file.num_row_groups)[split.start : split.end]:
                # Encoded sizes say little about repeated strings, so a few rows are measured.
                first = next(file.iter_batches(64, [group], keys, use_threads=False), None)
                if first:
                    about = file.metadata.row_group(group)
                    row = max(first.nbytes / len(first), about.total_byte_size / about.num_rows)
                    rows = int(BLOCK_BYTES / row) + 1
                    yield from file.iter_batches(rows, [group], keys, use_threads=False)
