"""Runs of neighbouring words, as further words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import offsets_of, run_starts, sort_order
from streamsort.columns.strings import glue
from streamsort.text.tokens import Tokens


def with_ngrams(tokens: Tokens, longest: int) -> Tokens:
    """Adds each run of 2 to `longest` words within a document, spelt with spaces between."""
    if longest == 1:
        return tokens
    lengths = tokens.lengths
    room = np.repeat(tokens.offsets[1:], lengths) - np.arange(len(tokens.ids))
    # Row p holds the id of each n-gram that starts at token p, or -1.
    grams = np.full((len(tokens.ids), longest), -1, np.int32)
    grams[:, 0] = tokens.ids
    spelt, first_id = [tokens.words], 0
    spaced = pc.binary_join_element_wise("", tokens.words, " ")
    for size in range(2, longest + 1):
        at = np.flatnonzero(room >= size)
        heads, tails = grams[at, size - 2] - first_id, tokens.ids.take(at + size - 1)
        keys = heads.astype(np.int64) * len(tokens.words) + tails
        order = sort_order(keys)
        starts = run_starts(keys.take(order))
        first_id += len(spelt[-1])
        ids = np.arange(first_id, first_id + len(starts), dtype=np.int32)
        grams[at.take(order), size - 1] = np.repeat(ids, np.diff(starts, append=len(at)))
        firsts = order.take(starts)
        spelt.append(glue((spelt[-1], heads.take(firsts)), (spaced, tails.take(firsts))))
    counts = np.maximum(lengths[:, None] - np.arange(longest), 0).sum(axis=1)
    return Tokens(pa.concat_arrays(spelt), grams[grams >= 0], offsets_of(counts))


def list_ngrams(words: list[str], longest: int) -> list[str]:
    """The same for one document, in another order."""
    sizes = range(2, longest + 1)
    return words + [" ".join(words[at : at + n]) for n in sizes for at in range(len(words) - n + 1)]
