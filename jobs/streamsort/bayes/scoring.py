"""The one scorer: a block's tokens and the model's rows for its words give its predictions."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from streamsort.bayes import formulas
from streamsort.bayes.model import Model
from streamsort.columns.arrays import Floats, Ints, to_numpy
from streamsort.columns.spool import Spool
from streamsort.columns.tables import gather

# The most numbers in a matrix of words by labels, and in one of documents by labels.
_WEIGHT_CELLS = 6 << 20
_SCORE_CELLS = 2 << 20
_SPARSE_BYTES = 16 << 20


class Ranking(NamedTuple):
    """For a run of a block's documents: label numbers, best first, and their probabilities."""

    documents: slice
    labels: Ints
    probabilities: Floats


class Scorer:
    def __init__(self, model: Model, smoothing: formulas.Smoothing, top: int) -> None:
        self._smoothing, self._top = smoothing, top
        self._priors = formulas.log_priors(model.documents)
        self._floors = formulas.log_floors(model.tokens, smoothing.alpha, model.vocabulary)

    def rank(self, ids: Ints, offsets: Ints, replies: Iterable[pa.Table]) -> Iterator[Ranking]:
        """`ids` and `offsets` are as in Tokens. A reply is (slot: a word's id, label, count)."""
        weights = _Weights(np.bincount(ids, minlength=1), len(self._priors))
        for reply in gather(replies, _SPARSE_BYTES):
            slots, labels, counts = (to_numpy(reply[name]) for name in ("slot", "label", "count"))
            weights.add(slots, labels, formulas.word_weights(counts, self._smoothing.alpha))

        step = max(1, _SCORE_CELLS // len(self._priors))
        for start in range(0, len(offsets) - 1, step):
            bounds = offsets[start : start + step + 1]
            words = _word_matrix(ids, bounds, len(weights.known))
            lengths = np.diff(bounds) if self._smoothing.counts_unseen else words @ weights.known
            scores = formulas.log_scores(weights.sums(words), lengths, self._priors, self._floors)
            yield Ranking(slice(start, start + step), *formulas.best_labels(scores, self._top))


class _Weights:
    """A matrix of words by labels: dense for as many of the commonest words as fit, since that
    multiplies far faster, and sparse and on disk for the rest.
    """

    def __init__(self, uses: Ints, labels: int) -> None:
        room = _WEIGHT_CELLS // labels
        self.known = np.zeros(len(uses), np.int64)
        self._shape = len(uses), labels
        self._common = None if len(uses) <= room else np.argpartition(-uses, room)[:room]
        self._dense = np.zeros((min(room, len(uses)), labels), np.int64)
        self._sparse = Spool()
        if self._common is not None:
            self._dense_row = np.full(len(uses), -1, np.int32)
            self._dense_row[self._common] = np.arange(room)

    def add(self, slots: Ints, labels: Ints, weights: Ints) -> None:
        self.known[slots] = 1
        rows = slots
        if self._common is not None:
            rows = self._dense_row.take(slots)
            rare = rows < 0
            part = csr_array((weights[rare], (slots[rare], labels[rare])), self._shape)
            arrays = {"data": part.data, "indices": part.indices, "indptr": part.indptr}
            self._sparse.append(pa.table({name: _one_list(a) for name, a in arrays.items()}))
            rows, labels, weights = rows[~rare], labels[~rare], weights[~rare]
        self._dense.ravel()[rows * self._shape[1] + labels] = weights

    def sums(self, words: csr_array) -> Ints:
        sums: Ints = (words if self._common is None else words[:, self._common]) @ self._dense
        for part in self._sparse:
            arrays = tuple(to_numpy(column.chunk(0).values) for column in part.columns)
            sums += (words @ csr_array(arrays, self._shape)).toarray()
        return sums


def _word_matrix(ids: Ints, bounds: Ints, words: int) -> csr_array:
    """Documents by words. A repeated word is a repeated entry, which products add up."""
    tokens = ids[bounds[0] : bounds[-1]]
    parts = np.ones(len(tokens), np.int64), tokens, (bounds - bounds[0]).astype(np.int32)
    return csr_array(parts, (len(bounds) - 1, words))


def _one_list(values: Any) -> pa.ListArray:
    return pa.ListArray.from_arrays([0, len(values)], values)
