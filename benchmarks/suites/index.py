"""index and search."""

import subprocess
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import duckdb

from benchmarks.corpora import cached, generated, real
from benchmarks.graphs import one_word_everywhere
from benchmarks.race import Case, Race, peer, streamsort
from streamsort.index.stored import StoredIndex


def index(corpus: Callable[[float], Path], size: float, scale: float, *options: str) -> Race:
    documents = corpus(size * scale)
    peers = {} if options else {"Polars": peer("index_polars", documents)}
    if find_spec("tantivy"):
        peers["Tantivy"] = peer("index_tantivy", documents, *options)
    return Race(streamsort("index", documents, "-o", "out", *options), peers, same_postings)


def alone(corpus: Callable[[float], Path], size: float, scale: float, *options: str) -> Race:
    return Race(streamsort("index", corpus(size * scale), "-o", "out", *options))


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


WORDS = ["the", "of", "space", "to", "at", "an"]


def built(documents: Path, *options: str) -> Path:
    def make(path: Path) -> None:
        command = streamsort("index", documents, "-o", path, *options)
        subprocess.run(list(map(str, command)), check=True)

    return cached(f"index-{documents.stem}{''.join(options)}", make)


def search(query: str, scale: float) -> Race:
    return Race(streamsort("search", query, "--index", built(real(1000 * scale), "--positions")))


def search_everywhere(scale: float, *options: str) -> Race:
    stored = built(one_word_everywhere(20e6 * scale))
    return Race(streamsort("search", "the", "--index", stored, *options))


CASES = [
    Case("index", "index, 200 MB generated", partial(index, generated, 200)),
    Case("index-real", "index, 200 MB real", partial(index, real, 200)),
    Case(
        "index-positions",
        "index --positions, 200 MB real",
        lambda s: index(real, 200, s, "--positions"),
    ),
    Case("index-1gb", "index, 1 GB generated", partial(alone, generated, 1000)),
    Case(
        "index-hot",
        "index, one word in 20 million documents",
        partial(alone, one_word_everywhere, 20e6),
    ),
    Case("search", "search for two words, 1 GB real", partial(search, "space shuttle")),
    Case("search-phrase", 'search for "of the", 1 GB real', partial(search, '"of the"')),
    Case("search-hot", "search for a word in 20 million documents", search_everywhere),
]
