"""Tagging names: score each mention, then re-estimate each name's prior from all its mentions.

find     a block -> its mentions; or, with --mentions, documents meet theirs in a bucket of ids
score    features are requests to the model: in memory if it is small, or else through a join
         -> bucket of names: (name, id, start, end, a score for each class)
settle   EM over the mentions of each name, which wait on disk -> the output's rows
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain

import pyarrow as pa
from mrjob.step import MRStep

from streamsort.bayes.formulas import SCALE, best_labels
from streamsort.columns.arrays import Ints, coded, to_numpy
from streamsort.columns.lookup import Lookup
from streamsort.columns.tables import concat, gather, pieces
from streamsort.contexts.keys import keyed_by
from streamsort.errors import StreamsortError
from streamsort.formats.options import default_options
from streamsort.formats.splits import Input
from streamsort.formats.survey import survey
from streamsort.mapreduce import join
from streamsort.mapreduce.inbox import Inbox, tagged
from streamsort.mapreduce.job import DOCUMENTS, BlockJob
from streamsort.mapreduce.plan import Origin
from streamsort.mapreduce.protocols import Key, Pairs, Tagged
from streamsort.names import explaining, given
from streamsort.names.combining import combine, discourse_scores
from streamsort.names.evidence import Evidence, Replies, class_columns, grid_in
from streamsort.names.features import context_features, features_of_mentions
from streamsort.names.mentions import Mentions
from streamsort.names.model import NameModel
from streamsort.names.passage import passages
from streamsort.names.priors import converge, log_priors, number_names
from streamsort.names.sources import DISCOURSE, add_switches, switched_on

RECORDS, MENTIONS = "model", "mentions"
PLACES, TEXTS = "1 places", "2 texts"  # Tags, in the order in which they arrive.

_MEMORY_BYTES = 40 << 20  # Of a model's rows, which take three times that once loaded.
_TABLE_BYTES = 8 << 20
_SCORES_AT_ONCE = 200_000


class TagNames(BlockJob):
    """Find the names in documents, and give each mention its most probable class.

    Reads:   id, text (or id, label, text: the label is ignored)
    Writes:  id, start, end, name, class, probability (in characters from 0, end exclusive)
    Example: streamsort names tag news.tsv --model model
    """

    USAGE = "DOCS... --model MODEL [--mentions FILE] [-o DIR]"
    SORT_VALUES = True

    def configure_args(self) -> None:
        super().configure_args()
        add = self.add_option
        add("--model", required=True, help="a folder that names train wrote")
        add(
            "--mentions", metavar="FILE", help="id, start, end of the mentions (default: find them)"
        )
        add("--priors", action="store_true", help=_PRIORS)
        add("--explain", action="store_true", help="add a column with the evidence, as log odds")
        add("--strategy", choices=["auto", "memory", "join"], default="auto", help=_STRATEGY)
        add_switches(add)
        add("--no-em", action="store_false", dest="em", help="keep every name's priors equal")

    def prepare(self, scratch: str) -> dict[str, Input]:
        options = self.options
        if options.priors and options.explain:
            raise StreamsortError("--explain is about mentions and --priors about names: give one")
        self.model = model = NameModel.open(options.model)
        self.weights = {s: model.weights[s] for s in switched_on(model.weights, options)}
        self.classes = len(model.classes)
        if options.strategy == "auto":
            loaded = model.counts.size * max(1, self.classes / 4)
            options.strategy = "memory" if loaded <= _MEMORY_BYTES else "join"
        inputs = {DOCUMENTS: self.survey(scratch)}
        if options.mentions:
            how = default_options(given.MENTIONS, max_bad=options.max_bad)
            inputs[MENTIONS] = survey([options.mentions], given.MENTIONS, how, scratch)
        if options.strategy == "join":
            inputs[RECORDS] = model.counts
        self.sizes = {role: source.size for role, source in inputs.items()}
        return inputs

    def other_inputs(self) -> list[str]:
        return self.model.counts.paths

    def min_buckets(self) -> int:
        """A reducer holds its bucket's records, its given mentions, or its distinct names."""
        sizes = self.sizes | {DOCUMENTS: self.sizes[DOCUMENTS] // 8}
        return join.buckets_for(max(sizes.values()) * max(1, self.classes // 4))

    def steps(self) -> list[MRStep]:
        reducers: list[Callable[..., Pairs]] = (
            [self.match_mentions] if self.options.mentions else []
        )
        if self.options.strategy == "join":
            reducers += [self.answer_requests, self.score_with_replies]
        first, *others = *reducers, self.settle_priors
        mapper = self.send_by_id if self.options.mentions else self.find_mentions
        return [MRStep(mapper=mapper, reducer=first), *(MRStep(reducer=r) for r in others)]

    def find_mentions(self, origin: Origin, block: pa.Table) -> Pairs:
        if origin.role == RECORDS:
            return self.offer(block)
        found = ((rows, Mentions(text, *self.model.finder(text))) for rows, text in passages(block))
        return self.look_up(origin.address, found)

    def send_by_id(self, origin: Origin, block: pa.Table) -> Pairs:
        if origin.role == RECORDS:  # They are wanted a step later.
            yield f"{RECORDS} {origin.address}", block
            return
        tag = PLACES if origin.role == MENTIONS else TEXTS
        yield from tagged(tag, self.by_bucket(keyed_by("id", block)))

    def match_mentions(self, key: Key, values: Iterator[Tagged]) -> Pairs:
        if isinstance(key, str):
            return chain.from_iterable(map(self.offer, values))
        inbox = Inbox(values)
        places, blocks = inbox.whole(PLACES), gather(inbox.take(TEXTS), _TABLE_BYTES)
        return self.look_up(str(key), given.match(places, blocks))

    def look_up(self, address: str, found: Iterable[tuple[pa.Table, Mentions]]) -> Pairs:
        if self.options.strategy == "memory":
            scored = (self.score(h, self.records.join(r)) for h, r in self.describe(found))
            for table in gather(scored, _TABLE_BYTES):
                yield from self.by_bucket(concat([table]))
            return
        for number, (held, requests) in enumerate(self.describe(found)):
            yield from join.request(f"{address}.{number:07}", held, requests, self.plan.buckets)

    def offer(self, records: pa.Table) -> Pairs:
        return join.offer(keyed_by("feature", records), self.plan.buckets)

    @cached_property
    def records(self) -> Lookup:
        return Lookup([keyed_by("feature", pa.concat_tables(self.model.counts))])

    def describe(
        self, found: Iterable[tuple[pa.Table, Mentions]]
    ) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Runs of mentions with the slots of their features, and the requests for those."""
        for documents, all_mentions in found:
            for mentions in all_mentions.divide(_SCORES_AT_ONCE // self.classes):
                names, before = mentions.names, mentions.passage.text_starts[mentions.texts]
                features = context_features(mentions, self.weights, self.model.word_classes)
                evidence = Evidence.of(features | features_of_mentions(names, self.weights))
                columns = {
                    "name": names,
                    "id": documents["id"].take(mentions.texts),
                    "start": mentions.starts - before,
                    "end": mentions.ends - before,
                    "document": mentions.texts,
                }
                if self.options.explain:
                    columns["features"] = explaining.spell_out(evidence)
                yield evidence.beside(pa.table(columns)), evidence.requests()

    def answer_requests(self, key: Key, values: Iterator[Tagged]) -> Pairs:
        return join.answer(key, values)

    def score_with_replies(self, address: str, values: Iterator[Tagged]) -> Pairs:
        held, replies = join.meet(values)
        return self.by_bucket(self.score(concat([held]), replies))

    def score(self, held: pa.Table, answers: Iterable[pa.Table]) -> pa.Table:
        replies = Replies(held, answers, self.classes)
        scores = replies.scores()
        discourse = (
            discourse_scores(held, scores) if DISCOURSE.keys() <= self.weights.keys() else {}
        )
        columns = {name: held[name] for name in ("name", "id", "start", "end")}
        if self.options.explain:
            columns["features"] = held["features"]
            columns["amounts"] = explaining.amounts(replies, discourse, self.weights)
        return pa.table(columns | class_columns(combine(scores | discourse, self.weights)))

    def settle_priors(self, bucket: int, tables: Iterator[pa.Table]) -> Pairs:
        names, mentions = number_names(gather(tables, 4 * _TABLE_BYTES))
        counts = converge(mentions, len(names), self.classes, self.options.em)
        if self.options.priors:
            yield None, self.shares(names, counts)
            return
        # A lone mention would only confirm itself.
        priors = log_priors(counts * (counts.sum(axis=1, keepdims=True) > 1) * self.options.em)
        for table in mentions:
            yield from (
                (None, self.rows(part, names, priors)) for part in pieces(table, _TABLE_BYTES)
            )

    def shares(self, names: pa.Array, counts: Ints) -> pa.Table:
        sizes = counts.sum(axis=1)
        columns = {"name": names, "mentions": sizes}
        for label, name in enumerate(self.model.classes):
            columns[f"class {label}"] = pa.repeat(name, len(names))
            columns[f"share {label}"] = (counts[:, label] / sizes).round(6)
        return pa.table(columns)

    def rows(self, mentions: pa.Table, names: pa.Array, priors: Ints) -> pa.Table:
        numbers = to_numpy(mentions["number"])
        priors, top = priors.take(numbers, axis=0), 1 + self.options.explain
        ranks, chances = best_labels((grid_in(mentions, self.classes) + priors) / SCALE, top)
        columns = {name: mentions[name] for name in ("id", "start", "end")} | {
            "name": names.take(numbers),
            "class": coded(ranks[:, 0], pa.array(self.model.classes)),
            "probability": chances[:, 0].round(6),
        }
        if self.options.explain:
            discourse = [source for source in DISCOURSE if source in self.weights]
            columns["why"] = explaining.explain(
                mentions, priors, ranks, discourse, self.model.classes
            )
        return pa.table(columns)


_PRIORS = "write a row for each name instead: name, mentions, then each class and its share"
_STRATEGY = "hold the model in memory, or join it with the mentions (default: auto, by size)"

if __name__ == "__main__":
    TagNames.run()
