"""A stored model of names: counts in its parts, and weights and word lists in its manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from streamsort.errors import StreamsortError
from streamsort.formats.rows import Rows
from streamsort.names.features import WordClasses
from streamsort.names.finding import COMMON, ORDINARY, Finder
from streamsort.names.phrases import Phrases
from streamsort.storage.manifest import NAME, Kind, Manifest

MODEL = Kind("model of names", version=1)
# What training counts of each class's list.
SEED_COUNTS = ("listed", "in two classes", "ordinary", "contradicted", "seen", "mentions", "added")


def counts_schema(classes: int) -> pa.Schema:
    """A row for each feature: how often it was seen with each class."""
    return pa.schema(
        {"feature": pa.string()} | {str(label): pa.int64() for label in range(classes)}
    )


@dataclass(frozen=True)
class NameModel:
    counts: Rows
    classes: list[str]
    weights: dict[str, float]
    finder: Finder
    word_classes: WordClasses | None
    seeds: dict[str, dict[str, int]]  # For each class, its SEED_COUNTS.
    held_out: dict[str, float]

    @classmethod
    def open(cls, path: str) -> "NameModel":
        manifest = Manifest.read(path, MODEL)
        facts = manifest.facts
        try:
            ordinary, common = _strings(facts["ordinary"]), _strings(facts["common"])
            levels = np.repeat([ORDINARY, COMMON], [len(ordinary), len(common)])
            words = pa.table({"word": pa.concat_arrays([ordinary, common]), "level": levels})
            listed, classes = map(_strings, facts["word_classes"])
            return cls(
                Rows(manifest.parts, counts_schema(len(facts["classes"]))),
                list(facts["classes"]),
                {source: float(weight) for source, weight in facts["weights"].items()},
                Finder(Phrases.of(_strings(facts["phrases"])), words),
                WordClasses(listed, classes.dictionary_encode()) if len(listed) else None,
                dict(facts["classes"]),
                dict(facts["held_out"]),
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            raise StreamsortError(f"{path} is damaged: {NAME} cannot be read") from None


def describe_model(
    classes: Sequence[str],
    phrases: pa.Array,
    word_classes: WordClasses | None,
    tallies: Mapping[str, Mapping[str, int]],
) -> dict[str, Any]:
    """The facts that `NameModel.open` reads."""
    levels, held_out = tallies["ordinariness"], tallies["held out"]
    columns = (word_classes.words, word_classes.classes) if word_classes else (pa.array([]),) * 2
    return {
        "classes": {name: {what: tallies[what][name] for what in SEED_COUNTS} for name in classes},
        "weights": {source: weight / 100 for source, weight in tallies["weights"].items()},
        "held_out": {what: value / 1000 for what, value in held_out.items()},
        "ordinary": _joined(sorted(word for word in levels if levels[word] == ORDINARY)),
        "common": _joined(sorted(word for word in levels if levels[word] == COMMON)),
        "phrases": _joined(sorted(phrases.to_pylist())),
        "word_classes": [_joined(column.to_pylist()) for column in columns],
    }


def _joined(strings: Sequence[str]) -> str:
    """One long string loads faster than many short ones, and keeps the manifest readable."""
    return "".join(f"{string}\t" for string in strings)


def _strings(joined: str) -> pa.StringArray:
    return pa.array(joined.split("\t")[:-1], pa.string())
