"""Link graphs and hot keys for the benchmarks, made once and cached."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.corpora import SEED, cached
from streamsort.formats.rows import format_rows

_ROWS_AT_ONCE = 1_000_000


def edges(count: float, prefix: str = "") -> Path:
    """Links in no order among a tenth as many numbered pages, a few of which get very many."""
    rng, pages = np.random.default_rng(SEED), int(count) // 10 + 1

    def rows(numbers: np.ndarray) -> list[pa.Array]:
        sources = rng.integers(pages, size=len(numbers))
        targets = (pages * rng.random(len(numbers)) ** 3).astype(np.int64) * 1_000_003 % pages
        return [_named(prefix, sources), _named(prefix, targets)]

    return _file(f"edges-{count:g}-{len(prefix)}-{SEED}.tsv", count, rows)


def neighbours(count: float) -> Path:
    """Rows as `similar` writes them: ten for each word, most of them within its group of 20."""
    rng, words = np.random.default_rng(SEED), int(count) // 10 + 1

    def rows(numbers: np.ndarray) -> list[pa.Array]:
        near = numbers // 200 * 20 + rng.integers(20, size=len(numbers))
        others = np.where(rng.random(len(near)) < 0.8, near, rng.integers(words, size=len(near)))
        similarities = pa.array(rng.uniform(0.3, 0.9, len(near)).round(6))
        return [_named("word", numbers // 10), _named("word", others), similarities]

    return _file(f"neighbours-{count:g}.tsv", count, rows)


def hub(count: float) -> Path:
    """Every page links to one."""
    return _file(f"hub-{count:g}.tsv", count, lambda n: [_named("p", n), pa.repeat("hub", len(n))])


def one_word_everywhere(count: float) -> Path:
    """Documents of two words, of which the first is always "the"."""

    def rows(numbers: np.ndarray) -> list[pa.Array]:
        return [_named("d", numbers), _named("the w", numbers % 1000)]

    return _file(f"the-{count:g}.tsv", count, rows)


def _file(name: str, count: float, rows: Callable[[np.ndarray], list[pa.Array]]) -> Path:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            for start in range(0, int(count), _ROWS_AT_ONCE):
                numbers = np.arange(start, min(start + _ROWS_AT_ONCE, int(count)))
                columns = {str(at): column for at, column in enumerate(rows(numbers))}
                file.write(format_rows(pa.table(columns)))

    return cached(name, write)


def _named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")
