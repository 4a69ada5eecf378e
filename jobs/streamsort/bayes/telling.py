"""A stored model's most telling words for each label, and its counts for given words."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.bayes.model import Model
from streamsort.columns.arrays import run_starts, to_numpy, whole
from streamsort.columns.tables import concat

_ORDER = [("label", "ascending"), ("score", "descending"), ("word", "ascending")]


def telling_words(model: Model, count: int) -> list[list[str]]:
    """For each label. A word tells by how much likelier it is in the label than in the others,
    in log odds, times the log of its count, so that rare words do not win by chance.
    """
    best = pa.schema(
        {"label": pa.int32(), "score": pa.float64(), "word": pa.string()}
    ).empty_table()
    cutoff = np.zeros(len(model.labels))
    own_sizes = model.tokens / model.unit + model.vocabulary
    other_sizes = (model.tokens.sum() - model.tokens) / model.unit + model.vocabulary
    for rows in _whole_words(model):
        labels, own = to_numpy(rows["label"]), to_numpy(rows["count"]) / model.unit
        starts = run_starts(to_numpy(whole(rows["word"]).indices))
        other = np.repeat(np.add.reduceat(own, starts), np.diff(starts, append=len(own))) - own
        odds = (own + 1) / own_sizes[labels] / ((other + 1) / other_sizes[labels])
        scores = np.log(odds) * np.log1p(own)
        good = scores >= cutoff[labels]
        words = rows["word"].filter(good).cast(pa.string())
        new = pa.table([labels[good], scores[good], words], schema=best.schema)
        best = pa.concat_tables([best, new]).sort_by(_ORDER)
        labels = to_numpy(best["label"])
        ranks = np.arange(len(best)) - labels.searchsorted(labels)
        cutoff[labels[ranks == count - 1]] = to_numpy(best["score"])[ranks == count - 1]
        best = best.filter(ranks < count)
    found: list[list[str]] = [[] for _ in cutoff]
    for label, word in zip(best["label"].to_pylist(), best["word"].to_pylist(), strict=True):
        found[label].append(word)
    return found


def counts_of(model: Model, words: Sequence[str]) -> pa.Table:
    """(word, label, count), by word and then from the highest count down."""
    wanted = pa.array(words, pa.string())
    plain = pa.schema({"word": pa.string(), "label": pa.string(), "count": pa.int64()})
    found = (
        rows.filter(pc.is_in(rows["word"], wanted)).select(plain.names) for rows in model.counts
    )
    table = pa.concat_tables(rows.cast(plain) for rows in found)
    table = table.sort_by([("word", "ascending"), ("count", "descending"), ("label", "ascending")])
    if model.weighted:
        return table.set_column(2, "count", pa.array(to_numpy(table["count"]) / model.unit))
    return table


def _whole_words(model: Model) -> Iterator[pa.Table]:
    """The model's rows, in tables that do not part the rows of a word."""
    carried: list[pa.Table] = []
    for rows in map(model.number_labels, model.counts):
        table = concat([*carried, rows])
        last = int(run_starts(to_numpy(whole(table["word"]).indices))[-1])
        words = table["word"][last:].cast(pa.string()).dictionary_encode()
        carried = [table[last:].set_column(0, "word", words)]
        if last:
            yield table[:last]
    yield from carried
