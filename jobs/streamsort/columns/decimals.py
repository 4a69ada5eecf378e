"""Numbers as text with a fixed count of decimals, several times faster than Arrow's cast."""

from functools import cache

import numpy as np
import pyarrow as pa

from streamsort.columns.arrays import Floats, Ints
from streamsort.columns.strings import Packed, spans

_THOUSAND = np.array([b"%03d" % n for n in range(1000)], "S8").view("<u8")


def decimals(values: Floats, places: int) -> pa.StringArray:
    """For values below 100,000 in size, and 1 to 6 places."""
    scaled = np.rint(values * 10**places).astype(np.int64)
    millionths = np.abs(scaled) * 10 ** (6 - places)
    thousandths = millionths // 1000
    units = thousandths // 1000
    heads, indents = _heads(int(units.max(initial=0)).bit_length())
    head = 2 * units + (scaled < 0)

    # Each number has 16 bytes: the first eight end at the point, and the rest follow it.
    text = np.empty((len(values), 2), "<u8")
    text[:, 0] = heads.take(head)
    last = _THOUSAND.take(millionths - 1000 * thousandths) << np.uint64(24)
    text[:, 1] = _THOUSAND.take(thousandths - 1000 * units) | last
    at = np.arange(0, text.nbytes, 16, np.int32)
    return spans(text.reshape(-1).view(np.uint8), at + indents.take(head), at + 8 + places)


@cache
def _heads(bits: int) -> tuple[Packed, Ints]:
    """`0.`, `-0.`, `1.`, `-1.` and so on, set right in eight bytes, and where each starts."""
    heads = [b"%s%d." % (sign, n) for n in range(1 << bits) for sign in (b"", b"-")]
    indents = np.array([8 - len(head) for head in heads], np.int32)
    return np.frombuffer(b"".join(head.rjust(8) for head in heads), "<u8"), indents
