"""Similar words: the cosine of PPMI rows, reduced by SVD. Steps 1 and 2 are in `weigh`.

profile  (word, contexts, weights, length): a word's positive weights
vector   (word, vector): a profile times the basis

3 reduce  a bucket is weighed   -> bucket: profiles;  ALL: those of a sample of bounded size
4 reduce  ALL fits the sample   -> every bucket: the basis, and the centres of the cells
5 reduce  a bucket is projected -> cell: vectors, and whether each is at home there
6 reduce  a cell                -> (word, other, similarity) for the words at home in it

With --pairs, step 5 sends the vectors of the pairs' words to ALL, and step 6 scores the pairs.
"""

import logging
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from mrjob.step import MRStep

from streamsort.columns.arrays import to_numpy, whole
from streamsort.columns.spool import Spool
from streamsort.columns.strings import hashes
from streamsort.columns.tables import gather
from streamsort.contexts import cells, vectors
from streamsort.contexts.nearest import neighbours
from streamsort.contexts.pairs import WordPairs, spearman
from streamsort.contexts.vectors import as_column, as_matrix, in_runs, project
from streamsort.contexts.weigh import Weigh
from streamsort.errors import StreamsortError
from streamsort.formats.splits import Input
from streamsort.mapreduce.inbox import ALL, Inbox
from streamsort.mapreduce.notes import Tallies
from streamsort.mapreduce.options import at_least
from streamsort.mapreduce.protocols import Key, Pairs, Tagged
from streamsort.storage.paths import absolute

log = logging.getLogger("streamsort.contexts")

BASIS, CENTRES, PROFILES = "0basis", "1centres", "2profiles"

_RANDOM_WORDS = 8192
_WORDS_AT_ONCE = 8192
_SAMPLE_BYTES = 8 << 20
_MILLION = 1_000_000


