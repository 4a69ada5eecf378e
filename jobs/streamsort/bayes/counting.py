"""The counts of one block of labelled documents."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamsort.bayes.model import COUNTS
from streamsort.columns.arrays import Ints, batches, coded, offsets_of, to_numpy, whole
from streamsort.columns.sums import count_pairs
from streamsort.text.tokens import Tokens

_TOKENS_AT_ONCE = 6 << 20


class Labelling(NamedTuple):
    """Document documents[i] has the label names[labels[i]]."""

    documents: Ints
    labels: Ints
    names: pa.StringArray

    @classmethod
    def of(cls, label_lists: pa.ChunkedArray) -> "Labelling":
        lists = whole(label_lists)
        encoded = lists.flatten().dictionary_encode()
        documents = np.repeat(np.arange(len(lists)), to_numpy(lists.value_lengths()))
        return cls(documents, to_numpy(encoded.indices), encoded.dictionary)

    def totals(self, of_documents: Ints) -> dict[str, int]:
        """For each label, the sum of a number over its documents."""
        sums = np.bincount(self.labels, of_documents[self.documents], len(self.names))
        return dict(zip(self.names.to_pylist(), sums.astype(np.int64).tolist(), strict=True))


def count_words(tokens: Tokens, labelling: Labelling) -> Iterator[pa.Table]:
    """Tables of COUNTS. A document counts once for each of its labels."""
    lengths = tokens.lengths[labelling.documents]
    for batch in batches(offsets_of(lengths), _TOKENS_AT_ONCE):
        words, labels, counts = count_pairs(
            tokens.ids_of(labelling.documents[batch]),
            np.repeat(labelling.labels[batch], lengths[batch]),
            len(labelling.names),
        )
        columns = [coded(words, tokens.words), coded(labels, labelling.names), counts]
        yield pa.Table.from_arrays(columns, schema=COUNTS)
