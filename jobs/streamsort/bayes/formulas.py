"""The arithmetic of multinomial Naive Bayes.

With P(word | label) = (count + alpha) / (tokens + alpha * V), a document of n words scores

    log prior  +  sum of log(1 + count / alpha)  +  n * log(alpha / (tokens + alpha * V))

Only the middle term needs a word's counts, and it is zero where there are none.
"""

from typing import NamedTuple

import numpy as np

from streamsort.columns.arrays import Floats, Ints

# Weights are whole multiples of 1 / SCALE, so their sum is the same in any order.
SCALE = 2.0**32
DEFAULT_ALPHA = 0.1


class Smoothing(NamedTuple):
    alpha: float
    counts_unseen: bool  # Whether n includes the words that training never saw.

    @classmethod
    def named(cls, name: str, alpha: float | None, vocabulary: int) -> "Smoothing":
        if name == "dirichlet":  # One prior count, spread over the whole vocabulary.
            return cls((alpha or 1.0) / vocabulary, counts_unseen=True)
        return cls(alpha or DEFAULT_ALPHA, counts_unseen=False)


def word_weights(counts: Ints, alpha: float) -> Ints:
    weights: Ints = np.rint(np.log1p(counts / alpha) * SCALE).astype(np.int64)
    return weights


def log_priors(documents: Ints) -> Floats:
    priors: Floats = np.log(documents / documents.sum())
    return priors


def log_floors(tokens: Ints, alpha: float, vocabulary: int) -> Floats:
    """For each label, the log probability of a word that never occurred with it."""
    return np.log(alpha / (tokens + alpha * vocabulary))


def log_scores(weight_sums: Ints, lengths: Ints, priors: Floats, floors: Floats) -> Floats:
    """A row for each document, and a column for each label."""
    scores: Floats = weight_sums / SCALE
    scores += np.multiply.outer(lengths, floors)
    scores += priors
    return scores


def best_labels(scores: Floats, top: int) -> tuple[Ints, Floats]:
    """Each document's best labels and their probabilities. Of equal labels, the first wins."""
    if top == 1:
        best = scores.argmax(axis=1)[:, None]
    else:
        best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    odds = scores - np.take_along_axis(scores, best[:, :1], axis=1)
    # Far below this, exp gives subnormal numbers, which are slow and add nothing.
    np.exp(np.maximum(odds, -100, out=odds), out=odds)
    return best, np.take_along_axis(odds, best, axis=1) / odds.sum(axis=1, keepdims=True)
