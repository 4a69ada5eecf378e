"""The first three steps of `similar`, which weigh the counts. With --weights they are all of it.

1 map     rows (word, context, count) -> bucket: its words' and contexts' shares of totals, its rows
  reduce  adds up the totals          -> ALL: the largest of each;  bucket: its common words
2 reduce  ALL picks the contexts      -> every bucket: those contexts, the commonest words, sums
3 reduce  a bucket                    -> the positive PMI of its words with those contexts

A bucket's own tables pass through the step in which ALL works. Tags give the order of arrival.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from mrjob.step import MRStep
from scipy import sparse

from streamsort.columns.arrays import coded, to_numpy, whole
from streamsort.columns.sums import add_up
from streamsort.contexts import pmi
from streamsort.contexts.count import WINDOW
from streamsort.contexts.rows import COUNT_ROWS, SIMILAR, expect_own_rows
from streamsort.contexts.totals import largest, margin, spelt
from streamsort.contexts.vectors import MAX_CONTEXTS
from streamsort.errors import StreamsortError
from streamsort.formats.splits import Input
from streamsort.mapreduce.inbox import ALL, Inbox, tagged
from streamsort.mapreduce.job import BlockJob
from streamsort.mapreduce.options import at_least
from streamsort.mapreduce.plan import Origin
from streamsort.mapreduce.protocols import Key, Pairs, Tagged

CONTEXTS, COMMONEST, SUMS, WORDS, ROWS = "0contexts", "1commonest", "2sums", "3words", "4rows"

_COMMONEST_WORDS = 4096
_BUCKET_BYTES = 32 << 20


class Weighed(NamedTuple):
    """One bucket's words, and what every bucket knows."""

    words: pa.Array
    weights: sparse.csr_array
    contexts: pa.Array
    commonest: pa.Array
    vocabulary: int  # How many words are common enough to keep, in all buckets.


