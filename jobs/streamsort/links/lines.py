"""Lines of `source target target ...` as tables of (source, target)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import batches, offsets_of, run_starts, to_numpy, whole
from streamsort.columns.strings import bytes_of, spans
from streamsort.formats.readers.scan import find
from streamsort.formats.splits import OnBad, Reader, Split

BLANKS = " \t"
# Tabs in a line that has any, and spaces in one that has none.
EITHER = ""
_TABLE_BYTES = 4 << 20


@dataclass(frozen=True)
class LinkLineReader:
    lines: Reader
    delimiters: str
    header: str | None = None

    def __call__(self, splits: Sequence[Split], on_bad: OnBad) -> Iterator[pa.Table]:
        for table in self.lines(splits, on_bad):
            lines = whole(table["line"])
            if self.header:
                lines = lines.filter(pc.not_equal(lines, self.header))
            yield from _links(without_comments(lines), self.delimiters)


def without_comments(lines: pa.Array) -> pa.Array:
    """A # elsewhere is part of a name, as in a URL."""
    if not _holds(lines, "#"):
        return lines
    return lines.filter(pc.invert(pc.starts_with(pc.ascii_ltrim(lines, BLANKS), "#")))


def _links(lines: pa.Array, delimiters: str) -> Iterator[pa.Table]:
    has_spaces, has_comments = _holds(lines, " "), _holds(lines, "#")
    if delimiters == EITHER and has_spaces:
        tabbed = pc.match_substring(lines, "\t")
        yield from _links(lines.filter(tabbed), "\t")
        yield from _links(lines.filter(pc.invert(tabbed)), " ")
        return
    delimiters = delimiters or "\t"
    trim = has_spaces and " " not in delimiters
    if not trim and not has_comments and (links := _one_link_each(lines, delimiters)) is not None:
        yield links
        return
    if has_comments:  # One that follows the names starts with a # on its own.
        lines = pc.replace_substring_regex(lines, f"[{delimiters}] *#([ \t].*)?$", "")
    for other in delimiters[1:]:
        lines = pc.replace_substring(lines, other, delimiters[0])
    yield from _from_lists(pc.split_pattern(lines, delimiters[0]), trim)


def _holds(lines: pa.Array, character: str) -> bool:
    return bool(np.any(bytes_of(lines)[0] == ord(character)))


def _one_link_each(lines: pa.Array, delimiters: str) -> pa.Table | None:
    """The fast way, for a plain edge list."""
    data, bounds = bytes_of(lines)
    starts, cuts, ends = bounds[:-1], find(data, delimiters), bounds[1:]
    if len(cuts) != len(lines) or not np.all((starts < cuts) & (cuts + 1 < ends)):
        return None
    return pa.table({"source": spans(data, starts, cuts), "target": spans(data, cuts + 1, ends)})


def _from_lists(fields: pa.ListArray, trim: bool) -> Iterator[pa.Table]:
    names = pc.ascii_trim(fields.flatten(), " ") if trim else fields.flatten()
    offsets = to_numpy(fields.offsets)
    sizes = to_numpy(pc.binary_length(names))
    # A long line is taken a stretch at a time, since its source is repeated for each target.
    filled = np.flatnonzero(sizes).astype(np.int32)
    firsts = filled.searchsorted(offsets.astype(np.int32))
    firsts = firsts.take(run_starts(firsts))
    for start in range(0, len(filled), _TABLE_BYTES // 16):
        places = np.arange(start, min(start + _TABLE_BYTES // 16, len(filled)))
        heads = firsts.take(firsts.searchsorted(places, "right") - 1)
        sources, targets = (filled.take(at[heads != places]) for at in (heads, places))
        for batch in batches(offsets_of(sizes.take(sources)), _TABLE_BYTES):
            columns = [names.take(sources[batch]), names.take(targets[batch])]
            yield pa.table(columns, ["source", "target"])
