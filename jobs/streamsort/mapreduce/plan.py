"""What the launcher tells tasks: one plan for all, and an assignment for each first mapper."""

import base64
import pickle
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, groupby
from typing import Any, NamedTuple

import pyarrow as pa

from streamsort.columns.tables import gather, pieces
from streamsort.formats.splits import OnBad, Split


@dataclass(frozen=True)
class Plan:
    options: Namespace
    prepared: dict[str, Any]  # The attributes that the job's `prepare` set.
    buckets: int
    block_bytes: int
    notes: str  # The folder for what tasks tell the launcher.
    shared_disk: str | None  # A folder that all tasks see, if they run on one machine.


class Origin(NamedTuple):
    """The key that a first mapper gets with a block."""

    role: str  # Which of the job's inputs the block is from.
    address: str  # Names the block. Addresses sort in input order.


@dataclass(frozen=True)
class Assignment:
    """The splits that one mapper reads. As a line, it is that mapper's whole input."""

    number: int
    role: str
    splits: Sequence[Split]

    def blocks(self, size: int, on_bad: OnBad) -> Iterator[tuple[Origin, pa.Table]]:
        runs = groupby(self.splits, lambda split: split.reader)
        tables = chain.from_iterable(reader(list(splits), on_bad) for reader, splits in runs)
        parts = (part for table in tables if len(table) for part in pieces(table, size))
        for number, block in enumerate(gather(parts, size)):
            yield Origin(self.role, f"{self.number:07}.{number:07}"), block


class AssignmentProtocol:
    def write(self, key: None, assignment: Assignment) -> bytes:
        return base64.b64encode(pickle.dumps(assignment, 5))

    def read(self, line: bytes) -> tuple[None, Assignment]:
        return None, pickle.loads(base64.b64decode(line))


def share_out(sizes: Sequence[int], size: int) -> Iterator[range]:
    """Runs of items that hold about `size` each."""
    ends = list(accumulate(sizes))
    for _, run in groupby(range(len(sizes)), lambda at: (ends[at] - (sizes[at] + 1) // 2) // size):
        items = list(run)
        yield range(items[0], items[-1] + 1)
