"""The last step of every job that makes a model."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamsort.bayes.features import Features
from streamsort.bayes.model import MODEL, describe_model
from streamsort.columns.arrays import run_starts, to_numpy, whole
from streamsort.columns.sums import add_up, sum_by
from streamsort.formats.readers.labels import lookalikes
from streamsort.mapreduce.job import BlockJob
from streamsort.mapreduce.notes import Tallies
from streamsort.mapreduce.protocols import Pairs

log = logging.getLogger(__name__)


class ModelJob(BlockJob):
    """A subclass sets `features`, and tallies the `documents` of each label."""

    OUTPUT = MODEL
    NEEDS_OUTPUT_DIR = True

    features: Features

    def write_counts(self, bucket: int, tables: Iterator[pa.Table]) -> Pairs:
        for counts in add_up(tables, whole_groups=True):
            counts = drop_rare(counts, self.features.min_count)
            words, labels = whole(counts["word"]), whole(counts["label"])
            tokens = sum_by(
                to_numpy(labels.indices), to_numpy(counts["count"]), len(labels.dictionary)
            )
            self.tally(
                "tokens", dict(zip(labels.dictionary.to_pylist(), tokens.tolist(), strict=True))
            )
            self.tally(
                "size", {"words": len(run_starts(to_numpy(words.indices))), "rows": len(counts)}
            )
            yield None, counts

    def summarise(self, tallies: Tallies) -> dict[str, Any]:
        facts = describe_model(self.features, tallies)
        for group in lookalikes(facts["labels"])[:10]:
            alike = " and ".join(map(repr, group))
            log.warning("The labels %s are spelt differently, so they count as different.", alike)
        log.info(
            f"The model has {len(facts['labels']):,} labels and {facts['vocabulary']:,} words."
        )
        return facts


def drop_rare(counts: pa.Table, min_count: int) -> pa.Table:
    """The last column is what `min_count` applies to: documents if weighted, else counts."""
    if min_count == 1:
        return counts
    words = whole(counts["word"])
    codes = to_numpy(words.indices)
    totals = sum_by(codes, to_numpy(counts.columns[-1]), len(words.dictionary))
    return counts.filter(np.take(totals >= min_count, codes))
