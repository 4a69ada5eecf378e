"""One record a line: plain text, and fastText's labelled lines."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from streamsort.columns.arrays import Bytes, Ints, lists, ranges
from streamsort.columns.strings import spans
from streamsort.formats.readers.labels import MAX_LABEL_BYTES
from streamsort.formats.readers.records import Fields
from streamsort.formats.readers.scan import filled_lines, find

LABEL_PREFIX = b"__label__"


@dataclass(frozen=True)
class PlainParser:
    column: str

    def __call__(self, data: Bytes) -> Fields:
        starts, ends, lines = filled_lines(data)
        return Fields({self.column: [spans(data, starts, ends)]}, lines)


@dataclass(frozen=True)
class FastTextParser:
    """A word anywhere in the line that starts with `__label__` is a label."""

    def __call__(self, data: Bytes) -> Fields:
        starts, ends, lines = filled_lines(data)
        marks = find(data, "_")
        marks = marks[data.take(marks - 1) <= ord(" ")]
        for offset, byte in enumerate(LABEL_PREFIX):
            marks = marks[data.take(marks + offset) == byte]
        stops = _word_ends(data, marks + len(LABEL_PREFIX))
        names = spans(data, marks + len(LABEL_PREFIX), stops)
        labels = lists(np.append(marks.searchsorted(starts), [len(marks)]), names)
        words = data.copy()
        words[ranges(marks, stops - marks)] = ord(" ")
        texts = pc.ascii_trim_whitespace(spans(words, starts, ends))
        return Fields({"label": [labels], "text": [texts]}, lines)


def _word_ends(data: Bytes, starts: Ints) -> Ints:
    """Labels are short, so stepping along them beats finding every space in the texts."""
    ends, going = starts.copy(), np.arange(len(starts))
    # One that runs on for longer makes its row a bad one in any case.
    for _ in range(MAX_LABEL_BYTES + 1):
        going = going[data.take(ends.take(going)) > ord(" ")]
        if not len(going):
            break
        ends[going] += 1
    return ends
