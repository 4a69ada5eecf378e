"""One record a line: plain text, and fastText's labelled lines."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from streamsort.columns.arrays import Bytes, lists, ranges
from streamsort.columns.strings import spans
from streamsort.formats.readers.lines import filled_lines
from streamsort.formats.readers.records import Fields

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
        marks = np.flatnonzero(data == LABEL_PREFIX[0])
        marks = marks[data.take(marks - 1) <= ord(" ")]
        for offset, byte in enumerate(LABEL_PREFIX):
            marks = marks[data.take(marks + offset) == byte]
        spaces = np.flatnonzero(data <= ord(" "))
        stops = spaces.take(spaces.searchsorted(marks))
        names = spans(data, marks + len(LABEL_PREFIX), stops)
        labels = lists(np.append(marks.searchsorted(starts), len(marks)), names)
        words = data.copy()
        words[ranges(marks, stops - marks)] = ord(" ")
        texts = pc.ascii_trim_whitespace(spans(words, starts, ends))
        return Fields({"label": [labels], "text": [texts]}, lines)
