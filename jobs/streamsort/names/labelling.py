"""Which class training takes a name to have: by the lists, and by how the text uses it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamsort.bayes.formulas import SCALE
from streamsort.columns.arrays import Bools, Ints, to_numpy, whole
from streamsort.names.lists import UNLISTED, SeedLists, only_class
from streamsort.names.passage import capitalised, is_in, matching

# A verdict needs this many mentions, and this lead in log odds for each, counting two more.
MIN_MENTIONS, _MIN_LEAD = 3, 1.0


class Labels(NamedTuple):
    classes: Ints  # UNLISTED for a name that is no seed.
    ordinary: Bools  # It would be a seed, but it is an ordinary word.


def label_listed(seeds: SeedLists, names: pa.Table, ordinary_words: pa.Array) -> Labels:
    """For rows of (last, name), by the whole name."""
    spelt, last = whole(names["name"]), whole(names["last"])
    classes = only_class(seeds.members_of(spelt))
    ordinary = is_in(last.dictionary, ordinary_words)[to_numpy(last.indices)]
    ordinary &= capitalised(spelt) & matching(spelt, r"^[\pL\pM]+$") & (classes != UNLISTED)
    return Labels(np.where(ordinary, UNLISTED, classes), ordinary)


def label_excerpts(seeds: SeedLists, excerpts: pa.Table, ordinary_words: pa.Array) -> Ints:
    """A name that no list has is a seed if only one class lists all its words, and neither the
    first nor the last is ordinary."""
    names, last = whole(excerpts["name"]), whole(excerpts["last"])
    name = to_numpy(names.indices)
    last = last.take(np.unique(name, return_index=True)[1])
    distinct = pa.table({"last": last, "name": names.dictionary})
    listed = label_listed(seeds, distinct, ordinary_words).classes
    by_parts = only_class(seeds.shared_by_parts(names.dictionary))
    by_parts[is_in(last.dictionary, ordinary_words)[to_numpy(last.indices)]] = UNLISTED
    by_parts[np.bincount(name, to_numpy(excerpts["sound"])) == 0] = UNLISTED
    return np.where(seeds.members_of(names.dictionary) != 0, listed, by_parts)[name]


def verdicts(names: Ints, scores: Ints) -> Ints:
    """For each name, the class that its contexts clearly favour, or UNLISTED."""
    sizes = np.bincount(names)
    sums = np.zeros((len(sizes), scores.shape[1]), np.int64)
    np.add.at(sums, names, scores)
    second, best = np.sort(sums, axis=1)[:, -2:].T
    clear = (sizes >= MIN_MENTIONS) & (best - second >= _MIN_LEAD * SCALE * (sizes + 2))
    return np.where(clear, sums.argmax(axis=1), UNLISTED)


def votes(sizes: Ints) -> Ints:
    """How many listings a verdict from so many mentions is worth: 1 from 2, 2 from 4, ..."""
    worth: Ints = np.frexp(sizes)[1] - 1
    return worth
