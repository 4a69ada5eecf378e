"""Independent answers: postings from an index's raw rows, and BM25 by brute force."""

import math
from collections import Counter, defaultdict
from itertools import accumulate, islice

import pytest

from tests.support import stored_rows


def stored_postings(folder):
    """word -> [(id, count, positions or None)], read as docs/index.md describes the rows."""
    table = sorted(stored_rows(folder), key=lambda row: (row[0], int(row[1])))
    ids = [name for key, _, name, _ in table if key == "DOC"]
    numbers, postings = defaultdict(list), defaultdict(list)
    for key, _, first, _ in table:
        if key.startswith("AT "):
            numbers[key[3:]] += map(int, first.split(","))
    positions = {word: iter(found) for word, found in numbers.items()}
    for key, before, gaps, counts in table:
        if key == key.lower():
            assert int(before) == len(postings[key])
            documents = accumulate(map(int, gaps.split(",")))
            for document, count in zip(documents, map(int, counts.split(",")), strict=True):
                at = list(islice(positions[key], count)) if positions else None
                postings[key].append((ids[document], count, at))
    return dict(postings)


class BruteForce:
    def __init__(self, documents):
        """`documents` are (id, list of words)."""
        self.documents = [
            (name, Counter(words), f" {' '.join(words)} ") for name, words in documents
        ]
        self.mean = sum(len(words) for _, words in documents) / len(documents)
        self.frequency = Counter(word for _, counts, _ in self.documents for word in counts)

    def search(self, matches, scored, k1=1.2, b=0.75):
        """`matches` is given a function that tests one document for a word or phrase."""
        hits = [
            (name, sum(self._score(word, counts, k1, b) for word in set(scored)))
            for name, counts, text in self.documents
            if matches(lambda phrase, text=text: f" {phrase} " in text)
        ]
        return sorted(hits, key=lambda hit: -round(hit[1], 11))

    def _score(self, word, counts, k1, b):
        if not (count := counts[word]):
            return 0
        holding = self.frequency[word]
        idf = math.log(1 + (len(self.documents) - holding + 0.5) / (holding + 0.5))
        return idf * count * (k1 + 1) / (count + k1 * (1 - b + b * counts.total() / self.mean))


def assert_same_hits(found, expected):
    assert [name for name, _ in found] == [name for name, _ in expected]
    assert [float(score) for _, score in found] == pytest.approx([s for _, s in expected], rel=1e-8)
