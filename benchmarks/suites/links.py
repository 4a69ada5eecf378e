"""inlinks and link-features."""

from pathlib import Path

import duckdb

from benchmarks.corpora import cached
from benchmarks.graphs import edges, hub
from benchmarks.race import Case, Race, peer, read_tsv, streamsort


def inlinks(links: Path) -> Race:
    peers = {"Polars": peer("inlinks_polars", links), "DuckDB": peer("inlinks_duckdb", links)}
    return Race(streamsort("inlinks", links, "-o", "out"), peers, same_links)


def same_links(ours: Path, theirs: Path) -> bool:
    def digest(path: Path) -> object:
        # A peer gives a page one row, however long.
        lines = read_tsv(path).removesuffix(")") + ", max_line_size=64000000)"
        return duckdb.sql(
            f"""select count(*), sum(hash(page, source)) from (
                select names[1] page, unnest(names[2:]) source
                from (select split(line, chr(9)) as names from {lines}))"""
        ).fetchall()

    return digest(ours) == digest(theirs)


def features_of_hub(scale: float) -> Race:
    pages = cached(
        "hub-pages.tsv", lambda path: path.write_text("hub\ta\tsome text\np0\tb\tmore\n")
    )
    return Race(streamsort("link-features", pages, "--links", hub(20e6 * scale), "-o", "out"))


CASES = [
    Case("inlinks", "inlinks, 50 million links", lambda s: inlinks(edges(50e6 * s))),
    Case(
        "inlinks-urls",
        "inlinks, 5 million links between URLs",
        lambda s: inlinks(edges(5e6 * s, "https://example.org/page/")),
    ),
    Case(
        "inlinks-hot",
        "inlinks, 20 million links to one page",
        lambda s: Race(streamsort("inlinks", hub(20e6 * s), "-o", "out")),
    ),
    Case("link-features-hot", "link-features, 20 million links to one page", features_of_hub),
]
