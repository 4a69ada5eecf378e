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

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

import numpy as np
import pyarrow as pa
from mrjob.step import MRStep

from streamsort.columns.arrays import Ints, offsets_of, to_numpy, whole
from streamsort.columns.spool import Spool
from streamsort.columns.sums import add_up
from streamsort.columns.tables import concat, gather
from streamsort.errors import StreamsortError
from streamsort.formats.rows import Rows, format_rows
from streamsort.formats.shapes import UNLABELLED
from streamsort.formats.splits import Input
from streamsort.mapreduce import join
from streamsort.mapreduce.job import DOCUMENTS, BlockJob
from streamsort.mapreduce.notes import Tallies
from streamsort.mapreduce.options import at_least
from streamsort.mapreduce.plan import Origin
from streamsort.mapreduce.protocols import Key, Pairs, Tagged
from streamsort.names import excerpts, held_out, labelling, sample
from streamsort.names.combining import by_context
from streamsort.names.evidence import Evidence, Replies, count_features
from streamsort.names.features import context_features, name_features, of_mentions
from streamsort.names.finding import count_cases, find_runs, most_frequent, ordinary_words
from streamsort.names.lists import UNLISTED, SeedLists, class_and_file, read_word_classes
from streamsort.names.model import MODEL, describe_model
from streamsort.names.passage import is_in, passages
from streamsort.names.phrases import Phrases, phrases_among
from streamsort.names.sources import USUAL_WEIGHTS, add_switches, switched_on
from streamsort.storage.store import File
from streamsort.text.tokens import Tokens

log = logging.getLogger("streamsort.names")

# Tags, which say what a table holds.
CASES, EXCERPTS, SEEDS, WORDS = "cases", "excerpts", "seeds", "words"
# Keys other than buckets and the addresses of blocks. The first two are followed by a bucket.
ROWS, UNSEEN, FREQUENT, SAMPLE = "rows", "unseen", "frequent", "sample"

_TABLE_BYTES = 8 << 20
_SCORES_AT_ONCE = 100_000


