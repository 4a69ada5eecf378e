"""index and search."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.corpora import SHAPES, generated, made, real
from benchmarks.graphs import one_word_everywhere
from benchmarks.race import (
    SLOW_PEERS_MEGABYTES,
    Case,
    Ours,
    Race,
    at_three_sizes,
    command_only,
    job,
    peer,
    program,
    streamsort,
)
from streamsort.index.stored import StoredIndex

QUERIES = ["aardvark", "space shuttle", "hockey OR baseball", '"space shuttle" launch']
STOP_QUERIES = ["the", "the of and", '"of the"', '"to be or not to be"']
SEARCH = """
import sys, streamsort
searcher = streamsort.Searcher(sys.argv[1])
for query in sys.argv[2:]:
    for hit in searcher.search(query):
        print(*hit, sep="\\t")
"""


def index(megabytes: float) -> Race:
    documents = generated(megabytes)
    peers = {"Tantivy": peer("index_tantivy", documents)}
    if megabytes <= SLOW_PEERS_MEGABYTES:
        peers["Polars"] = peer("index_polars", documents)
    return Race(job("index", documents), peers, same_postings)


def index_shape(corpus: Callable[[float], Path], megabytes: float, **options: bool) -> Race:
    documents = corpus(megabytes)
    peers = {"Tantivy": peer("index_tantivy", documents, *options)}
    return Race(command_only(job("index", documents, **options)), peers, same_postings)


def one_word(megabytes: float) -> Path:
    return one_word_everywhere(megabytes * 55_000)


def same_postings(ours: Path, theirs: Path) -> bool:
    if theirs.is_dir():
        return _agrees_with_tantivy(ours, theirs)
    layout = "delim='\t', quote='', header=false, all_varchar=true, max_line_size=64000000"
    a = f"""from read_csv('{ours}/part-*', {layout}, names=[word, before, gaps, counts])
        select word, unnest(split(counts, ','))::int count, unnest(split(gaps, ','))::bigint gap,
            unnest(range(len(split(gaps, ',')), 0, -1)) reach
        where word = lower(word)"""
    b = f"""from read_csv('{theirs}', {layout}, names=[word, documents, counts])
        select word, unnest(split(counts, ','))::int count,
            unnest(split(documents, ','))::bigint gap, 1 reach"""
    # For each word: its counts, and the sum of its documents. A gap is part of all later ones.
    digest = """select count(*), sum(hash(word, counts, documents)) from (
        select word, sum(hash(count)) counts, sum(gap * reach) documents from ({}) group by word)"""
    return duckdb.sql(digest.format(a)).fetchall() == duckdb.sql(digest.format(b)).fetchall()


def _agrees_with_tantivy(ours: Path, theirs: Path) -> bool:
    """Its tokeniser also splits at underscores, so it finds a word in a few more documents."""
    import tantivy

    stored, searcher = StoredIndex(str(ours)), tantivy.Index.open(str(theirs)).searcher()
    counts = [(stored.cursor(w).frequency, searcher.doc_freq("text", w)) for w in WORDS]
    return searcher.num_docs == stored.documents and all(a <= b <= 1.05 * a for a, b in counts)


WORDS = ["the", "of", "space", "to", "at", "an", "то", "на"]


def search(megabytes: float, queries: list[str] = QUERIES[1:2]) -> Race:
    """The size is that of the text that was indexed."""
    documents = real(megabytes)
    stored = made(f"index-{documents.stem}", job("index", documents, positions=True).command)
    theirs = made(f"tantivy-{documents.stem}", peer("index_tantivy", documents, "positions"))
    command = streamsort("search", *queries, "--index", stored) if len(queries) == 1 else None
    ours = Ours([documents], command, program(SEARCH, stored, *queries))
    return Race(ours, {"Tantivy": peer("search_tantivy", theirs, *queries)}, as_many_hits)


def as_many_hits(ours: Path, theirs: Path) -> bool:
    """Tantivy rounds the lengths of documents, so it ranks them a little differently."""
    first, second = ((path.parent / "stdout").read_text().count("\n") for path in (ours, theirs))
    return first == second


CASES = [
    *at_three_sizes("index", "`index`", index),
    *(
        Case(f"index-{name}", f"`index`, {title}", 300, partial(index_shape, corpus))
        for name, (title, corpus) in SHAPES.items()
        if name in ("real", "tweets", "long", "cyrillic")
    ),
    Case(
        "index-positions",
        "`index --positions`, real text",
        300,
        partial(index_shape, real, positions=True),
    ),
    Case(
        "index-hot", "`index`, one word in 5 million documents", 90, partial(index_shape, one_word)
    ),
    *at_three_sizes("search", "`search`", search),
    Case(
        "search-usual", "`Searcher`, 100 usual queries", 1000, partial(search, queries=QUERIES * 25)
    ),
    Case(
        "search-stop",
        "`Searcher`, 20 of only stop words",
        1000,
        partial(search, queries=STOP_QUERIES * 5),
    ),
]
