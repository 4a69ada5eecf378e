"""contexts, similar and cluster."""

import gzip
import shlex
from pathlib import Path

import duckdb

from benchmarks.corpora import DATA, cached, generated
from benchmarks.race import Case, Command, Race, peer, read_tsv, streamsort

WIKISPEEDIA_MEGABYTES = 37


def wikispeedia(share: float = 1) -> Path:
    def make(path: Path) -> None:
        parts = [DATA / "wikispeedia" / f"{part}.tsv.gz" for part in ("train", "test")]
        lines = b"".join(gzip.decompress(part.read_bytes()) for part in parts).splitlines(True)
        path.write_bytes(b"".join(lines[: int(len(lines) * share)]))

    return cached(f"wikispeedia-{share:g}.tsv", make)


def contexts(scale: float) -> Race:
    documents = generated(200 * scale)
    peers = {"Polars": peer("contexts_polars", documents)}
    return Race(streamsort("contexts", documents, "-o", "out"), peers)


def in_turn(*commands: Command) -> Command:
    return ["sh", "-c", " && ".join(shlex.join(map(str, command)) for command in commands)]


def neighbours(documents: Path, output: str = "out") -> Command:
    counting = streamsort("contexts", documents, "-o", "contexts")
    return in_turn(counting, streamsort("similar", "contexts", "-o", output))


def against_skip_gram(scale: float) -> Race:
    documents = wikispeedia(scale)
    return Race(neighbours(documents), {"gensim": peer("similar_gensim", documents)}, alike)


def alike(ours: Path, theirs: Path) -> bool:
    """The methods differ, but gensim should know our words and put our neighbours close too."""
    from gensim.models import KeyedVectors

    vectors = KeyedVectors.load(str(theirs))
    table = read_tsv(ours, word="text", other="text", similarity="double")
    pairs = duckdb.sql(f"select word, other from {table} order by hash(word, other) limit 5000")
    known = [(a, b) for a, b in pairs.fetchall() if a in vectors and b in vectors]
    strangers = [other for _, other in known[1:] + known[:1]]
    closer = sum(
        vectors.similarity(word, other) > vectors.similarity(word, stranger)
        for (word, other), stranger in zip(known, strangers, strict=True)
    )
    return len(known) > 4500 and closer > 2 / 3 * len(known)  # Chance gives a half.


def whole_way(scale: float) -> Race:
    documents = generated(10 * WIKISPEEDIA_MEGABYTES * scale)
    return Race(
        in_turn(neighbours(documents, "similar"), streamsort("cluster", "similar", "-o", "out"))
    )


CASES = [
    Case("contexts", "contexts, 200 MB generated", contexts),
    Case("similar", "contexts and similar, Wikispeedia (6 million words)", against_skip_gram),
    Case("similar-large", "contexts, similar and cluster, 370 MB generated", whole_way),
]
