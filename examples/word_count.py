"""A block job of your own. With arguments it is a command: word_count.py DOCS -r hadoop ..."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from mrjob.step import MRStep

import streamsort
from streamsort.text.tokeniser import Tokeniser


class WordCount(streamsort.BlockJob):
    """Count each word.

    Writes:  word, count
    Example: python word_count.py reviews.tsv
    """

    def steps(self):
        return [MRStep(mapper=self.count_block, combiner=self.add_counts, reducer=self.add_counts)]

    def count_block(self, origin, block):
        tokens = Tokeniser()(block["text"])
        counts = np.bincount(tokens.ids, minlength=len(tokens.words))
        # A dictionary column is a key, and `add_counts` sums the others.
        return self.by_bucket(pa.table({"word": tokens.words.dictionary_encode(), "count": counts}))


if __name__ == "__main__":
    if sys.argv[1:]:
        WordCount.run()
    else:
        rows = streamsort.run(WordCount, Path(__file__).with_name("reviews.tsv"))
        print(sorted(rows, key=lambda row: (-int(row[1]), row[0]))[:5])