class TrainNames(BlockJob):
    """Learn classes of names from lists of examples and unlabelled text.

    Reads:   id, text (or id, label, text: the label is ignored), and lists with a name on each line
    Writes:  a model, whose rows are a feature and its count in each class
    Example: streamsort names train news.tsv --class person=people.txt --class place=cities.txt -o m
    """

    USAGE = "DOCS... --class NAME=FILE --class NAME=FILE... -o MODEL"
    SHAPE = UNLABELLED
    OUTPUT = MODEL
    NEEDS_OUTPUT_DIR = True
    SORT_VALUES = True

    def configure_args(self) -> None:
        super().configure_args()
        add = self.add_option
        how = {"action": "append", "dest": "lists", "type": class_and_file, "required": True}
        add("--class", **how, metavar="NAME=FILE", help="a list of names; a class may have several")
        add("--word-classes", metavar="FILE", help="word<TAB>class: lemmas, tags or clusters")
        add("--max-mentions", type=at_least(1), metavar="N", help=_MAX_MENTIONS)
        add_switches(add)
        add(
            "--no-self-training", action="store_false", dest="self_training", help=_NO_SELF_TRAINING
        )

    def prepare(self, scratch: str) -> dict[str, Input]:
        options = self.options
        self.seeds = seeds = SeedLists.read(options.lists, scratch)
        self.classes = len(seeds.classes)
        options.max_mentions = options.max_mentions or labelling.mention_limit(len(seeds.names))
        self.phrases = Phrases.of(phrases_among(seeds.names))
        self.sources, self.word_classes = switched_on(USUAL_WEIGHTS, options), None
        if options.word_classes and "class" in self.sources:
            self.word_classes = read_word_classes(options.word_classes, scratch)
        elif "class" in self.sources:
            self.sources.remove("class")
        with open(f"{scratch}/seeds.tsv", "wb") as file:
            listed = File(file.name, file.write(format_rows(pa.table({"name": seeds.names}))))
        documents = self.survey(scratch)
        self.size = documents.size + listed.size
        return {DOCUMENTS: documents, SEEDS: Rows([listed], pa.schema({"name": pa.string()}))}

    def min_buckets(self) -> int:
        buckets = join.buckets_for(self.size)
        return buckets + (buckets > 1 and buckets % 2)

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
            yield from self.send(SEEDS, block.add_column(0, "last", last))
            return
        cases, found = [], []
        for rows, passage in passages(block):
            cases.append(count_cases(passage))
            found.append(
                excerpts.cut_out(whole(rows["text"]), passage, find_runs(passage, self.phrases))
            )
        for counts in add_up(cases):
            yield from self.send(CASES, counts)
        yield from self.send(EXCERPTS, concat(found))

    def find_ordinary_words(self, bucket: int, values: Iterator[Tagged]) -> Pairs:
        tables = _by_tag(values)
        words = ordinary_words(add_up(tables[CASES]))
        yield FREQUENT, Tagged(WORDS, most_frequent([words]))
        yield bucket, Tagged(WORDS, words)
        yield from ((bucket, Tagged(SEEDS, seeds)) for seeds in tables[SEEDS])
        for runs in gather(tables[EXCERPTS], 4 * _TABLE_BYTES):
            yield from self.send(EXCERPTS, excerpts.settle(concat([runs]), words))

    def count_contexts(self, key: Key, values: Iterator[Tagged]) -> Pairs:
        if isinstance(key, str):
            yield from join.answer(key, values)
            return
        tables = _by_tag(values)
        ordinary = pa.chunked_array(
            [c for t in tables[WORDS] for c in t["word"].chunks], pa.string()
        )
        limit = max(self.options.max_mentions, labelling.JUDGED_MENTIONS)
        chosen = excerpts.choose(tables[EXCERPTS], limit)
        seen = pa.array([], pa.string())
        if chosen is not None:
            seen = whole(chosen["name"]).dictionary
            labels = labelling.label_excerpts(self.seeds, chosen, ordinary)
            yield from self.request_contexts(key, chosen.append_column("label", pa.array(labels)))
        for listed in gather(tables[SEEDS], _TABLE_BYTES):
            listed = concat([listed])
            labels, is_ordinary = labelling.label_listed(self.seeds, listed, ordinary)
            members = self.seeds.members_of(whole(listed["name"]))
            self.tally("listed", self.seeds.count_by_class(members))
            self.tally("ordinary", self.seeds.count_by_class(members[is_ordinary]))
            ambiguous = members[np.bitwise_count(members) > 1]
            self.tally("in two classes", self.seeds.count_by_class(ambiguous))
            unseen = (labels != UNLISTED) & ~is_in(listed["name"], seen)
            folds = held_out.folds_of(whole(listed["last"]))
            rows = pa.table({"name": listed["name"], "label": labels, "fold": folds})
            yield f"{UNSEEN} {key}", Tagged(SEEDS, rows.filter(unseen))

    def request_contexts(self, bucket: Key, chosen: pa.Table) -> Pairs:
        names, labels = to_numpy(whole(chosen["name"]).indices), to_numpy(chosen["label"])
        wanted = labels != UNLISTED
        counted = np.where(
            excerpts.among_first(chosen, self.options.max_mentions), labels, UNLISTED
        )
        chosen = chosen.append_column("counted", pa.array(counted))
        self.count("mentions", counted)
        if self.options.self_training:
            wanted |= np.bincount(names)[names] >= labelling.MIN_MENTIONS
        limit = _SCORES_AT_ONCE // self.classes
        for number, (fold, block) in enumerate(held_out.blocks(chosen.filter(wanted), limit)):
            features = context_features(
                excerpts.mentions_in(block), self.sources, self.word_classes
            )
            labels, evidence = to_numpy(block["counted"]), Evidence.of(features)
            yield from self.offer(count_features(features, labels, self.classes), fold)
            held = block.select(["name", "label", "document", "rank"])
            held = evidence.beside(held.set_column(0, "name", held["name"].cast(pa.string())))
            requests = held_out.requests_from(evidence, fold)
            yield from join.request(f"{fold} {bucket} {number}", held, requests, self.plan.buckets)

    def add_and_answer(self, key: Key, values: Iterator[Tagged]) -> Pairs:
        if isinstance(key, str):
            yield from join.answer(key, values)
            return
        rows = Spool()

        def added_up() -> Iterator[Tagged]:
            for tag, run in groupby(values, lambda value: value.tag):
                first = next(run)
                if "slot" in first.table.column_names:
                    yield from chain([first], run)
                    continue
                for counts in add_up(table for _, table in chain([first], run)):
                    rows.append(held_out.without_folds(counts))
                    yield Tagged(tag, held_out.number_folds(counts))

        for address, (tag, replies) in join.answer(key, added_up()):
            yield address, Tagged(tag, held_out.from_other_folds(replies))
        yield from ((f"{ROWS} {key}", Tagged(ROWS, counts)) for counts in rows)

    def count_spellings(self, key: str, values: Iterator[Tagged]) -> Pairs:
        if key.startswith((ROWS, FREQUENT)):
            yield from join.answer(key, values)
        elif key.startswith(UNSEEN):
            for _, listed in values:
                for fold in range(held_out.FOLDS):
                    rows = listed.filter(to_numpy(listed["fold"]) == fold)
                    yield from self.vote(whole(rows["name"]), to_numpy(rows["label"]), fold)
        else:
            yield from self.judge(key, *join.meet(values))

    def judge(self, address: str, held: pa.Table, answers: Iterable[pa.Table]) -> Pairs:
        fold, replies = int(address.split()[0]), Replies(held, answers, self.classes)
        scores, names = replies.scores(), whole(held["name"]).dictionary_encode()
        name = to_numpy(names.indices)
        sizes = np.bincount(name)
        labels = to_numpy(held["label"])[np.unique(name, return_index=True)[1]]
        self.count("seen", labels)
        if self.options.self_training:
            verdicts, votes = labelling.verdicts(name, by_context(scores))
            contradicted = (votes > 0) & (verdicts != labels)
            contradicted &= sizes >= labelling.OVERRULING_MENTIONS
            self.count("contradicted", labels[contradicted])
            self.count("added", verdicts[contradicted | (labels == UNLISTED)])
            yield from self.vote(names.dictionary, verdicts, held_out.NO_FOLD, votes)
            labels = np.where(contradicted, UNLISTED, labels)
        yield from self.vote(names.dictionary, labels, fold)

        held = held.append_column("trusted", pa.array(labels[name] != UNLISTED))
        # Totals are of counted mentions, and up to so many times more are judged.
        more = max(1, labelling.JUDGED_MENTIONS / self.options.max_mentions)
        kept = sample.draw(held, scores, replies.totals("left") * more**0.5, address)
        if len(kept):
            names = whole(kept["name"]).dictionary_encode()
            features = name_features(names.dictionary, self.sources)
            evidence = Evidence.of(of_mentions(features, to_numpy(names.indices)))
            requests = held_out.requests_from(evidence, fold)
            requests = requests.append_column("block", pa.repeat(kept["block"][0], len(requests)))
            yield from join.request(SAMPLE, evidence.beside(kept), requests, self.plan.buckets)

    def fit_and_write(self, key: str, values: Iterator[Tagged]) -> Pairs:
        if key == FREQUENT:
            words = most_frequent(table for _, table in values).to_pydict()
            self.tally("ordinariness", dict(zip(words["word"], words["level"], strict=True)))
        elif key == SAMPLE:
            weights, accuracies = sample.fit(*join.meet(values), self.sources, self.classes)
            self.tally("weights", {source: round(100 * w) for source, w in weights.items()})
            self.tally("held out", {what: round(1000 * a) for what, a in accuracies.items()})
        else:
            yield from ((None, counts) for _, counts in values)

    def send(self, tag: str, table: pa.Table) -> Pairs:
        return ((bucket, Tagged(tag, rows)) for bucket, rows in self.by_bucket(table))

    def offer(self, counts: pa.Table, fold: int) -> Pairs:
        return join.offer(held_out.in_fold(counts, fold), self.plan.buckets)

    def vote(self, names: pa.Array, labels: Ints, fold: int, votes: Ints | int = 1) -> Pairs:
        """A name counts once for its spelling and parts, and `votes` times for itself."""
        wanted = np.flatnonzero(labels != UNLISTED)
        features = name_features(names.take(wanted), self.sources)
        if whole_names := features.get("known"):
            times = np.broadcast_to(votes, len(labels))[wanted]
            features["known"] = Tokens(
                whole_names.words, whole_names.ids.repeat(times), offsets_of(times)
            )
        return self.offer(count_features(features, labels[wanted], self.classes), fold)

    def count(self, what: str, labels: Ints) -> None:
        counts = np.bincount(labels[labels != UNLISTED], minlength=self.classes)
        self.tally(what, dict(zip(self.seeds.classes, counts.tolist(), strict=True)))

    def summarise(self, tallies: Tallies) -> dict[str, Any]:
        phrases = phrases_among(self.seeds.names)
        facts = describe_model(self.seeds.classes, phrases, self.word_classes, tallies)
        facts["weights"] = {s: facts["weights"].get(s, USUAL_WEIGHTS[s]) for s in self.sources}
        for name, counts in facts["classes"].items():
            summary = _SUMMARY.format(name, *counts.values())
            if not counts["seen"]:
                raise StreamsortError(f"{summary} Names must match in case and spelling.")
            log.info(summary)
        return facts


_MAX_MENTIONS = "count at most N mentions of each name, chosen at random (default: 10 to 1,000, fewer for longer lists)"
_NO_SELF_TRAINING = (
    "learn spellings and parts from the lists alone, not also from names in clear contexts"
)
_SUMMARY = (
    "{}: {:,} listed; left out {:,} in two classes, {:,} ordinary words and {:,} that the text "
    "contradicts; found {:,} names and counted {:,} mentions."
)


def _by_tag(values: Iterable[Tagged]) -> dict[str, Spool]:
    tables: dict[str, Spool] = defaultdict(Spool)
    for tag, table in values:
        tables[tag].append(table)
    return tables


if __name__ == "__main__":
    TrainNames.run()
