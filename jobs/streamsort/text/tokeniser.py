"""What a word is. Texts are cut on bytes; anything costly is done once for each distinct piece."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import batches, offsets_of, to_numpy
from streamsort.columns.strings import bytes_of
from streamsort.errors import StreamsortError
from streamsort.text.pieces import maybe_word, not_space, split_pieces
from streamsort.text.scripts import fold, split_words
from streamsort.text.tokens import Tokens


@dataclass(frozen=True)
class Tokeniser:
    """A word is a lower-cased, NFC run of letters, marks, digits and underscores.

    Scripts written without spaces give character unigrams and bigrams. With a `pattern`, words
    are its matches within each lower-cased, whitespace-separated piece.
    """

    pattern: str | None = None

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.pattern or "").groups
        except re.error as error:
            raise StreamsortError(f"--token-pattern is not a valid regex: {error}") from None
        if groups > 1:
            raise StreamsortError("--token-pattern may capture one group at most: use (?:...)")

    def __call__(self, texts: pa.Array | pa.ChunkedArray) -> Tokens:
        if self.pattern is not None:
            pieces = split_pieces(texts, not_space)
            matches = _match(re.compile(self.pattern), pieces.words)
            return pieces.rewrite(np.arange(len(pieces.words)), matches)
        pieces = split_pieces(texts, maybe_word)
        foreign = np.flatnonzero(~to_numpy(pc.string_is_ascii(pieces.words)))
        if not len(foreign):
            return pieces
        return pieces.rewrite(foreign, split_words(pieces.words.take(foreign)))


def _match(pattern: re.Pattern[str], pieces: pa.Array) -> Tokens:
    """Each piece as a document of the pattern's non-empty matches."""
    found = [
        pa.array(
            [
                [word for part in piece.split() for word in pattern.findall(part) if word]
                for piece in fold(pieces[batch]).split("\n")[:-1]
            ],
            pa.list_(pa.string()),
        )
        for batch in batches(bytes_of(pieces)[1], 1 << 20)
    ]
    matches = pa.chunked_array(found, pa.list_(pa.string())).combine_chunks()
    words = matches.flatten().dictionary_encode()
    lengths = to_numpy(matches.value_lengths())
    return Tokens(words.dictionary, to_numpy(words.indices), offsets_of(lengths))