class Similar(Weigh):
    """Give each word the words that are used most like it.

    Reads:   word, context, count: the folder that contexts wrote, or a file of its rows
    Writes:  word, other word, similarity (a cosine), each word's best first
    Example: streamsort similar contexts --top 20 -o similar
    """

    def configure_args(self) -> None:
        super().configure_args()
        add, count = self.add_option, {"type": at_least(1), "metavar": "N"}
        add("--top", default=10, help="neighbours for each word (default: 10)", **count)
        add("--dimensions", default=256, help="of a word's vector (default: 256)", **count)
        add("--cells", help="1 compares all pairs (default: the square root of the words)", **count)
        add("--probes", default=20, help="more cells to a word miss less (default: 20)", **count)
        instead = self.arg_parser.add_mutually_exclusive_group().add_argument
        instead("--pairs", metavar="FILE", help="score these instead: word, word[, gold score]")
        instead("--weights", action="store_true", help="write word, context, positive PMI instead")

    def prepare(self, scratch: str) -> dict[str, Input]:
        options = self.options
        for name, most in {"top": 1000, "dimensions": 1024, "cells": cells.MAX_CELLS}.items():
            if (getattr(options, name) or 0) > most:
                raise StreamsortError(f"--{name} may be {most} at most")
        inputs = super().prepare(scratch)
        self.pairs = None if options.pairs is None else WordPairs.read(options.pairs, scratch)
        return inputs

    def other_inputs(self) -> list[str]:
        return [] if self.options.pairs is None else [absolute(self.options.pairs)]

    def steps(self) -> list[MRStep]:
        if self.options.weights:
            return super().steps()
        if self.options.pairs is None:
            last = [MRStep(reducer=self.send_to_cells), MRStep(reducer=self.find_neighbours)]
        else:
            last = [MRStep(reducer=self.send_wanted_vectors), MRStep(reducer=self.score_pairs)]
        fitting = [MRStep(reducer=self.make_profiles), MRStep(reducer=self.fit_sample)]
        return [*self.totalling_steps(), *fitting, *last]

    def make_profiles(self, bucket: int, values: Iterator[Tagged]) -> Pairs:
        weighed = self.weigh(values)
        profiles = vectors.profiles(weighed.words, weighed.weights)
        yield bucket, Tagged(PROFILES, profiles)
        # Common words have the surest weights, and random ones stand for all the others.
        ranks = hashes(whole(profiles["word"]), salt=1)
        random = ranks / 2.0**64 * weighed.vocabulary <= _RANDOM_WORDS
        common = to_numpy(pc.is_in(profiles["word"], weighed.commonest))
        sample = profiles.append_column("rank", [ranks]).append_column("random", [random])
        sizes = {"contexts": [len(weighed.contexts)], "words": [weighed.vocabulary]}
        yield ALL, Tagged(BASIS, pa.table(sizes))
        yield ALL, Tagged(PROFILES, sample.filter(random | common))

    def fit_sample(self, key: Key, values: Iterator[Tagged]) -> Pairs:
        if key != ALL:
            yield from ((key, value) for value in values)
            return
        inbox, options = Inbox(values), self.options
        contexts, words = (column[0].as_py() for column in inbox.needed(BASIS).columns)
        sample = Spool(t.combine_chunks() for t in gather(inbox.take(PROFILES), _SAMPLE_BYTES))
        if not any(sample):
            return
        basis = vectors.fit_basis(sample, contexts, options.dimensions)
        shared = {BASIS: basis.astype(np.int16)}
        if self.pairs is None:
            count = options.cells or cells.cell_count(words)
            shared[CENTRES] = cells.find_centres(_random_vectors(sample, basis), count)
        for tag, matrix in shared.items():
            value = Tagged(tag, pa.table({"row": as_column(matrix)}))
            yield from ((bucket, value) for bucket in range(self.plan.buckets))

    def send_to_cells(self, bucket: int, values: Iterator[Tagged]) -> Pairs:
        inbox = Inbox(values)
        basis, centres = inbox.whole(BASIS), inbox.whole(CENTRES)
        for table in self._vectors(basis, inbox):
            assert centres is not None
            points = as_matrix(table["vector"]), as_matrix(centres["row"])
            for cell, rows, ranks in cells.assign(*points, self.options.probes):
                yield cell, table.take(rows).append_column("home", [ranks == 0])

    def find_neighbours(self, cell: int, tables: Iterator[pa.Table]) -> Pairs:
        return ((None, table) for table in neighbours(tables, self.options.top))

    def send_wanted_vectors(self, bucket: int, values: Iterator[Tagged]) -> Pairs:
        inbox = Inbox(values)
        return ((ALL, table) for table in self._vectors(inbox.whole(BASIS), inbox))

    def score_pairs(self, key: str, tables: Iterator[pa.Table]) -> Pairs:
        assert self.pairs is not None
        covered, rows = self.pairs.score(pa.concat_tables(tables))
        self.tally("pairs", {"covered": len(covered)})
        if self.pairs.gold is not None:
            rho = spearman(to_numpy(rows["similarity"]), self.pairs.gold[covered])
            self.tally("pairs", {} if rho is None else {"spearman": round(rho * _MILLION)})
        yield None, rows

    def _vectors(self, basis: pa.Table | None, inbox: Inbox) -> Iterator[pa.Table]:
        if basis is None:  # No word has a positive weight.
            return
        matrix = as_matrix(basis["row"])
        for gathered in gather(inbox.take(PROFILES), _SAMPLE_BYTES):
            wanted = gathered if self.pairs is None else self.pairs.wanted(gathered)
            for profiles in in_runs(wanted, _WORDS_AT_ONCE):
                if len(table := project(profiles, matrix)):
                    self.tally("words", {"placed": len(table)})
                    yield table

    def summarise(self, tallies: Tallies) -> dict[str, Any]:
        options, words = self.options, tallies["words"]
        facts = self.made_by | {"min_count": options.min_count, "words": words["common"]}
        if options.weights:
            return facts | {"made_with": "--weights"}
        if self.pairs is None:
            sizes = words["placed"], words["all"], words["all"] - words["common"]
            log.info("Compared {:,} of {:,} words; {:,} are below --min-count.".format(*sizes))
            return facts | {"top": options.top}
        total, covered = len(self.pairs), tallies["pairs"]["covered"]
        facts |= {"pairs": total, "covered": covered}
        report = f"Coverage: {covered:,} of {total:,} pairs ({covered / total:.1%})."
        if self.pairs.gold is not None:
            rho = tallies["pairs"].get("spearman")
            facts["spearman"] = None if rho is None else rho / _MILLION
            shown = "undefined" if rho is None else f"{rho / _MILLION:.3f}"
            report = f"Spearman's correlation: {shown}. {report}"
        print(report, file=sys.stderr)  # It is a result, so -q does not hide it.
        return facts


def _random_vectors(sample: Spool, basis: vectors.Matrix) -> vectors.Matrix:
    """The vectors of the sample's random words in order of hash, or of all if they have none."""
    table = pa.concat_tables(project(profiles, basis) for profiles in sample).sort_by("rank")
    random = table.filter(table["random"])
    return as_matrix((random or table)["vector"])


if __name__ == "__main__":
    Similar.run()
