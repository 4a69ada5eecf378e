"""Features as requests to a model, and from the counts that come back to scores.

A feature is spelt `source:value`. A source's name alone stands for the sum of all its features.
Counts have a column for each class, named by its number.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.bayes.formulas import word_weights
from streamsort.columns.arrays import Ints, coded, lists, offsets_of, to_numpy, whole
from streamsort.columns.sums import count_pairs
from streamsort.names.features import Features, name_features
from streamsort.names.sources import CONTEXT, NAME
from streamsort.text.tokens import Tokens

# For each source: a row for each mention, a column for each class, in units of 1 / SCALE.
Scores = dict[str, Ints]

# Each feature starts with so many occurrences, shared among the classes as its source's are.
_PSEUDO_COUNTS = {"window": 3, "class": 3, "word": 0.3, "part": 0.3, "known": 0.3}  # Otherwise 1.


@dataclass(frozen=True)
class Evidence:
    features: pa.StringArray  # Their numbers here are their slots.
    # For each source, a list for each mention: the slot of the source itself, then its features'.
    slots: dict[str, pa.ListArray]

    @classmethod
    def of(cls, features: Features) -> "Evidence":
        slots, total = {}, 0
        for source, found in features.items():
            ids = np.insert(found.ids.astype(np.int32) + (total + 1), found.offsets[:-1], total)
            slots[source] = lists(found.offsets + np.arange(len(found.offsets)), ids)
            total += 1 + len(found.words)
        return cls(_spell_all(features), slots)

    def requests(self) -> pa.Table:
        numbers = np.arange(len(self.features), dtype=np.int32)
        return pa.table({"feature": coded(numbers, self.features), "slot": numbers})

    def beside(self, mentions: pa.Table) -> pa.Table:
        """What a block holds on to while its requests are away."""
        for source, slots in self.slots.items():
            mentions = mentions.append_column(source, slots)
        return mentions


def _spell_all(features: Features) -> pa.StringArray:
    spelt = [pa.array([], pa.string())]
    for source, found in features.items():
        spelt += pa.array([source]), pc.binary_join_element_wise(source, found.words, ":")
    return pa.concat_arrays(spelt)


def count_features(features: Features, labels: Ints, classes: int) -> pa.Table:
    """How often each feature occurs with each class. The label -1 is none."""
    counts = [np.zeros((0, classes), np.int64)]
    for found in features.values():
        of_tokens = np.repeat(labels, found.lengths)
        ids, label, count = count_pairs(found.ids, of_tokens + 1, classes + 1)
        grid = np.zeros((len(found.words), classes + 1), np.int64)
        grid[ids, label] = count
        counts += grid[:, 1:].sum(axis=0, keepdims=True), grid[:, 1:]
    grid = np.concatenate(counts)
    seen = grid.any(axis=1)
    spelt = _spell_all(features).filter(seen)
    return pa.table({"feature": coded(np.arange(len(spelt)), spelt), **class_columns(grid[seen])})


def count_names(
    names: pa.Array, labels: Ints, votes: Ints | int, sources: Collection[str], classes: int
) -> pa.Table:
    """A name counts once for its spelling and parts, and `votes` times for itself."""
    wanted = np.flatnonzero(labels >= 0)
    features = name_features(names.take(wanted), sources)
    if known := features.get("known"):
        times = np.broadcast_to(votes, len(labels))[wanted]
        features["known"] = Tokens(known.words, known.ids.repeat(times), offsets_of(times))
    return count_features(features, labels[wanted], classes)


def class_columns(grid: Ints, prefix: str = "") -> dict[str, Ints]:
    return {f"{prefix}{label}": column for label, column in enumerate(grid.T)}


def grid_in(table: pa.Table, classes: int, prefix: str = "") -> Ints:
    return np.column_stack([to_numpy(table[f"{prefix}{label}"]) for label in range(classes)])


def log_ratios(counts: Ints, totals: Ints, source: str) -> Ints:
    """log P(feature | class) / P(feature), plus a term that is the same for every class.

    Equal additions to all counts would make a rare feature point to the smaller class.
    """
    shares = (totals + 1) / (totals + 1).sum()
    return word_weights(counts, _PSEUDO_COUNTS.get(source, 1) * shares)


class Replies:
    """The counts of the features of the mentions that a block held."""

    def __init__(self, held: pa.Table, replies: Iterable[pa.Table], classes: int) -> None:
        sources = [source for source in held.column_names if source in CONTEXT | NAME]
        columns = {source: whole(held[source]) for source in sources}
        self.slots = {source: to_numpy(slots.flatten()) for source, slots in columns.items()}
        self.offsets = {s: offsets_of(to_numpy(c.value_lengths())) for s, c in columns.items()}
        size = max((int(slots.max(initial=0)) for slots in self.slots.values()), default=0) + 1
        self.counts = np.zeros((size, classes), np.int64)
        for reply in replies:
            slots = to_numpy(reply["slot"])
            for label in range(classes):
                np.add.at(self.counts[:, label], slots, to_numpy(reply[str(label)]))

    def totals(self, source: str) -> Ints:
        totals: Ints = self.counts[self.slots[source][0]]
        return totals

    def ratios(self, source: str) -> Ints:
        """For each of the source's slots in turn. The source's own counts for nothing."""
        slots = self.slots[source]
        first = slots[0]
        ratios = log_ratios(self.counts[first : slots.max() + 1], self.totals(source), source)
        ratios[0] = 0
        of_slots: Ints = ratios.take(slots - first, axis=0)
        return of_slots

    def scores(self) -> Scores:
        return {s: np.add.reduceat(self.ratios(s), at[:-1]) for s, at in self.offsets.items()}
