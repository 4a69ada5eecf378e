"""Links as words that the default tokeniser keeps whole, and that no text can contain.

A link to `New_York` is `outlink___new___york`, and one from it `inlink___new___york`.
"""

import string
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.strings import bytes_of, cut

OUT, IN = "outlink__", "inlink__"


def spell_links(prefixes: pa.Array, names: pa.Array) -> pa.StringArray:
    """Different names give different words, even those that differ only in case or punctuation."""
    data, offsets = bytes_of(names)
    spelt, edges = bytes_of(_escapes().take(data))
    return pc.binary_join_element_wise(prefixes, cut(spelt, edges.take(offsets)), "")


def keep_apart(texts: pa.Array) -> pa.Array:
    """Puts a 0 between the underscores of a prefix that a text happens to hold.

    What has zeros there already gets one more, so that different words stay different.
    """
    data, _ = bytes_of(texts)
    if not np.any(data == ord("_")):
        return texts
    return pc.replace_substring_regex(texts, r"(?i)((?:in|out)link_)(0*_)", r"\10\2")


@cache
def _escapes() -> pa.StringArray:
    """For each byte. None is the start of another, so a name can be read back."""
    spellings = [f"_{byte:03}" for byte in range(256)]
    for character in string.ascii_lowercase + string.digits:
        spellings[ord(character)] = character
    for character in string.ascii_uppercase + "_":
        spellings[ord(character)] = f"_{character.lower()}"
    return pa.array(spellings)
