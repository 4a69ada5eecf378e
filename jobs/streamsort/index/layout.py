"""What the writer and the readers of an index agree on. Every row has four fields:

word      postings before this row   gaps between document numbers   counts
AT word   positions before this row  positions, padded               (empty)
LENGTHS   documents before this row  lengths, padded                 (empty)
DOC       document number            id                              length

Words hold no capitals and no spaces, so the other keys are never words. The rows of one reducer
key are a *section*: they lie together in one part, sorted by their first two fields, and the
manifest gives each section's size.
"""

import numpy as np
import pyarrow as pa

from streamsort.columns.arrays import coded
from streamsort.columns.tables import partition
from streamsort.storage.manifest import Kind

INDEX = Kind("index", version=1)
DOC, LENGTHS, AT = "DOC", "LENGTHS", "AT "
# The numbers in a list, in all but a key's last row.
ROW_ITEMS = 4096


def section_of(key: str, buckets: int) -> str:
    """The section that holds the rows with this first field."""
    if key in (DOC, LENGTHS):
        return key
    word = pa.array([key.removeprefix(AT)], pa.string())
    bucket, _ = next(partition(pa.table({"word": coded(np.zeros(1, int), word)}), buckets))
    return f"{AT * key.startswith(AT)}{bucket}"


def padded_width(longest: int) -> int:
    """Lengths and positions all have the same digits, so that a reader can seek to any one."""
    return len(str(longest))
