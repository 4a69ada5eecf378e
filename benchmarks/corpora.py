"""Inputs for the benchmarks, made once and cached."""

import gzip
import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from benchmarks.race import Command, read_tsv
from streamsort.columns.arrays import lists, offsets_of
from streamsort.formats.rows import format_rows

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "streamsort" / "benchmarks"
DATA = Path(os.environ.get("STREAMSORT_DATA", Path(__file__).parents[2] / "shared" / "data"))
SEED, OTHER_SEED = 11, 12
LATIN, CYRILLIC = "etaoinshrdlcumwfgypbvkjxqz", "оеаинтсрвлкмдпуяыьгзбчйхжш"


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """`make` writes the file or folder, the first time."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = CACHE / f"draft-{os.getpid()}-{name}"
        make(draft)
        draft.rename(path)
    return path


def made(name: str, command: Command) -> Path:
    """The `out` that a command writes."""

    def make(path: Path) -> None:
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            subprocess.run(list(map(str, command)), cwd=folder, check=True)
            Path(folder, "out").rename(path)

    return cached(name, make)


def generated(
    megabytes: float,
    *,
    words: int = 150,
    labels: int = 20,
    tail: float = 0.45,
    alphabet: str = LATIN,
    seed: int = SEED,
) -> Path:
    """id, label, text. Words follow Zipf's law with no last rank, so the vocabulary keeps growing.

    `words` is a document's mean length. A smaller `tail` gives more rare words.
    """
    name = f"generated-{megabytes:g}-{words}-{labels}-{tail}-{ord(alphabet[0])}-{seed}.tsv"
    chunks = _generate(np.random.default_rng(seed), words, labels, tail, alphabet)
    return cached(name, lambda path: _write(path, chunks, megabytes))


def real(megabytes: float) -> Path:
    """The 20 Newsgroups posts, repeated as often as it takes."""

    def repeated() -> Iterator[bytes]:
        parts = [DATA / "20news" / f"{part}.tsv.gz" for part in ("train", "test")]
        text = b"".join(gzip.decompress(part.read_bytes()) for part in parts)
        while True:
            yield text

    return cached(f"real-{megabytes:g}.tsv", lambda path: _write(path, repeated(), megabytes))


def chinese(megabytes: float) -> Path:
    """Clauses of Han characters with no spaces, made of words of one to three characters."""
    rng = np.random.default_rng(SEED)
    sizes = rng.integers(1, 4, 50_000)
    characters = 0x4E00 + (200 * rng.pareto(1, sizes.sum())).astype(int) % 6000
    words = pc.binary_join(lists(offsets_of(sizes), pa.array(map(chr, characters))), "")
    words = pa.concat_arrays([words, pc.binary_join_element_wise(words, "，", "")])

    def chunks(count: int = 5000, length: int = 150) -> Iterator[bytes]:
        for first in itertools.count(0, count):
            ranks = (30 * rng.pareto(0.6, count * length) % len(sizes)).astype(int)
            ranks += len(sizes) * (rng.random(len(ranks)) < 0.15)
            texts = pc.binary_join(lists(np.arange(count + 1) * length, words.take(ranks)), "")
            columns = {
                "id": _numbered("d", np.arange(first, first + count)),
                "label": _numbered("topic", rng.integers(20, size=count)),
                "text": pc.binary_join_element_wise(texts, "。", ""),
            }
            yield format_rows(pa.table(columns))

    return cached(
        f"chinese-{megabytes:g}-{SEED}.tsv", lambda path: _write(path, chunks(), megabytes)
    )


tweets = partial(generated, words=15)
many_words = partial(generated, tail=0.2)

# Corpora that are unlike the usual one, each with its title.
SHAPES: dict[str, tuple[str, Callable[..., Path]]] = {
    "real": ("real text", real),
    "tweets": ("documents of 15 words", tweets),
    "long": ("documents of 2 MB", partial(generated, words=300_000)),
    "cyrillic": ("Cyrillic", partial(generated, alphabet=CYRILLIC)),
    "chinese": ("Chinese", chinese),
    "words": ("very many rare words", many_words),
    "labels": ("10,000 labels", partial(generated, labels=10_000)),
}


def saved_as(kind: str, source: Path) -> Path:
    """The same documents as csv, jsonl, parquet, tsv.gz, or `files`: 10,000 small ones."""
    return cached(f"{source.stem}.{kind}", partial(_save, kind, source))


def _save(kind: str, source: Path, path: Path) -> None:
    if kind == "tsv.gz":
        path.write_bytes(gzip.compress(source.read_bytes(), 6))
    elif kind == "arrow.parquet":
        rows = read_tsv(source, id="text", label="text", text="text")
        pyarrow.parquet.write_table(duckdb.sql(f"from {rows}").to_arrow_table(), path)
    elif kind == "files":
        lines = source.read_bytes().splitlines(keepends=True)
        path.mkdir()
        for number in range(min(10_000, len(lines))):
            (path / f"{number:05}.tsv").write_bytes(b"".join(lines[number::10_000]))
    else:
        rows = read_tsv(source, id="text", label="text", text="text")
        duckdb.sql(f"copy (from {rows}) to '{path}' (format {kind.removesuffix('l')})")


def _write(path: Path, chunks: Iterator[bytes], megabytes: float) -> None:
    left = int(megabytes * 1e6)
    with path.open("wb") as file:
        while left > 0:
            chunk = next(chunks)
            left -= file.write(chunk[: chunk.find(b"\n", left) + 1 or None])


def _generate(
    rng: np.random.Generator, words: int, labels: int, tail: float, alphabet: str
) -> Iterator[bytes]:
    count, first = max(1, 1_000_000 // words), 0
    while True:
        lengths = rng.integers(words // 2, words * 3 // 2 + 1, count)
        label = rng.integers(labels, size=count)
        ranks = np.minimum(30 * rng.pareto(tail, lengths.sum()), 1e15).astype(np.int64)
        ranks += np.repeat(label, lengths) * (rng.random(len(ranks)) < 0.1)  # Words of the topic.
        encoded = pa.array(ranks).dictionary_encode()
        spelt = _spell(encoded.dictionary.to_numpy(), alphabet)
        forms = [spelt, pc.utf8_capitalize(spelt), pc.binary_join_element_wise(spelt, ",", "")]
        form = rng.choice(3, len(ranks), p=[0.8, 0.1, 0.1])
        tokens = pa.concat_arrays(forms).take(encoded.indices.to_numpy() + form * len(spelt))
        columns = {
            "id": _numbered("d", np.arange(first, first + count)),
            "label": _numbered("topic", label),
            "text": pc.binary_join(lists(offsets_of(lengths), tokens), " "),
        }
        yield format_rows(pa.table(columns))
        first += count


def _spell(ranks: np.ndarray, alphabet: str) -> pa.Array:
    """Common words are short, and a rare one has 7 to 13 letters."""
    mixed = (ranks.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(31)
    shortest = np.minimum(1 + np.log10(ranks + 1.0) * 1.4, 7).astype(int)
    lengths = shortest + (mixed >> np.uint64(56)).astype(int) % shortest.clip(3)
    letters = mixed[:, None] // np.uint64(26) ** np.arange(13, dtype=np.uint64) % np.uint64(26)
    chosen = pa.array(list(alphabet)).take(letters[np.arange(13) < lengths[:, None]])
    return pc.binary_join(lists(offsets_of(lengths), chosen), "")


def _numbered(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")
