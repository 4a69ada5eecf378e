"""Documents are numbered from 0 in input order, with no extra step to count them.

A mapper cannot know how many documents come before its own. So it gives them *provisional*
numbers, in a range that is its alone, and at its end sends every reducer a census of them.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from streamsort.columns.arrays import Ints, offsets_of

_TASK_BITS = 40


class Census:
    """One mapper's documents."""

    def __init__(self) -> None:
        self._task = self._documents = self._longest = 0

    def enter(self, address: str, lengths: Ints) -> int:
        """Counts a block's documents, and returns the provisional number of the first."""
        self._task = int(address.partition(".")[0])
        first = (self._task << _TASK_BITS) + self._documents
        self._documents += len(lengths)
        self._longest = max(self._longest, int(lengths.max()))
        return first

    def table(self) -> pa.Table:
        """It has no row if there were no documents."""
        row = {"task": [self._task], "documents": [self._documents], "longest": [self._longest]}
        return pa.table(row)[: self._documents]


def is_census(table: pa.Table) -> bool:
    return bool(table.column_names[0] == "task")


class Numbering:
    """Provisional numbers to final ones, once all of a reducer's values have been sifted."""

    def __init__(self) -> None:
        self._documents: dict[int, int] = {}
        self._before: Ints | None = None
        self.longest = 0

    def sift(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Takes in the censuses, and passes the other tables on."""
        for table in tables:
            if not is_census(table):
                yield table
                continue
            for row in table.to_pylist():
                self._documents[row["task"]] = row["documents"]
                self.longest = max(self.longest, row["longest"])
        tasks = range(max(self._documents) + 1)
        self._before = offsets_of(np.array([self._documents.get(task, 0) for task in tasks]))

    def __call__(self, provisional: Ints) -> Ints:
        assert self._before is not None
        within = provisional & ((1 << _TASK_BITS) - 1)
        final: Ints = self._before.take(provisional >> _TASK_BITS) + within
        return final
