"""Naive Bayes training: count how often each word occurs with each label.

mapper    a block of (labels, text) -> bucket of words: (word, label, count)
combiner  adds the tables of a bucket, so the mapper keeps nothing from block to block
reducer   adds them again and writes the rows
"""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from mrjob.step import MRStep

from streamsort.bayes.counting import Labelling, count_words
from streamsort.bayes.model import MODEL, check_label_count, describe_model
from streamsort.columns.arrays import run_starts, to_numpy, whole
from streamsort.columns.sums import add_up
from streamsort.formats.shapes import TRAINING
from streamsort.formats.splits import Input
from streamsort.mapreduce.job import BlockJob
from streamsort.mapreduce.notes import Tallies
from streamsort.mapreduce.plan import Origin
from streamsort.mapreduce.protocols import Pairs
from streamsort.text.options import add_tokeniser_options, tokeniser_from

log = logging.getLogger("streamsort.bayes")


class Train(BlockJob):
    """Train a Naive Bayes model on labelled documents.

    Reads:   id, label, text (labels may be several, separated by commas)
    Writes:  a model, whose rows are word, label, count
    Example: streamsort train reviews.tsv -o model
    """

    USAGE = "DOCS... -o MODEL"
    SHAPE = TRAINING
    OUTPUT = MODEL
    NEEDS_OUTPUT_DIR = True

    def configure_args(self) -> None:
        super().configure_args()
        add_tokeniser_options(self.add_option)

    def prepare(self, scratch: str) -> dict[str, Input]:
        self.tokeniser = tokeniser_from(self.options)
        return super().prepare(scratch)

    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.count_block, combiner=self.add_counts, reducer=self.write_counts)
        ]

    def count_block(self, origin: Origin, block: pa.Table) -> Pairs:
        tokens, labelling = self.tokeniser(block["text"]), Labelling.of(block["labels"])
        self.tally("tokens", labelling.totals(tokens.lengths))
        check_label_count(len(self.tally("documents", labelling.totals(np.ones(len(block), int)))))
        for counts in count_words(tokens, labelling):
            yield from self.by_bucket(counts)

    def write_counts(self, bucket: int, tables: Iterator[pa.Table]) -> Pairs:
        for counts in add_up(tables):
            words = run_starts(to_numpy(whole(counts["word"]).indices))
            self.tally("size", {"words": len(words), "rows": len(counts)})
            yield None, counts

    def summarise(self, tallies: Tallies) -> dict[str, Any]:
        facts = describe_model(self.tokeniser, tallies)
        sizes = tallies["rows"].total(), len(facts["labels"]), facts["vocabulary"]
        log.info("Trained on {:,} documents: {:,} labels, {:,} distinct words.".format(*sizes))
        return facts


if __name__ == "__main__":
    Train.run()
