"""names train, tag and inspect. No other tool does this work, so there are no peers."""

import gzip
from pathlib import Path

from benchmarks.corpora import DATA, cached, made
from benchmarks.names_accuracy import seed_options
from benchmarks.race import Case, Ours, Race, at_three_sizes, command_only, job, streamsort

LISTS = [option.removeprefix("--class=") for option in seed_options()]


def articles(megabytes: float) -> Path:
    """Wikispeedia, repeated. Each copy's texts differ, or training would skip them."""

    def make(path: Path) -> None:
        parts = sorted((DATA / "wikispeedia").glob("*.tsv.gz"))
        lines = b"".join(gzip.decompress(part.read_bytes()) for part in parts).splitlines()
        with path.open("wb") as file:
            for n in range(round(len(lines) * megabytes * 1e6 / sum(map(len, lines)))):
                file.write(b"%d-%s %d\n" % (n, lines[n % len(lines)], n))

    return cached(f"articles-{megabytes:g}mb.tsv", make)


def model_for(megabytes: float) -> Path:
    training = articles(min(megabytes, 37))
    return made(f"names-{training.stem}", job("names train", training, class_=LISTS).command)


def train(megabytes: float) -> Race:
    return Race(job("names train", articles(megabytes), class_=LISTS))


def tag(megabytes: float) -> Race:
    return Race(job("names tag", articles(megabytes), model=model_for(megabytes)))


def tag_by_join(megabytes: float) -> Race:
    ours = job("names tag", articles(megabytes), model=model_for(megabytes), strategy="join")
    return Race(command_only(ours))


def tag_one_name(megabytes: float) -> Race:
    def make(path: Path) -> None:
        text = "we met in Aberdeen, said Aberdeen, near Aberdeen, and Aberdeen wrote of Aberdeen, "
        with path.open("w") as file:
            file.writelines(f"d{n}\t-\t{text * 20}{n}\n" for n in range(round(600 * megabytes)))

    documents = cached(f"one-name-{megabytes:g}mb.tsv", make)
    return Race(command_only(job("names tag", documents, model=model_for(megabytes))))


def inspect(megabytes: float) -> Race:
    model = model_for(megabytes)
    return Race(Ours([model], streamsort("names", "inspect", model)[:-1]))


CASES = [
    *at_three_sizes("names-train", "`names train`", train),
    *at_three_sizes("names-tag", "`names tag`", tag),
    Case("names-tag-join", "`names tag --strategy join`", 100, tag_by_join),
    Case("names-tag-hot", "`names tag`, 6 million mentions of one name", 100, tag_one_name),
    Case("names-inspect", "`names inspect`", 100, inspect),
]
