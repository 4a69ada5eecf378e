"""train and classify."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.corpora import cached, generated, real
from benchmarks.race import Case, Command, Race, peer, read_tsv, streamsort

Corpus = Callable[[float], Path]

tweets = partial(generated, words=15)
many_words = partial(generated, tail=0.2)
many_labels = partial(generated, labels=10_000)


def train(corpus: Corpus, megabytes: float, scale: float, *options: str) -> Race:
    documents = corpus(megabytes * scale)
    peers = {"Polars": peer("train_polars", documents), "DuckDB": peer("train_duckdb", documents)}
    return Race(streamsort("train", documents, "-o", "out", *options), peers)


def classify(training: Path, documents: Path, *options: str, peers: bool = True) -> Race:
    def made(prefix: str, command: Callable[[Path], Command]) -> Path:
        def make(path: Path) -> None:
            subprocess.run(list(map(str, command(path))), check=True)

        return cached(f"{prefix}-{training.stem}", make)

    model = made("model", lambda path: streamsort("train", training, "-o", path))
    ours = streamsort("classify", documents, "--model", model, "-o", "out", *options)
    if not peers:
        return Race(ours)
    fitted = made("fitted", lambda path: peer("classify_sklearn", "fit", training, path))
    others = {
        "Polars with SciPy": peer("classify_polars", documents, fitted),
        "scikit-learn": peer("classify_sklearn", "predict", documents, fitted),
    }
    return Race(ours, others, same_predictions)


def same_predictions(ours: Path, theirs: Path) -> bool:
    a, b = (read_tsv(path, id="text", label="text", chance="double") for path in (ours, theirs))
    differing = duckdb.sql(
        f"""select count(*) from {a} a positional join {b} b where a.id is distinct from b.id
        or abs(a.chance - b.chance) > 1e-6 or (a.label != b.label and a.chance > 0.5)"""
    )
    return differing.fetchall() == [(0,)]


def classify_generated(scale: float, *options: str) -> Race:
    return classify(generated(50 * scale, seed=1), generated(200 * scale), *options)


CASES = [
    Case("train-1mb", "train, 1 MB real", partial(train, real, 1)),
    Case("train-100mb", "train, 100 MB generated", partial(train, generated, 100)),
    Case("train-1gb", "train, 1 GB generated", partial(train, generated, 1000)),
    Case("train-real", "train, 1 GB real", partial(train, real, 1000)),
    Case("train-tweets", "train, 1 GB of 15-word documents", partial(train, tweets, 1000)),
    Case("train-words", "train, 1 GB with 20 million words", partial(train, many_words, 1000)),
    Case("train-labels", "train, 200 MB with 10,000 labels", partial(train, many_labels, 200)),
    Case("classify", "classify, 200 MB generated", classify_generated),
    Case("classify-real", "classify, 200 MB real", lambda s: classify(real(20 * s), real(200 * s))),
    Case(
        "classify-join",
        "classify --strategy join, 200 MB generated",
        lambda s: classify_generated(s, "--strategy", "join"),
    ),
    Case(
        "classify-words",
        "classify, 200 MB by the model of 20 million words",
        lambda s: classify(many_words(1000 * s), many_words(200 * s, seed=1), peers=False),
    ),
    Case(
        "classify-labels",
        "classify, 10 MB by the model of 10,000 labels",
        lambda s: classify(many_labels(200 * s), many_labels(10 * s, seed=1), peers=False),
    ),
]
