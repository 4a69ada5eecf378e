"""The launcher's look at an input, before any task starts."""

import argparse
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from streamsort.errors import StreamsortError
from streamsort.formats.bad_rows import BadRow
from streamsort.formats.lines import line_chunks
from streamsort.formats.shapes import Shape
from streamsort.formats.splits import Input, OnBad, Split
from streamsort.storage.paths import absolute, store_of
from streamsort.storage.store import File


@dataclass(frozen=True)
class _Reader:
    shape: Shape

    def __call__(self, splits: Sequence[Split], on_bad: OnBad) -> Iterator[pa.Table]:
        for split in splits:
            with store_of(split.path).open(split.path, split.start) as raw:
                stream, end = raw, split.end
                if split.name.endswith(".gz"):
                    import gzip

                    stream, end = gzip.open(raw), 1 << 62  # type: ignore[assignment]
                for chunk in line_chunks(stream, split.start, end):
                    rows = [line.split("\t", 2) for line in chunk.decode().split("\n") if line]
                    for number, row in enumerate(rows, 1):
                        if len(row) < 3:
                            on_bad(BadRow(split.name, number, "expected 3 fields"))
                    rows = [row for row in rows if len(row) == 3]
                    labels = [row[1].split(",") for row in rows]
                    table = pa.table(
                        {
                            "id": pa.array([row[0] for row in rows], pa.string()),
                            "labels": pa.array(labels, pa.list_(pa.string())),
                            "text": pa.array([row[2] for row in rows], pa.string()),
                        }
                    )
                    yield table.select([c.title for c in self.shape.columns if c.kept])


@dataclass(frozen=True)
class _Input:
    files: list[File]
    reader: _Reader

    @property
    def paths(self) -> Sequence[str]:
        return [file.path for file in self.files]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def splits(self, size: int, remote: bool) -> list[Split]:
        splits = []
        for path, total in self.files:
            step = max(total, 1) if path.endswith(".gz") else size
            for start in range(0, total, step):
                end = min(start + step, total)
                splits.append(Split(path, path, start, end, end - start, self.reader))
        return splits


def survey(
    paths: Sequence[str],
    shape: Shape,
    options: argparse.Namespace,
    scratch: str,
    known_labels: Collection[str] = (),
) -> Input:
    files = []
    for path in map(absolute, paths):
        if not store_of(path).kind(path):
            raise StreamsortError(f"{path}: no such file or folder")
        files += store_of(path).files(path)
    return _Input(files, _Reader(shape))
