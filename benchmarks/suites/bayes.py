"""Naive Bayes."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.corpora import CYRILLIC, cached, chinese, generated, real, saved_as
from benchmarks.race import Case, Command, Race, peer, read_tsv, streamsort

Corpus = Callable[[float], Path]

tweets = partial(generated, words=15)
many_words = partial(generated, tail=0.2)
many_labels = partial(generated, labels=10_000)

API = "import sys, streamsort; streamsort.run('train', sys.argv[1], output='out')"
PREDICT_EACH = """
import sys, streamsort
classifier = streamsort.Classifier(sys.argv[1])
with open("out", "w") as out:
    for name, _, text in (line.split("\\t") for line in open(sys.argv[2])):
        print(name, *classifier.predict(text), sep="\\t", file=out)
"""


def train(corpus: Corpus, megabytes: float, scale: float) -> Race:
    documents = corpus(megabytes * scale)
    peers = {"Polars": peer("train_polars", documents), "DuckDB": peer("train_duckdb", documents)}
    return Race(streamsort("train", documents, "-o", "out"), peers)


def train_beside_polars(documents: Path, *options: str, features: str = "words") -> Race:
    """Polars is the faster peer at these sizes."""
    ours = streamsort("train", documents, "-o", "out", *options)
    return Race(ours, {"Polars": peer("train_polars", documents, features)})


def train_format(kind: str, scale: float) -> Race:
    documents = generated(300 * scale)
    return train_beside_polars(documents if kind == "tsv" else saved_as(kind, documents))


def train_through(arguments: list[str], scale: float) -> Race:
    documents = generated(300 * scale)
    return Race([sys.executable, *arguments, documents], train_beside_polars(documents).peers)


def made(prefix: str, training: Path, command: Callable[[Path], Command]) -> Path:
    def make(path: Path) -> None:
        subprocess.run(list(map(str, command(path))), check=True)

    return cached(f"{prefix}-{training.stem}", make)


def model_of(training: Path) -> Path:
    return made("model", training, lambda path: streamsort("train", training, "-o", path))


def fitted(training: Path) -> Path:
    return made("fitted", training, lambda path: peer("classify_sklearn", "fit", training, path))


def classify(training: Path, documents: Path, *options: str, peers: bool = True) -> Race:
    ours = streamsort("classify", documents, "--model", model_of(training), "-o", "out", *options)
    if not peers:
        return Race(ours)
    others = {
        "Polars with SciPy": peer("classify_polars", documents, fitted(training)),
        "scikit-learn": peer("classify_sklearn", "predict", documents, fitted(training)),
    }
    return Race(ours, others, same_predictions)


def predict(scale: float) -> Race:
    training, documents = generated(10 * scale, seed=1), tweets(2 * scale)
    ours = [sys.executable, "-c", PREDICT_EACH, model_of(training), documents]
    theirs = peer("classify_sklearn", "each", documents, fitted(training))
    return Race(ours, {"scikit-learn": theirs}, same_predictions)


def tune(corpus: Corpus, megabytes: float, scale: float) -> Race:
    training = corpus(megabytes * scale)
    model = made("tuned", training, lambda path: ["cp", "-r", model_of(training), path])
    return Race(streamsort("tune", training, "--model", model))


def merge(scale: float) -> Race:
    models = model_of(generated(1000 * scale)), model_of(generated(50 * scale, seed=1))
    peers = {"Polars": peer("merge_polars", *models)}
    return Race(streamsort("merge", *models, "-o", "out"), peers)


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
    Case(
        "train-long",
        "train, 300 MB of 2 MB documents",
        lambda s: train_beside_polars(generated(300 * s, words=300_000)),
    ),
    Case(
        "train-cyrillic",
        "train, 300 MB of Cyrillic",
        lambda s: train_beside_polars(generated(300 * s, alphabet=CYRILLIC)),
    ),
    Case(
        "train-chinese",
        "train, 100 MB of Chinese",
        lambda s: train_beside_polars(chinese(100 * s), features="characters"),
    ),
    Case(
        "train-bigrams",
        "train --ngrams 2, 300 MB",
        lambda s: train_beside_polars(generated(300 * s), "--ngrams", "2", features="bigrams"),
    ),
    Case(
        "train-rennie",
        "train --weighting rennie, 300 MB",
        lambda s: Race(
            streamsort("train", generated(300 * s), "-o", "out", "--weighting", "rennie")
        ),
    ),
    Case("format-tsv", "train, 300 MB as TSV", partial(train_format, "tsv")),
    Case("format-csv", "train, the same as CSV", partial(train_format, "csv")),
    Case("format-jsonl", "train, the same as JSON Lines", partial(train_format, "jsonl")),
    Case("format-parquet", "train, as Parquet from Arrow", partial(train_format, "arrow.parquet")),
    Case("format-duckdb", "train, as Parquet from DuckDB", partial(train_format, "parquet")),
    Case("format-gzip", "train, the same as one gzip file", partial(train_format, "tsv.gz")),
    Case("format-files", "train, the same as 10,000 files", partial(train_format, "files")),
    Case("way-api", "train, 300 MB by `streamsort.run`", partial(train_through, ["-c", API])),
    Case(
        "way-class",
        "train, 300 MB by its class with `-r local`",
        partial(train_through, ["-m", "streamsort.bayes.train", "-q", "-r", "local", "-o", "out"]),
    ),
    Case("classify-1mb", "classify, 1 MB real", lambda s: classify(real(20 * s), real(s))),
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
    Case("predict", "`Classifier.predict`, 19,000 short documents one by one", predict),
    Case("tune-real", "tune, 20 MB real", partial(tune, real, 20)),
    Case("tune-1gb", "tune, 1 GB generated", partial(tune, generated, 1000)),
    Case("merge", "merge, the models of 1 GB and 50 MB", merge),
]
