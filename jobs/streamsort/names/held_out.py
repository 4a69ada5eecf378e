"""Cross-validation by name. Counts keep their fold, and a request ignores those of its own."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streamsort.columns.arrays import Ints, batches, coded, run_starts, sort_order, to_numpy, whole
from streamsort.columns.strings import hashes
from streamsort.names.evidence import Evidence

FOLDS = 5
# The fold of what the text alone taught, which no list had a hand in.
NO_FOLD = FOLDS

_FOLD_NAMES = [str(fold) for fold in range(FOLDS + 1)]


def folds_of(last_words: pa.DictionaryArray) -> Ints:
    """Lovelace and Ada Lovelace are held out together."""
    folds: Ints = hashes(last_words.dictionary, salt=1) % FOLDS
    return folds.take(to_numpy(last_words.indices))


def in_fold(counts: pa.Table, fold: int) -> pa.Table:
    return counts.add_column(1, "fold", coded(np.full(len(counts), fold), pa.array(_FOLD_NAMES)))


def number_folds(counts: pa.Table) -> pa.Table:
    return counts.set_column(1, "fold", counts["fold"].cast(pa.string()).cast(pa.int8()))


def without_folds(counts: pa.Table) -> pa.Table:
    """The sums for each feature, whose rows lie together."""
    features = whole(counts["feature"])
    starts = run_starts(to_numpy(features.indices))
    sums = {c: np.add.reduceat(to_numpy(counts[c]), starts) for c in counts.column_names[2:]}
    return pa.table({"feature": features.take(starts), **sums})


def requests_from(evidence: Evidence, fold: int) -> pa.Table:
    requests = evidence.requests()
    return requests.append_column("own", pa.array(np.full(len(requests), fold, np.int8)))


def from_other_folds(replies: pa.Table) -> pa.Table:
    others = to_numpy(replies["own"]) != to_numpy(replies["fold"])
    return replies.drop_columns(["own", "fold"]).filter(others)


def blocks(excerpts: pa.Table, limit: int) -> Iterator[tuple[int, pa.Table]]:
    """(fold, about `limit` of its excerpts). Those of one last word stay together."""
    last = whole(excerpts["last"])
    words, folds = to_numpy(last.indices), folds_of(last)
    for fold in range(FOLDS):
        rows = np.flatnonzero(folds == fold)
        rows = rows[sort_order(words[rows])]
        edges = np.append(run_starts(words[rows]), [len(rows)])
        for batch in batches(edges, limit):
            yield fold, excerpts.take(rows[edges[batch.start] : edges[batch.stop]])
