"""Made-up texts whose names have known classes and places."""

import random
from typing import NamedTuple

from tests.support import write_rows

ENDINGS = {"firm": "tech", "person": "ovich", "place": "burg"}
SENTENCES = {
    "firm": ["shares of {} fell", "she works for {} now", "the board of {} met"],
    "person": ["then {} said so", "it was written by {} alone", "we told {} about it"],
    "place": ["we live in {} now", "a storm near {} eased", "the road to {} closed"],
}
NEUTRAL = "they like {} too"


class Corpus(NamedTuple):
    documents: list[tuple[str, str]]
    mentions: list[tuple[str, int, int, str, str]]  # id, start, end, name, class


def names_of(label, count=40, seed=0):
    """Some are not ASCII, so that characters and bytes differ."""
    rng = random.Random(f"{label}{seed}")
    stems = (rng.choice("BDKŁÉ") + "".join(rng.choices("aeiolmnrü", k=5)) for _ in range(count))
    return [stem + ENDINGS[label] for stem in stems]


def make_corpus(seed, count=80, classes=("person", "place"), names_seed=0):
    rng, corpus = random.Random(seed), Corpus([], [])
    names = {label: names_of(label, seed=names_seed) for label in classes}
    for number in range(count):
        text = f"día {'x' * (number + 1)}: "
        for _ in range(rng.randrange(8)):
            label = rng.choice(classes)
            name = rng.choice(names[label])
            before, after = rng.choice([*SENTENCES[label], NEUTRAL]).split("{}")
            start = len(text + before)
            corpus.mentions.append((f"d{number}", start, start + len(name), name, label))
            text += f"{before}{name}{after}. "
        corpus.documents.append((f"d{number}", text.rstrip()))
    return corpus


def write_documents(path, documents):
    return write_rows(path, [(name, "-", text) for name, text in documents])


def class_options(folder, lists):
    paths = {label: write_rows(folder / f"{label}.txt", zip(lists[label])) for label in lists}
    return [f"--class={label}={path}" for label, path in paths.items()]


def training_arguments(folder, seed=0, classes=("person", "place")):
    """Half of the names are listed."""
    documents = write_documents(folder / "training.tsv", make_corpus(seed, 80, classes).documents)
    lists = {label: names_of(label)[::2] for label in classes}
    return [documents, *class_options(folder, lists)]
