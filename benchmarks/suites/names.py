"""names train and names tag. No other tool does this work, so there are no peers."""

import gzip
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.corpora import DATA, cached, generated
from benchmarks.names_accuracy import seed_options
from benchmarks.race import Case, Race, streamsort

# From a scale to the documents and the options that name their seed lists.
Corpus = Callable[[float], tuple[Path, list[str]]]


def articles(copies: int, scale: float) -> tuple[Path, list[str]]:
    """6 million words for each copy. Each copy's texts differ, or training would skip them."""

    def make(path: Path) -> None:
        parts = sorted((DATA / "wikispeedia").glob("*.tsv.gz"))
        lines = b"".join(gzip.decompress(part.read_bytes()) for part in parts).splitlines()
        with path.open("wb") as file:
            for n in range(round(len(lines) * copies * scale)):
                file.write(b"%d-%s %d\n" % (n, lines[n % len(lines)], n))

    return cached(f"articles-{copies * scale:g}.tsv", make), seed_options()


def many_names(scale: float) -> tuple[Path, list[str]]:
    """Every tenth word has a capital, and new names keep coming. Rare ones are the seeds."""
    documents = generated(200 * scale)
    with documents.open() as file:
        names = sorted({w for w in file.read(20_000_000).split() if w.istitle() and len(w) > 7})
    lists = [
        cached(
            f"{documents.stem}-{n}.txt", lambda path, n=n: path.write_text("\n".join(names[n::2]))
        )
        for n in (0, 1)
    ]
    return documents, [f"--class=class{n}={path}" for n, path in enumerate(lists)]


def one_name(scale: float) -> tuple[Path, list[str]]:
    def make(path: Path) -> None:
        text = (
            "we met in Aberdeen, said Aberdeen, near Aberdeen, and Aberdeen wrote of Aberdeen, "
            * 20
        )
        with path.open("w") as file:
            file.writelines(f"d{n}\t-\t{text}{n}\n" for n in range(round(50_000 * scale)))

    return cached(f"one-name-{scale:g}.tsv", make), []


def train(corpus: Corpus, scale: float) -> Race:
    documents, lists = corpus(scale)
    return Race(streamsort("names", "train", documents, *lists, "-o", "out"))


def tag(corpus: Corpus, scale: float, *options: str) -> Race:
    training, lists = articles(1, scale)

    def make(path: Path) -> None:
        command = streamsort("names", "train", training, *lists, "-o", path)
        subprocess.run(list(map(str, command)), check=True)

    model, documents = cached(f"names-{training.stem}", make), corpus(scale)[0]
    return Race(streamsort("names", "tag", documents, "--model", model, "-o", "out", *options))


once, five_times = partial(articles, 1), partial(articles, 5)

CASES = [
    Case("names-train-6m", "names train, 6 million words real", partial(train, once)),
    Case("names-train", "names train, 30 million words real", partial(train, five_times)),
    Case("names-train-many", "names train, 200 MB generated", partial(train, many_names)),
    Case("names-tag-6m", "names tag, 6 million words real", partial(tag, once)),
    Case("names-tag", "names tag, 30 million words real", partial(tag, five_times)),
    Case(
        "names-tag-join",
        "names tag --strategy join, 30 million words real",
        lambda scale: tag(five_times, scale, "--strategy", "join"),
    ),
    Case("names-tag-hot", "names tag, 5 million mentions of one name", partial(tag, one_name)),
]
