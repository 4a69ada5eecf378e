"""The tokeniser's words as they are written, with the punctuation between them and their places."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import Bools, Bytes, Ints, offsets_of, ranges, run_starts, to_numpy
from streamsort.columns.strings import bytes_of, spans
from streamsort.text.encoder import SpanEncoder
from streamsort.text.scripts import LETTER, MARK, OTHER, classes_of, word_spans
from streamsort.text.tokens import Tokens

# What lies before a token: nothing, one space, or more (a tab, a new line, a new text).
TOUCHING, SPACE, BREAK = range(3)

_WINDOW = 1 << 16
_NO_BREAK_SPACE = 0xA0
_INVISIBLE, _PUNCTUATION, _IN_WORD, _UNUSUAL = range(4)


@dataclass(frozen=True)
class Located:
    """Places count the characters of all the texts end to end, a line feed after each."""

    tokens: Tokens
    starts: Ints
    ends: Ints
    gaps: Bytes
    text_starts: Ints  # With one more at the end.
    data: Bytes

    def between(self, starts: Ints, ends: Ints) -> pa.StringArray:
        starts, ends = (at + self._wide.searchsorted(at, "right") for at in (starts, ends))
        return spans(self.data, starts, ends)

    @cached_property
    def _wide(self) -> Ints:
        """For each byte that continues a character, the place after that character."""
        at = np.flatnonzero(self.data.view(np.int8) < -64)
        return (at - np.arange(len(at))).astype(np.int32)


def locate(texts: pa.Array) -> Located:
    """Each punctuation mark is a token, and so is each character of a script without spaces."""
    data, _ = bytes_of(pc.binary_join_element_wise(texts, "", "\n"))
    raw, encoder = data.tobytes(), SpanEncoder(len(data))
    parts = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.uint8))]
    at = seen = 0
    while at < len(raw):
        stop = _window_end(raw, at)
        window = raw[at:stop].decode()
        characters = np.frombuffer(window.encode("utf-32-le"), "<u4")
        starts, ends = _token_spans(characters)
        padded = np.frombuffer(raw[at:stop] + bytes(8), np.uint8)
        if len(window) == stop - at:
            encoder.add(padded, starts, ends)
        else:
            byte_of = np.flatnonzero(padded & 0xC0 != 0x80)
            encoder.add(padded, byte_of.take(starts), byte_of.take(ends))
        parts.append(
            (
                (starts + seen).astype(np.int32),
                (ends + seen).astype(np.int32),
                _spaces(characters, starts, raw[at - 1]),
            )
        )
        at, seen = stop, seen + len(window)

    starts, ends, after_space = map(np.concatenate, zip(*parts, strict=True))
    gaps = np.full(len(starts), BREAK, np.uint8)
    widths = starts[1:] - ends[:-1]
    gaps[1:] -= (widths == 1) & after_space[1:].view(bool)
    gaps[1:] *= widths != 0
    text_starts = offsets_of(to_numpy(pc.utf8_length(texts)) + 1)
    tokens = Tokens(*encoder.finish(), starts.searchsorted(text_starts.astype(np.int32)))
    return Located(tokens, starts, ends, gaps, text_starts, data)


def _window_end(raw: bytes, start: int) -> int:
    """Just after a space or a line feed."""
    line = raw.find(b"\n", start + _WINDOW) + 1 or len(raw)
    return raw.find(b" ", start + _WINDOW, line) + 1 or line


def _token_spans(characters: Ints) -> tuple[Ints, Ints]:
    kinds = _kinds().take(characters, mode="clip")
    # Among the usual characters, a word is just a run of letters.
    letter = kinds == _IN_WORD
    inner = letter[1:] & letter[:-1]
    first, last = kinds != _INVISIBLE, kinds != _INVISIBLE
    first[1:] ^= inner
    last[:-1] ^= inner
    if kinds.max() == _UNUSUAL:
        at = _pieces_around(kinds == _UNUSUAL, kinds == _INVISIBLE)
        classes = classes_of(characters[at])
        starts, ends = word_spans(classes)
        single = np.diff(starts, prepend=-1) != 0  # The second of two at one start is a bigram.
        first[at] = last[at] = (classes == OTHER) & (kinds[at] != _INVISIBLE)
        first[at[starts[single]]] = last[at[ends[single] - 1]] = True
    return np.flatnonzero(first), np.flatnonzero(last) + 1


def _pieces_around(wanted: Bools, space: Bools) -> Ints:
    """The places of the pieces between spaces that hold a wanted character, each with its space."""
    edges = np.append([0], np.flatnonzero(space) + 1)
    pieces = edges.searchsorted(np.flatnonzero(wanted), "right") - 1
    pieces = pieces[run_starts(pieces)]
    return ranges(edges[pieces], edges[pieces + 1] - edges[pieces])


@cache
def _kinds() -> Bytes:
    """By character. Scripts without spaces, and all from the surrogates on, are unusual."""
    classes = classes_of(np.arange(0xD800))
    kinds = np.full(0x10000, _UNUSUAL, np.uint8)
    kinds[: len(classes)][classes == OTHER] = _PUNCTUATION
    kinds[: len(classes)][(classes == LETTER) | (classes == MARK)] = _IN_WORD
    kinds[:0x21] = kinds[0x7F:0xA1] = kinds[0x2000:0x2010] = kinds[0x2028:0x2030] = _INVISIBLE
    kinds[[0x1680, 0x205F, 0x2060, 0x3000, 0xFEFF]] = _INVISIBLE
    return kinds


def _spaces(characters: Ints, starts: Ints, before_window: int) -> Bytes:
    """1 for each token that follows a space."""
    before = np.where(starts > 0, characters.take(starts - 1), before_window)
    spaces: Bytes = ((before == ord(" ")) | (before == _NO_BREAK_SPACE)).view(np.uint8)
    return spaces
