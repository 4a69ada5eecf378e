"""Lists of whole numbers as decimal text, and back, with no Python call for each number."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import Bytes, Ints
from streamsort.columns.strings import bytes_of, cut, spans

_COMMA, _ZERO = b",0"
# Looking a number up is three times as fast as spelling it.
_SMALL = 1 << 14


def spell(numbers: Ints, offsets: Ints) -> pa.StringArray:
    """([7, 12, 3], [0, 2, 3]) -> ["7,12", "3"]"""
    mostly_digits = np.count_nonzero(numbers > 9) < len(numbers) // 8
    data, edges = (_spell_digits if mostly_digits else _spell_any)(numbers, offsets)
    return spans(data, edges[:-1], edges[1:] - 1)


def _spell_any(numbers: Ints, offsets: Ints) -> tuple[Bytes, Ints]:
    """Each number with a comma after it, and where those at `offsets` start."""
    large = np.flatnonzero(numbers >= _SMALL)
    spellings = pa.concat_arrays([_small(), _with_commas(numbers.take(large))])
    places = numbers.astype(np.int32)
    places[large] = np.arange(_SMALL, len(spellings))
    data, edges = bytes_of(pc.take(spellings, places, boundscheck=False))
    return data, edges.take(offsets)


def _spell_digits(numbers: Ints, offsets: Ints) -> tuple[Bytes, Ints]:
    """The same, by writing every last digit at once and then putting in the few others."""
    longer = np.flatnonzero(numbers > 9)
    tens, units = np.divmod(numbers.take(longer), 10)
    pairs = numbers.astype("<u2")
    pairs[longer] = units
    pairs += _COMMA << 8 | _ZERO
    stretches = cut(pairs.view(np.uint8), 2 * np.concatenate([[0], longer, [len(numbers)]]))
    heads = pa.concat_arrays([pa.array(tens).cast(pa.string()), pa.array([""])])
    data, _ = bytes_of(pc.binary_join_element_wise(stretches, heads, ""))
    return data, 2 * offsets + bytes_of(heads)[1].take(longer.searchsorted(offsets))


def spell_padded(numbers: Ints, offsets: Ints, width: int) -> pa.StringArray:
    """([7, 12, 3], [0, 2, 3], 2) -> ["07,12", "03"]"""
    groups = []
    for _ in range((width - 1) // 4):
        rest = numbers // 10_000
        groups.append(_four_digits().take(numbers - rest * 10_000))
        numbers = rest
    groups.append(_four_digits().take(numbers))
    digits = np.column_stack(groups[::-1]).view(np.uint8)
    text = np.full((len(numbers), width + 1), _COMMA, np.uint8)
    for place in range(width):
        text[:, place] = digits[:, place - width]
    return spans(text.ravel(), offsets[:-1] * (width + 1), offsets[1:] * (width + 1) - 1)


def parse(text: bytes) -> Ints:
    """b"7,12,3" -> [7, 12, 3]"""
    digits = np.frombuffer(b",,%b," % text, np.uint8) - np.uint8(_ZERO)
    is_digit = digits < 10
    if not is_digit[1::2].any():  # One digit each, as the longest lists tend to have.
        return digits[2::2].astype(np.int64)
    digits *= is_digit
    # The last two digits are worked out for every byte, which is faster than choosing first.
    ends = np.flatnonzero(~is_digit[2:])
    values: Ints = (digits[:-1] * np.uint8(10) + digits[1:]).take(ends).astype(np.int64)
    ends += 1
    three_digits = is_digit[:-1] & is_digit[1:]
    longer, place = np.flatnonzero(three_digits.take(ends - 2)), 2
    while len(longer):
        at = ends.take(longer) - place
        values[longer] += digits.take(at) * np.int64(10**place)
        longer, place = longer[is_digit.take(at - 1)], place + 1
    return values


def parse_padded(data: Bytes, starts: Ints, width: int) -> Ints:
    """The numbers of `width` digits that begin at `starts`."""
    values = np.zeros(len(starts), np.int32)
    for place in range(width):
        values *= 10
        values += data[place:].take(starts) - np.uint8(_ZERO)
    return values


def _with_commas(numbers: Ints) -> pa.StringArray:
    return pc.binary_join_element_wise(pa.array(numbers).cast(pa.string()), "", ",")


@cache
def _small() -> pa.StringArray:
    return _with_commas(np.arange(_SMALL))


@cache
def _four_digits() -> Ints:
    """0000 to 9999, the four bytes of each as one number."""
    digits = np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10 + _ZERO
    return digits.astype(np.uint8).view(np.uint32).ravel()
