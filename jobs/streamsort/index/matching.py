"""Running a query over windows of consecutive documents, so that no list is ever held whole."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from streamsort.columns.arrays import Bools, Floats, Ints, batches, offsets_of, ranges
from streamsort.errors import StreamsortError
from streamsort.index.bm25 import BM25, best
from streamsort.index.cursor import Postings
from streamsort.index.layout import AT
from streamsort.index.query import Phrase, Query, evaluate, phrases
from streamsort.index.stored import StoredIndex

# The documents in a window, and the bytes read for each word. A query of many words gets fewer.
_WINDOW, _ALL_WINDOWS = 1 << 18, 1 << 22
_POSITIONS_AT_ONCE = 1 << 18


class Window:
    """Some words' postings for the documents from `start` on. *Places* count from there."""

    def __init__(self, start: int, size: int, postings: dict[str, Postings]) -> None:
        self.start, self.size, self.postings = start, size, postings
        self.counts: dict[str, Ints] = {}
        for word, (documents, counts, _) in postings.items():
            self.counts[word] = np.zeros(size, np.min_scalar_type(counts.max(initial=0)))
            self.counts[word][documents - start] = counts

    def may_hold(self, phrase: Phrase, wanted: bool) -> Bools:
        """Errs on the side of a match, and so needs no positions."""
        held = np.full(self.size, wanted or len(phrase) == 1)
        for word in phrase:
            held &= self.counts[word] > 0
        return held

    def occurrences(self, word: str, places: Ints) -> tuple[Ints, Ints]:
        """How often some documents hold a word, and where its list has their positions."""
        documents, counts, earlier = self.postings[word]
        at = documents.searchsorted(self.start + places)
        return counts[at], ranges(earlier + offsets_of(counts)[at], counts[at])


class Matcher:
    def __init__(self, index: StoredIndex, query: Query, bm25: BM25) -> None:
        self._index, self._query, self._bm25 = index, query, bm25
        found = list(phrases(query))
        self._needs_positions = any(len(phrase) > 1 for phrase, _ in found)
        if self._needs_positions and not index.has_positions:
            raise StreamsortError(
                f"{index.name} has no positions, which a quoted phrase needs: "
                "build it with --positions, or drop the quotes"
            )
        words = {word for phrase, _ in found for word in phrase}
        self._cursors = {word: index.cursor(word) for word in words}
        # Sorted, so that the order of the query's words does not change a sum's last bits.
        self._scored = sorted({word for phrase, wanted in found if wanted for word in phrase})
        self._positions = cache(lambda word: index.padded(AT + word))

    def every(self) -> Iterator[tuple[Ints, Floats]]:
        """All the matching documents in order, with their scores."""
        for window, places, scores in self._candidates():
            matching = self._confirm(window, places)
            yield window.start + places[matching], scores[matching]

    def top(self, count: int) -> tuple[Ints, Floats]:
        """The best documents, in their own order. Only those with a chance are confirmed."""
        documents: Ints = np.zeros(0, np.int64)
        leading = np.zeros(0)
        for window, places, scores in self._candidates():
            if len(leading) == count:
                hopeful = np.flatnonzero(scores > leading.min())
                places, scores = places.take(hopeful), scores.take(hopeful)
            tried = count
            while True:
                chosen = best(scores, tried)
                chosen = chosen[self._confirm(window, places.take(chosen))]
                if len(chosen) >= count or tried >= len(scores):
                    break
                tried *= 8
            documents = np.append(documents, window.start + places.take(chosen))
            leading = np.append(leading, scores.take(chosen))
            chosen = best(leading, count)
            documents, leading = documents.take(chosen), leading.take(chosen)
        return documents, leading

    def _windows(self) -> Iterator[Window]:
        size = min(_WINDOW, max(_ALL_WINDOWS // len(self._cursors), 1))
        # Unless a document with none of the words can match, such stretches are passed over.
        skips = not evaluate(self._query, lambda phrase, wanted: np.zeros(1, bool))[0]
        start = 0
        while True:
            firsts, limits = zip(*(c.load(size) for c in self._cursors.values()), strict=True)
            if skips:
                start = int(min(*firsts, self._index.documents))
            stop = int(min(start + size, self._index.documents, *limits))
            if start >= stop:
                return
            yield Window(start, stop - start, {w: c.take(stop) for w, c in self._cursors.items()})
            start = stop

    def _candidates(self) -> Iterator[tuple[Window, Ints, Floats]]:
        """The places that match if their words stand in the right order, and their scores."""
        index, bm25 = self._index, self._bm25
        for window in self._windows():
            places = np.flatnonzero(evaluate(self._query, window.may_hold))
            if not len(places):
                continue
            damping = bm25.damping(index.lengths.take(window.start + places), index.mean_length)
            scores = np.zeros(len(places))
            for word in self._scored:
                counts, frequency = window.counts[word].take(places), self._cursors[word].frequency
                scores += bm25.scores(counts, damping, frequency, index.documents)
            yield window, places, scores

    def _confirm(self, window: Window, places: Ints) -> Bools:
        if not self._needs_positions:
            return np.ones(len(places), bool)
        return evaluate(self._query, lambda phrase, _: self._holds(window, places, phrase))

    def _holds(self, window: Window, places: Ints, phrase: Phrase) -> Bools:
        counts = np.array([window.counts[word].take(places) for word in phrase], np.int64)
        held: Bools = counts.min(axis=0) > 0
        if len(phrase) == 1:
            return held
        rows = np.flatnonzero(held)
        held[:] = False
        for batch in batches(offsets_of(counts.sum(axis=0)[rows]), _POSITIONS_AT_ONCE):
            held[rows[batch]] = self._in_sequence(window, places[rows[batch]], phrase)
        return held

    def _in_sequence(self, window: Window, places: Ints, phrase: Phrase) -> Bools:
        """For documents that hold all the words. The rarest go first, and rule out the most."""
        alive, starts = np.ones(len(places), bool), None
        for shift, word in sorted(enumerate(phrase), key=lambda p: self._cursors[p[1]].frequency):
            rows = np.flatnonzero(alive)
            counts, wanted = window.occurrences(word, places[rows])
            # Where each occurrence would have the phrase start: its row, and then a position.
            own = np.repeat((rows << 32) + len(phrase) - shift, counts)
            own += self._positions(word).take(wanted)
            if starts is not None:
                own = starts[own.take(own.searchsorted(starts), mode="clip") == starts]
            starts, alive[:] = own, False
            alive[starts >> 32] = True
            if not len(starts):
                break
        return alive
