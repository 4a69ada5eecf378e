"""Naive Bayes classification. The strategies differ only in how a block gets its words' counts.

request  (word, slot): a distinct word of a block, and its number there
record   (word, label, count): a row of the model
reply    (slot, label, count): a request that has met a record

memory   each mapper holds all records
needed   each block reads through the records, and keeps those that it asked for
join     requests meet records in one step, and replies meet their block in the next
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from mrjob.step import MRStep

from streamsort.bayes.formulas import Smoothing
from streamsort.bayes.model import Model
from streamsort.bayes.scoring import Ranking, Scorer
from streamsort.bayes.strategies import STRATEGIES, choose_strategy
from streamsort.columns.arrays import Ints, coded, lists, offsets_of, to_numpy, whole
from streamsort.columns.lookup import Lookup
from streamsort.formats.splits import Input
from streamsort.mapreduce import join
from streamsort.mapreduce.job import DOCUMENTS, BlockJob
from streamsort.mapreduce.options import at_least, between
from streamsort.mapreduce.plan import Origin
from streamsort.mapreduce.protocols import Key, Pairs, Tagged
from streamsort.text.tokens import Tokens

RECORDS = "model"


class Classify(BlockJob):
    """Give each document its most probable label.

    Reads:   id, text (or id, label, text: the label is ignored)
    Writes:  id, label, probability
    Example: streamsort classify new.tsv --model model
    """

    USAGE = "DOCS... --model MODEL [-o DIR]"

    def configure_args(self) -> None:
        super().configure_args()
        add = self.add_option
        add("--model", required=True, help="a folder that train wrote")
        add("--strategy", choices=STRATEGIES, default="auto", help="(default: auto, by size)")
        add("--smoothing", choices=["additive", "dirichlet"], default="additive", help=_SMOOTHING)
        add("--alpha", type=between(1e-12, 1e12), help="(default: 0.1, or 1 with dirichlet)")
        add("--top", type=at_least(1), default=1, metavar="K", help="give the K best labels")

    def prepare(self, scratch: str) -> dict[str, Input]:
        options = self.options
        self.model = Model.open(options.model)
        smoothing = Smoothing.named(options.smoothing, options.alpha, self.model.vocabulary)
        self.scorer = Scorer(self.model, smoothing, options.top)
        documents = self.survey(scratch, set(self.model.labels.to_pylist()))
        if options.strategy == "auto":
            options.strategy = choose_strategy(self.model, documents.size)
        if options.strategy == "join":
            return {DOCUMENTS: documents, RECORDS: self.model.counts}
        return {DOCUMENTS: documents}

    def other_inputs(self) -> list[str]:
        return self.model.counts.paths

    def steps(self) -> list[MRStep]:
        if self.options.strategy == "join":
            return [
                MRStep(mapper=self.send_requests_and_records, reducer=self.answer_requests),
                MRStep(reducer=self.score_with_replies),
            ]
        if self.options.strategy == "needed":
            return [MRStep(mapper=self.score_with_needed_records)]
        return [MRStep(mapper_init=self.load_records, mapper=self.score_with_all_records)]

    def sort_values(self) -> bool:
        return bool(self.options.strategy == "join")

    def min_buckets(self) -> int:
        return join.buckets_for(self.model.counts.size) if self.sort_values() else 1

    def load_records(self) -> None:
        self.records = Lookup(map(self.model.number_labels, self.model.counts))

    def score_with_all_records(self, origin: Origin, block: pa.Table) -> Pairs:
        tokens = self.model.tokeniser(block["text"])
        return self.score(block, tokens.ids, tokens.offsets, self.records.join(_requests(tokens)))

    def score_with_needed_records(self, origin: Origin, block: pa.Table) -> Pairs:
        tokens = self.model.tokeniser(block["text"])
        requests, records = Lookup([_requests(tokens)]), self.model.counts
        replies = (r for rows in records for r in requests.join(self.model.number_labels(rows)))
        return self.score(block, tokens.ids, tokens.offsets, replies)

    def send_requests_and_records(self, origin: Origin, block: pa.Table) -> Pairs:
        if origin.role == RECORDS:
            return join.offer(self.model.number_labels(block), self.plan.buckets)
        tokens = self.model.tokeniser(block["text"])
        held = block.drop_columns("text").append_column("slots", lists(tokens.offsets, tokens.ids))
        return join.request(origin.address, held, _requests(tokens), self.plan.buckets)

    def answer_requests(self, key: Key, values: Iterator[Tagged]) -> Pairs:
        return join.answer(key, values)

    def score_with_replies(self, address: str, values: Iterator[Tagged]) -> Pairs:
        block, replies = join.meet(values)
        slots = whole(block["slots"])
        offsets = offsets_of(to_numpy(slots.value_lengths()))
        return self.score(block, to_numpy(slots.flatten()), offsets, replies)

    def score(
        self, block: pa.Table, ids: Ints, offsets: Ints, replies: Iterable[pa.Table]
    ) -> Pairs:
        for ranking in self.scorer.rank(ids, offsets, replies):
            yield from self.report(block[ranking.documents], ranking)

    def report(self, documents: pa.Table, ranking: Ranking) -> Pairs:
        rows = np.repeat(np.arange(len(documents)), ranking.labels.shape[1])
        columns = {
            "id": documents["id"].take(rows),
            "label": coded(ranking.labels.ravel(), self.model.labels),
            # Rounding hides the last bits, in which processors differ.
            "probability": ranking.probabilities.ravel().round(8),
        }
        yield None, pa.table(columns)


_SMOOTHING = (
    "additive (the default) adds alpha to each count and ignores unseen words; "
    "dirichlet adds alpha / vocabulary size and counts them"
)


def _requests(tokens: Tokens) -> pa.Table:
    slots = np.arange(len(tokens.words), dtype=np.int32)
    return pa.table({"word": coded(slots, tokens.words), "slot": slots})


if __name__ == "__main__":
    Classify.run()
