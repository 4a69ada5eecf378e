"""The launcher's look at files of links: which are tables, and what divides the names in lines."""

import logging
import re
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import Bools, to_numpy, whole
from streamsort.formats.layout.names import column_called
from streamsort.formats.options import default_options
from streamsort.formats.shapes import UNNUMBERED_LINES, Column, Shape
from streamsort.formats.splits import Input, Split
from streamsort.formats.survey import survey
from streamsort.links.lines import BLANKS, EITHER, LinkLineReader, without_comments

log = logging.getLogger("streamsort.links")

LINKS = "links"

_DELIMITERS = {"tab": "\t", "space": BLANKS, "comma": ","}
_TABLE_NAME = re.compile(r"\.(csv|jsonl|ndjson|parquet)(\.(gz|bz2|xz|zst|zip))?/?$", re.I)
_SAMPLE_LINES = 2000


def _check_names(links: pa.Table) -> Iterator[tuple[Bools, str]]:
    for name in links.column_names:
        yield to_numpy(pc.equal(links[name], "")), f"it has no {name}"


_EDGES = Shape(
    (
        Column("source", ("src", "from", "source_id", "from_node_id", "link_source")),
        Column("target", ("dst", "dest", "destination", "to", "target_id", "to_node_id")),
    ),
    (("source", "target"),),
    _check_names,
)


def add_link_options(add: Callable[..., Any]) -> None:
    add(
        "--link-delimiter",
        choices=_DELIMITERS,
        help="between the names in a line; with space, tabs count too (default: by content)",
    )


@dataclass(frozen=True)
class Graph:
    """An Input whose tables are (source, target)."""

    # Each with its delimiters and header, unless it is a table.
    sources: Sequence[tuple[Input, tuple[str, str | None] | None]]

    @property
    def paths(self) -> list[str]:
        return [path for source, _ in self.sources for path in source.paths]

    @property
    def size(self) -> int:
        return sum(source.size for source, _ in self.sources)

    def splits(self, size: int, remote: bool) -> list[Split]:
        return [
            replace(split, reader=LinkLineReader(split.reader, *layout)) if layout else split
            for source, layout in self.sources
            for split in source.splits(size, remote)
        ]


def survey_links(paths: Sequence[str], options: Namespace, scratch: str) -> Graph:
    reading = default_options(_EDGES, encoding=options.encoding, max_bad=options.max_bad)
    given = _DELIMITERS.get(options.link_delimiter)

    def look(path: str) -> tuple[Input, tuple[str, str | None] | None]:
        if _TABLE_NAME.search(path) and not given:
            return survey([path], _EDGES, reading, scratch), None
        source = survey([path], UNNUMBERED_LINES, reading, scratch)
        sample = _sample(source)
        columns = [column_called(name, _EDGES) for name in _names_in(sample[0])] if sample else []
        if columns[:2] == list(_EDGES.columns) and len(columns) > 2:  # With weights, say.
            return survey([path], _EDGES, reading, scratch), None
        header = sample.pop(0) if columns == list(_EDGES.columns) else None
        if header:
            log.info("%s: taking the line %r for a header.", path, header)
        return source, (given or _delimiters(sample, path), header)

    return Graph([look(path) for path in paths])


def _sample(source: Input) -> list[str]:
    for split in source.splits(1 << 62, False):
        for table in split.reader([split], lambda row: None):  # A task reports the bad rows.
            if len(lines := without_comments(whole(table["line"]))):
                return list(lines[:_SAMPLE_LINES].to_pylist())
    return []


def _names_in(line: str) -> list[str]:
    """Two, and the rest of the line if there is any."""
    return re.split(r"[\t ,]+", line.strip(), maxsplit=2)


def _delimiters(sample: list[str], path: str) -> str:
    lines = [re.sub(r"[ \t]#([ \t].*)?$", "", line).strip(BLANKS) for line in sample]
    rows = [[name.strip(" ") for name in line.split("\t")] for line in lines if "\t" in line]
    if not rows and not any(" " in line.replace(", ", ",") for line in lines):
        return "," if any("," in line for line in lines) else EITHER
    spaced = [row for row in rows if " " in "".join(row)]
    if not spaced:
        return EITHER
    # Either names hold spaces, or the lines are `source<TAB>target target ...`.
    edge_list = len({row[0] for row in rows}) <= len(rows) / 2
    if edge_list or any(" " in row[0] or len(row) > 2 for row in spaced):
        return "\t"
    log.warning(
        "%s: taking spaces to divide targets. If names hold spaces, give --link-delimiter tab.",
        path,
    )
    return BLANKS
