"""Numbers as text with a fixed count of decimals, several times faster than Arrow's cast."""

from functools import cache

import numpy as np
import pyarrow as pa

from streamsort.columns.arrays import Floats, Ints


def decimals(values: Floats, places: int, before: str = "") -> list[tuple[pa.Array, Ints]]:
    """Parts for `glue`. They are looked up, so this suits values of up to some thousands."""
    scaled = np.rint(values * 10**places).astype(np.int64)
    rest = np.abs(scaled)
    parts: list[tuple[pa.Array, Ints]] = []
    while places:
        width = places if places <= 4 else 3
        higher = rest // 10**width
        parts.insert(0, (_digits(width), rest - higher * 10**width))
        rest, places = higher, places - width
    heads = _heads(int(rest.max(initial=0)).bit_length(), before)
    return [(heads, 2 * rest + (scaled < 0)), *parts]


@cache
def _heads(bits: int, before: str) -> pa.Array:
    return pa.array([f"{before}{sign}{n}." for n in range(1 << bits) for sign in ("", "-")])


@cache
def _digits(width: int) -> pa.Array:
    return pa.array([f"{n:0{width}}" for n in range(10**width)])
