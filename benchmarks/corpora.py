"""Inputs for the benchmarks, made once and cached."""

import gzip
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.columns.arrays import lists, offsets_of
from streamsort.formats.rows import format_rows

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "streamsort" / "benchmarks"
DATA = Path(os.environ.get("STREAMSORT_DATA", Path(__file__).parents[2] / "shared" / "data"))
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


def generated(
    megabytes: float,
    *,
    words: int = 150,
    labels: int = 20,
    tail: float = 0.45,
    alphabet: str = LATIN,
    seed: int = 0,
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
