"""Which class training takes a name to have: by the lists, and by how the text uses it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamsort.bayes.formulas import SCALE
from streamsort.columns.arrays import Bools, Ints, to_numpy, whole
from streamsort.names.lists import UNLISTED, SeedLists, only_class
from streamsort.names.passage import capitalised, is_in, matching

# So many mentions can teach a name's class, and so many can overrule a list.
MIN_MENTIONS, OVERRULING_MENTIONS = 3, 10
JUDGED_MENTIONS = 100
_MAX_VOTES = 10


class Labels(NamedTuple):
    classes: Ints  # UNLISTED for a name that is no seed.
    ordinary: Bools  # It would be a seed, but it is an ordinary word.


def mention_limit(listed: int) -> int:
    """A million mentions, shared out. A long list's most frequent names are its most doubtful:
    English and England are surnames. A short list needs all the mentions that it can get."""
    return min(max(1_000_000 // listed, 10), 1000)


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
    sound = ~is_in(last.dictionary, ordinary_words)[to_numpy(last.indices)]
    sound &= np.bincount(name, to_numpy(excerpts["sound"])) > 0
    by_parts = np.full(len(sound), UNLISTED)
    by_parts[sound] = only_class(seeds.shared_by_parts(names.dictionary.filter(sound)))
    return np.where(seeds.members_of(names.dictionary) != 0, listed, by_parts)[name]


def verdicts(names: Ints, scores: Ints) -> tuple[Ints, Ints]:
    """For each name, the class that its contexts favour, and how many listings that is worth.

    By chance alone a lead grows as the root of the mentions, so that is its unit.
    """
    sizes = np.bincount(names)
    sums = np.zeros((len(sizes), scores.shape[1]), np.int64)
    np.add.at(sums, names, scores)
    second, best = np.sort(sums, axis=1)[:, -2:].T
    votes = np.minimum((best - second) / (SCALE * np.sqrt(sizes)), _MAX_VOTES).astype(np.int64)
    votes[sizes < MIN_MENTIONS] = 0
    return np.where(votes > 0, sums.argmax(axis=1), UNLISTED), votes
