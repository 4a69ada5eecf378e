"""How much each word of a document counts, in training and in classification alike."""

from typing import NamedTuple

import numpy as np

from streamsort.bayes.features import Weighting
from streamsort.columns.arrays import Floats, Ints
from streamsort.columns.sums import count_pairs, sum_by

# Rennie's weights are held in billionths, so that they add up exactly in any order.
BILLION = 10**9
_SQUARE_SCALE = 2.0**22


class Bags(NamedTuple):
    """Document d has values[i] of word ids[i], for i from offsets[d] up to offsets[d + 1]."""

    ids: Ints
    offsets: Ints
    values: Ints

    @property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))

    def merged(self) -> "Bags":
        """Each word once in a document. Bags of counts are left unmerged, which is quicker."""
        owners, ids, counts = count_pairs(self.owners, self.ids, int(self.ids.max(initial=0)) + 1)
        return Bags(ids, owners.searchsorted(np.arange(len(self.offsets))), counts)


def weigh(ids: Ints, offsets: Ints, weighting: Weighting, idf: Floats | None = None) -> Bags:
    """`idf` is needed for Rennie's weighting, and is 0 for a word to leave out."""
    bags = Bags(ids, offsets, np.ones(len(ids), np.int64))
    if weighting == "counts":
        return bags
    bags = bags.merged()
    if weighting == "binary":
        return bags._replace(values=np.ones_like(bags.values))
    assert idf is not None
    weights, owners = (1 + np.log(bags.values)) * idf.take(bags.ids), bags.owners
    squares = np.rint(weights * weights * _SQUARE_SCALE).astype(np.int64)
    squares = sum_by(owners, squares, len(offsets) - 1)
    weights *= (BILLION / np.sqrt(np.maximum(squares, 1) / _SQUARE_SCALE)).take(owners)
    return bags._replace(values=np.rint(weights).astype(np.int64))


def inverse_frequencies(with_word: Ints, documents: int) -> Floats:
    """scikit-learn's smoothed form. Rennie's own, log(N / df), would erase a word in every text."""
    return np.where(with_word > 0, np.log((1 + documents) / (1 + with_word)) + 1, 0.0)