class Weigh(BlockJob):
    """Weigh each word's contexts by positive PMI.

    Reads:   word, context, count
    Writes:  word, context, weight
    Example: streamsort similar contexts --weights
    """

    USAGE = "CONTEXTS... [-o DIR]"
    SHAPE = COUNT_ROWS.shape
    OUTPUT = SIMILAR
    SORT_VALUES = True

    def configure_args(self) -> None:
        super().configure_args()
        expect_own_rows(self.arg_parser)
        add = self.add_option
        add("--min-count", type=at_least(1), default=5, metavar="N", help=_MIN_COUNT)
        add("--window", type=at_least(1), metavar="N", help=_WINDOW)
        add("--contexts", type=at_least(1), default=16384, metavar="N", help=_CONTEXTS)

    def prepare(self, scratch: str) -> dict[str, Input]:
        options = self.options
        if options.contexts > MAX_CONTEXTS:
            raise StreamsortError(f"--contexts may be {MAX_CONTEXTS} at most")
        counts, folders = COUNT_ROWS.open(options, scratch)
        self.size, self.made_by = counts.size, _settings(folders, options.window)
        return {"counts": counts}

    def min_buckets(self) -> int:
        return self.size // _BUCKET_BYTES + 1

    def steps(self) -> list[MRStep]:
        return [*self.totalling_steps(), MRStep(reducer=self.write_weights)]

    def totalling_steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.send_rows_and_totals, reducer=self.add_totals),
            MRStep(reducer=self.choose_contexts),
        ]

    def send_rows_and_totals(self, origin: Origin, block: pa.Table) -> Pairs:
        counts = COUNT_ROWS.keyed(block)
        tables = {CONTEXTS: margin(counts, "context"), WORDS: margin(counts, "word"), ROWS: counts}
        for tag, table in tables.items():
            yield from tagged(tag, self.by_bucket(table))

    def add_totals(self, bucket: int, values: Iterator[Tagged]) -> Pairs:
        inbox = Inbox(values)
        for contexts in add_up(inbox.take(CONTEXTS)):
            yield ALL, Tagged(CONTEXTS, largest([contexts], self.options.contexts))
            yield ALL, _sums(pmi.mass(to_numpy(contexts["total"])), 0)
        # One occurrence has two windows of contexts at most, so more than this shows enough.
        too_few = (self.options.min_count - 1) * 2 * self.made_by["window"]
        for words in add_up(inbox.take(WORDS)):
            common = spelt(words.filter(to_numpy(words["total"]) > too_few))
            self.tally("words", {"all": len(words), "common": len(common)})
            yield ALL, Tagged(COMMONEST, largest([common], _COMMONEST_WORDS))
            yield ALL, _sums(0, len(common))
            yield bucket, Tagged(WORDS, common)
        yield from ((bucket, Tagged(ROWS, rows)) for rows in inbox.take(ROWS))

    def choose_contexts(self, key: Key, values: Iterator[Tagged]) -> Pairs:
        if key != ALL:
            yield from ((key, value) for value in values)
            return
        inbox = Inbox(values)
        contexts = largest(inbox.take(CONTEXTS), self.options.contexts)
        commonest = largest(inbox.take(COMMONEST), _COMMONEST_WORDS)
        total_mass, vocabulary = _added(inbox.needed(SUMS))
        if not vocabulary:
            raise StreamsortError(
                f"no word has the contexts of {self.options.min_count} occurrences: "
                "lower --min-count"
            )
        for bucket in range(self.plan.buckets):
            yield bucket, Tagged(CONTEXTS, contexts)
            yield bucket, Tagged(COMMONEST, commonest)
            yield bucket, _sums(total_mass, vocabulary)

    def weigh(self, values: Iterator[Tagged]) -> Weighed:
        inbox = Inbox(values)
        contexts, commonest, sums = (inbox.needed(tag) for tag in (CONTEXTS, COMMONEST, SUMS))
        words = pa.concat_tables([commonest[:0], *inbox.take(WORDS)])
        names, context_names = whole(words["name"]), whole(contexts["name"])
        total_mass, vocabulary = _added(sums)
        counts = pmi.count_matrix(inbox.take(ROWS), names, context_names)
        totals = to_numpy(words["total"]), to_numpy(contexts["total"])
        weights = pmi.ppmi(counts, *totals, total_mass)
        return Weighed(names, weights, context_names, whole(commonest["name"]), vocabulary)

    def write_weights(self, bucket: int, values: Iterator[Tagged]) -> Pairs:
        words, weights, contexts, _, _ = self.weigh(values)
        columns = {
            "word": coded(np.repeat(np.arange(len(words)), np.diff(weights.indptr)), words),
            "context": coded(weights.indices, contexts),
            "weight": weights.data.round(6),
        }
        yield None, pa.table(columns)


def _sums(total_mass: int, words: int) -> Tagged:
    return Tagged(SUMS, pa.table({"mass": [total_mass], "words": [words]}))


def _added(sums: pa.Table) -> list[int]:
    return [sum(column.to_pylist()) for column in sums.columns]


def _settings(folders: list[dict[str, Any]], window: int | None) -> dict[str, Any]:
    """How the counts were made, as far as that is known."""
    found = [{k: v for k, v in facts.items() if k in _SETTINGS} for facts in folders]
    if any(settings != found[0] for settings in found):
        raise StreamsortError("the folders differ in window, --positional or --token-pattern")
    settings = {"window": window or WINDOW} | (found[0] if found else {})
    if window not in (None, settings["window"]):
        raise StreamsortError(f"the counts were made with --window {settings['window']}")
    return settings


_SETTINGS = "tokeniser", "window", "positional"
_MIN_COUNT = "drop words with fewer contexts than N occurrences have (default: 5)"
_WINDOW = f"that a plain file was counted with, for --min-count (default: {WINDOW})"
_CONTEXTS = "describe words by the N commonest contexts (default: 16384)"

if __name__ == "__main__":
    Weigh.run()
