"""One word's postings, read a little at a time."""

import math
from typing import NamedTuple

import numpy as np

from streamsort.columns.arrays import Ints
from streamsort.index.layout import ROW_ITEMS
from streamsort.index.numerals import parse
from streamsort.index.sections import Section

_NONE: Ints = np.zeros(0, np.int64)


class Postings(NamedTuple):
    documents: Ints
    counts: Ints
    earlier: int  # The word's occurrences in earlier documents: where its positions start.


class Cursor:
    def __init__(self, section: Section | None, word: str) -> None:
        self._section = section
        self._at = self._end = self._earlier = 0
        self._documents = self._counts = _NONE
        self.frequency = 0  # How many documents hold the word.
        if section is None:
            return
        self._at = section.find(word)[0]
        self._end, last_row = section.find(word, math.inf)
        if self._at < self._end:
            _, before, gaps, _ = section.read(last_row, 1).split(b"\t")
            self.frequency = int(before) + gaps.count(b",") + 1

    def load(self, size: int) -> tuple[float, float]:
        """Reads about `size` bytes if no postings are at hand.

        Returns the next document, and the first for which more would have to be read.
        """
        if not len(self._documents) and self._at < self._end:
            assert self._section is not None
            data = self._section.read(self._at, min(size, self._end - self._at))
            self._at += len(data)
            rows = [row.split(b"\t") for row in data[:-1].split(b"\n")]
            gaps, self._counts = (parse(b",".join([row[n] for row in rows])) for n in (2, 3))
            # Each row counts from 0 again.
            sums = np.add.reduceat(gaps, np.arange(0, len(gaps), ROW_ITEMS))
            gaps[ROW_ITEMS::ROW_ITEMS] -= sums[:-1]
            self._documents = np.cumsum(gaps, out=gaps)
        first = int(self._documents[0]) if len(self._documents) else math.inf
        return first, int(self._documents[-1]) + 1 if self._at < self._end else math.inf

    def take(self, stop: float) -> Postings:
        """Those of the postings at hand that come before a document."""
        count = self._documents.searchsorted(min(stop, 1 << 62))
        postings = Postings(self._documents[:count], self._counts[:count], self._earlier)
        self._documents, self._counts = self._documents[count:], self._counts[count:]
        self._earlier += int(postings.counts.sum())
        return postings
