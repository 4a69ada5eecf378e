"""Okapi BM25, and choosing the best scores."""

import math
from dataclasses import dataclass

import numpy as np

from streamsort.columns.arrays import Floats, Ints
from streamsort.errors import StreamsortError


@dataclass(frozen=True)
class BM25:
    k1: float = 1.2  # How slowly a word's repeats stop counting.
    b: float = 0.75  # How far a long document is marked down.

    def __post_init__(self) -> None:
        if not (0 <= self.k1 <= 1e6 and 0 <= self.b <= 1):
            raise StreamsortError("k1 must be from 0 to 1e6, and b from 0 to 1")

    def damping(self, lengths: Ints, mean_length: float) -> Floats:
        """Never quite 0, so that a count of 0 always scores 0."""
        damping: Floats = np.multiply(lengths, self.k1 * self.b / mean_length, dtype=np.float64)
        damping += max(self.k1 * (1 - self.b), 1e-300)
        return damping

    def scores(self, counts: Ints, damping: Floats, frequency: int, documents: int) -> Floats:
        """For one word, which `frequency` of all the `documents` hold.

        The idf is Lucene's: unlike the paper's, it stays positive for a word in most documents.
        """
        idf = math.log1p((documents - frequency + 0.5) / (frequency + 0.5))
        scores: Floats = counts.astype(np.float64)
        scores /= scores + damping
        scores *= idf * (self.k1 + 1)
        return scores


def best(scores: Floats, count: int) -> Ints:
    """The places of the highest scores, ascending. Of equal scores, the earlier ones win."""
    if len(scores) <= count:
        return np.arange(len(scores))
    lowest = np.partition(scores, -count)[-count]
    chosen = scores > lowest
    chosen[np.flatnonzero(scores == lowest)[: count - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)
