"""Training on names: count the contexts of seed names, and weigh the sources of evidence.

1  a block  -> bucket of first words: how words are cased, and an excerpt for each capitalised run
   reduce   -> bucket of last words: the excerpts, less an ordinary word that opens a sentence
2  choose some excerpts of each name -> counts of the seeds' contexts, and requests for them
3  add up the counts and answer      -> the model's rows for contexts
4  judge each name by its contexts   -> counts of spellings and parts, and a sample's requests
5  add up the counts and answer      -> the model's rows for spellings and parts
6  fit the weights to the sample, and write the rows

Counts are (feature, fold, a count for each class). Replies come only from other folds than the
name's own, so every name is scored as if no list had it.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from mrjob.step import MRStep

from streamsort.columns.arrays import Ints, to_numpy, whole
from streamsort.columns.spool import Spool
from streamsort.columns.sums import add_up
from streamsort.columns.tables import concat, gather
from streamsort.formats.splits import Input
from streamsort.mapreduce import join
from streamsort.mapreduce.inbox import Inbox, tagged
from streamsort.mapreduce.job import DOCUMENTS, BlockJob
from streamsort.mapreduce.notes import Tallies
from streamsort.mapreduce.plan import Origin
from streamsort.mapreduce.protocols import Key, Pairs, Tagged
from streamsort.names import excerpts, held_out, labelling, sample
from streamsort.names.combining import by_context
from streamsort.names.evidence import Evidence, Replies, count_features, count_names
from streamsort.names.features import context_features
from streamsort.names.finding import count_cases, find_runs, most_frequent, ordinary_words
from streamsort.names.lists import UNLISTED
from streamsort.names.model import MODEL, list_words
from streamsort.names.options import add_training_options
from streamsort.names.passage import passages
from streamsort.names.training import Training
from streamsort.storage.paths import absolute

# Tags, which say what a table holds, in the order in which they arrive.
WORDS, EXCERPTS, SEEDS = "1 words", "2 excerpts", "3 seeds"
# Keys other than buckets and the addresses of blocks. The first two are followed by a bucket.
ROWS, UNSEEN, FREQUENT, SAMPLE = "rows", "unseen", "frequent", "sample"

_TABLE_BYTES = 16 << 20
_SCORES_AT_ONCE = 100_000


class TrainNames(BlockJob):
    """Learn classes of names from lists of examples and unlabelled text.

    Reads:   id, text (or id, label, text: the label is ignored), and lists with a name on each line
    Writes:  a model, whose rows are a feature and its count in each class
    Example: streamsort names train news.tsv --class person=people.txt --class place=cities.txt -o m
    """

    USAGE = "DOCS... --class NAME=FILE --class NAME=FILE... -o MODEL"
    OUTPUT = MODEL
    NEEDS_OUTPUT_DIR = True
    SORT_VALUES = True

    def configure_args(self) -> None:
        super().configure_args()
        add_training_options(self.add_option)

    def prepare(self, scratch: str) -> dict[str, Input]:
        self.training = Training.of(self.options, scratch)
        self.seeds = seeds = self.training.seeds
        self.classes = len(seeds.classes)
        inputs: dict[str, Input] = {DOCUMENTS: self.survey(scratch), SEEDS: seeds.as_input(scratch)}
        self.size = sum(source.size for source in inputs.values())
        return inputs

    def other_inputs(self) -> list[str]:
        paths = [path for _, path in self.options.lists] + [self.options.word_classes]
        return [absolute(path) for path in paths if path]

    def min_buckets(self) -> int:
        buckets = join.buckets_for(self.size * max(1, self.classes // 4))
        return buckets + (buckets > 1 and buckets % 2)  # An even number shares out better.

    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.cut_excerpts, reducer=self.find_ordinary_words),
            MRStep(reducer=self.count_contexts),
            MRStep(reducer=self.add_and_answer),
            MRStep(reducer=self.count_spellings),
            MRStep(reducer=self.add_and_answer),
            MRStep(reducer=self.fit_and_write),
        ]

    def cut_excerpts(self, origin: Origin, block: pa.Table) -> Pairs:
        if origin.role == SEEDS:
            last = excerpts.keyed_by_last_word(whole(block["name"]))
            yield from tagged(SEEDS, self.by_bucket(block.add_column(0, "last", last)))
            return
        cases = []

        def cut_and_count() -> Iterator[pa.Table]:
            for rows, passage in passages(block):
                cases.append(count_cases(passage))
                yield from excerpts.cut_out(
                    rows["text"], passage, find_runs(passage, self.training.phrases)
                )

        for found in gather(cut_and_count(), _TABLE_BYTES):
            yield from tagged(EXCERPTS, self.by_bucket(concat([found])))
        for counts in add_up(cases):
            yield from tagged(WORDS, self.by_bucket(counts))

    def find_ordinary_words(self, bucket: int, values: Iterator[Tagged]) -> Pairs:
        inbox = Inbox(values)
        words = ordinary_words(add_up(inbox.take(WORDS)))
        yield FREQUENT, Tagged(WORDS, most_frequent([words]))
        yield bucket, Tagged(WORDS, words)
        for runs in gather(inbox.take(EXCERPTS), _TABLE_BYTES):
            yield from tagged(EXCERPTS, self.by_bucket(excerpts.settle(concat([runs]), words)))
        yield from ((bucket, Tagged(SEEDS, seeds)) for seeds in inbox.take(SEEDS))

    def count_contexts(self, bucket: Key, values: Iterator[Tagged]) -> Pairs:
        if bucket == FREQUENT:
            self.tally("ordinary words", list_words(most_frequent(table for _, table in values)))
            return
        inbox, limit, numbers = Inbox(values), self.training.max_mentions, count()
        ordinary = (inbox.whole(WORDS) or ordinary_words([]))["word"]
        seen = np.zeros(len(self.seeds.names) + 1, bool)
        for chosen in excerpts.choose(inbox.take(EXCERPTS), max(limit, labelling.JUDGED_MENTIONS)):
            chosen = labelling.label_excerpts(self.seeds, chosen, ordinary, limit)
            seen[to_numpy(chosen["seed"])] = True
            self.count("mentions", to_numpy(chosen["counted"]))
            for fold, block in held_out.blocks(chosen, _SCORES_AT_ONCE // self.classes):
                yield from self.request_contexts(f"{fold} {bucket} {next(numbers)}", fold, block)
        if listed := inbox.whole(SEEDS):
            for what, counts in labelling.audit(self.seeds, listed, ordinary).items():
                self.tally(what, counts)
            unseen = labelling.unseen_seeds(self.seeds, listed, ordinary, seen)
            yield f"{UNSEEN} {bucket}", Tagged(SEEDS, unseen)

    def request_contexts(self, address: str, fold: int, block: pa.Table) -> Pairs:
        features = context_features(
            excerpts.mentions_in(block), self.training.sources, self.training.word_classes
        )
        yield from self.offer(
            count_features(features, to_numpy(block["counted"]), self.classes), fold
        )
        held = block.select(["label", "document", "rank"])
        held = held.append_column("name", block["name"].cast(pa.string()))
        evidence = Evidence.of(features)
        requests = held_out.requests_from(evidence, fold)
        yield from join.request(address, evidence.beside(held), requests, self.plan.buckets)

    def add_and_answer(self, key: Key, values: Iterator[Tagged]) -> Pairs:
        rows = Spool()

        def add_and_keep(records: Iterable[pa.Table]) -> Iterator[pa.Table]:
            for counts in add_up(records):
                rows.append(held_out.without_folds(counts))
                yield held_out.number_folds(counts)

        for address, (tag, table) in join.answer(key, values, add_and_keep):
            passing = isinstance(key, str)
            yield address, Tagged(tag, table if passing else held_out.from_other_folds(table))
        yield from ((f"{ROWS} {key}", Tagged(ROWS, counts)) for counts in rows)

    def count_spellings(self, key: str, values: Iterator[Tagged]) -> Pairs:
        if key.startswith(ROWS):
            yield from join.answer(key, values)
        elif key.startswith(UNSEEN):
            for _, listed in values:
                for fold, rows in held_out.blocks(listed, _SCORES_AT_ONCE // self.classes):
                    yield from self.vote(whole(rows["name"]), to_numpy(rows["label"]), fold)
        else:
            yield from self.judge(key, int(key.split()[0]), *join.meet(values))

    def judge(self, address: str, fold: int, held: pa.Table, answers: Iterable[pa.Table]) -> Pairs:
        replies, names = (
            Replies(held, answers, self.classes),
            whole(held["name"]).dictionary_encode(),
        )
        scores, name = replies.scores(), to_numpy(names.indices)
        labels = to_numpy(held["label"])[np.unique(name, return_index=True)[1]]
        self.count("seen", labels)
        if self.options.self_training:
            verdicts, votes, overruled = labelling.judge(name, by_context(scores), labels)
            self.count("contradicted", labels[overruled])
            labels = np.where(overruled, UNLISTED, labels)
            self.count("added", verdicts[labels == UNLISTED])
            yield from self.vote(names.dictionary, verdicts, held_out.NO_FOLD, votes)
        yield from self.vote(names.dictionary, labels, fold)

        held = held.append_column("trusted", pa.array(labels[name] != UNLISTED))
        sizes = labelling.judged_mentions(replies.totals("left"), self.training.max_mentions)
        if drawn := sample.draw(held, scores, sizes, address):
            yield from join.request(
                SAMPLE, *sample.ask(drawn, self.training.sources, fold), self.plan.buckets
            )

    def fit_and_write(self, key: str, values: Iterator[Tagged]) -> Pairs:
        if key == SAMPLE:
            weights, accuracies = sample.fit(
                *join.meet(values), self.training.sources, self.classes
            )
            self.tally("weights", {source: round(100 * w) for source, w in weights.items()})
            self.tally("held out", {what: round(1000 * a) for what, a in accuracies.items()})
        else:
            yield from ((None, counts) for _, counts in values)

    def offer(self, counts: pa.Table, fold: int) -> Pairs:
        return join.offer(held_out.in_fold(counts, fold), self.plan.buckets)

    def vote(self, names: pa.Array, labels: Ints, fold: int, votes: Ints | int = 1) -> Pairs:
        return self.offer(
            count_names(names, labels, votes, self.training.sources, self.classes), fold
        )

    def count(self, what: str, labels: Ints) -> None:
        counts = np.bincount(labels[labels != UNLISTED], minlength=self.classes)
        self.tally(what, dict(zip(self.seeds.classes, counts.tolist(), strict=True)))

    def summarise(self, tallies: Tallies) -> dict[str, Any]:
        return self.training.report(tallies)


if __name__ == "__main__":
    TrainNames.run()
