"""Tokenised documents, and the two ways to make them: from byte spans, and from other tokens."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from streamsort.columns.arrays import Bools, Bytes, Ints, lists, offsets_of, to_numpy
from streamsort.columns.strings import FIRST_BYTES, cut, load, spans

# A span of up to eight bytes is its own key; a longer one gets the key 0.
_KEY_MASKS = np.append(FIRST_BYTES, np.uint64(0))


@dataclass(frozen=True)
class Tokens:
    """Document d reads words[ids[offsets[d] : offsets[d + 1]]]. Words are distinct."""

    words: pa.StringArray
    ids: Ints
    offsets: Ints

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def ids_of(self, documents: Ints) -> Ints:
        """The word ids of some documents, end to end."""
        if len(documents) and np.all(np.diff(documents) == 1):
            return self.ids[self.offsets[documents[0]] : self.offsets[documents[-1] + 1]]
        return to_numpy(lists(self.offsets, self.ids).take(documents).flatten())

    def runs(self, size: int) -> Iterator[tuple[slice, Ints, Ints]]:
        """Each run of `size` documents, with its own ids and offsets."""
        for start in range(0, len(self.offsets) - 1, size):
            bounds = self.offsets[start : start + size + 1]
            yield slice(start, start + size), self.ids[bounds[0] : bounds[-1]], bounds - bounds[0]

    def without(self, dropped: Bools) -> "Tokens":
        """`dropped` has an item for each word."""
        gone = dropped.take(self.ids)
        ids = (np.cumsum(~dropped, dtype=np.int32) - 1).take(self.ids[~gone])
        offsets = self.offsets - np.flatnonzero(gone).searchsorted(self.offsets)
        return Tokens(self.words.filter(~dropped), ids, offsets)

    def to_lists(self) -> list[list[str]]:
        documents: list[list[str]] = lists(self.offsets, self.words.take(self.ids)).to_pylist()
        return documents

    def rewrite(self, chosen: Ints, replacements: "Tokens") -> "Tokens":
        """Replace word chosen[i] by the words, if any, of document i of `replacements`."""
        kept = np.ones(len(self.words), bool)
        kept[chosen] = False
        merged = pa.concat_arrays([self.words.filter(kept), replacements.words]).dictionary_encode()
        kept_ids, new_ids = np.split(to_numpy(merged.indices), [len(kept) - len(chosen)])
        new = Tokens(merged.dictionary, new_ids.take(replacements.ids), replacements.offsets)

        # Most words stay one word and only get a new id. The rest point into `new`, as ~i.
        target = np.empty(len(kept), np.int32)
        target[kept] = kept_ids
        target[chosen] = ~np.arange(len(chosen))
        single = new.lengths == 1
        target[chosen[single]] = new.ids[new.offsets[:-1][single]]
        ids = to_numpy(pa.array(target).take(self.ids))
        plain = ids >= 0
        at = np.flatnonzero(~plain)
        if not len(at):
            return Tokens(new.words, ids, self.offsets)

        sizes = new.lengths.take(~ids[at])
        runs = np.empty(2 * len(at) + 1, np.int64)
        runs[0::2], runs[1::2] = np.diff(at, prepend=-1, append=len(ids)) - 1, sizes
        inserted = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
        result = np.empty(len(inserted), np.int32)
        result[inserted] = new.ids_of(~ids[at])
        result[~inserted] = ids[plain]
        growth = offsets_of(sizes - 1)
        return Tokens(new.words, result, self.offsets + growth[at.searchsorted(self.offsets)])


class SpanEncoder:
    """Numbers the distinct byte strings among spans that hold no NUL."""

    def __init__(self) -> None:
        self._keys: list[pa.Array] = []
        self._long: list[pa.Array] = []
        self._long_at: list[Ints] = []
        self.count = 0

    def add(self, data: Bytes, starts: Ints, ends: Ints) -> None:
        """`data` must run on for eight bytes after the last start."""
        keys = load(data, starts)
        keys &= _KEY_MASKS.take(ends - starts, mode="clip")
        long = np.flatnonzero(keys == 0)
        self._keys.append(pa.array(keys))
        self._long.append(spans(data, starts[long], ends[long]))
        self._long_at.append(long + self.count)
        self.count += len(keys)

    def finish(self, offsets: Ints) -> Tokens:
        # The key 0 goes first, so that its number is known and it can be left out.
        keys, ids = _encode([pa.array([0], pa.uint64()), *self._keys], pa.uint64())
        self._keys.clear()
        ids = ids[1:]
        ids -= 1
        padded = to_numpy(keys)[1:].astype("<u8", copy=False).view(np.uint8)
        used = padded != 0
        words = cut(padded[used], offsets_of(np.bitwise_count(used.view(np.uint64))))
        if any(map(len, self._long)):
            long_words, long_ids = _encode(self._long, pa.string())
            ids[np.concatenate(self._long_at)] = long_ids + len(words)
            words = pa.concat_arrays([words, long_words])
        return Tokens(words, ids, offsets)


def _encode(chunks: list[pa.Array], kind: pa.DataType) -> tuple[pa.Array, Ints]:
    encoded = pa.chunked_array(chunks, kind).dictionary_encode().chunks
    return encoded[0].dictionary, np.concatenate([to_numpy(chunk.indices) for chunk in encoded])
