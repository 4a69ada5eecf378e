"""A stored model of names: counts in its parts, and weights and word lists in its manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsort.errors import StreamsortError
from streamsort.formats.rows import Rows
from streamsort.names.features import WordClasses
from streamsort.names.finding import COMMON, ORDINARY, Finder
from streamsort.names.lists import SeedLists
from streamsort.names.phrases import Phrases, phrases_among
from streamsort.names.sources import USUAL_WEIGHTS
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


def list_words(ordinary: pa.Table) -> dict[str, int]:
    """As a tally: the words of each level, joined, and that level."""
    words = {
        level: ordinary.filter(pc.field("level") == level)["word"] for level in (ORDINARY, COMMON)
    }
    return {_joined(sorted(some.to_pylist())): level for level, some in words.items() if len(some)}


def describe_model(
    seeds: SeedLists,
    sources: Sequence[str],
    word_classes: WordClasses | None,
    tallies: Mapping[str, Mapping[str, int]],
) -> dict[str, Any]:
    """The facts that `NameModel.open` reads."""
    words = {level: joined for joined, level in tallies["ordinary words"].items()}
    fitted = tallies["weights"]
    columns = (word_classes.words, word_classes.classes) if word_classes else (pa.array([]),) * 2
    return {
        "classes": {c: {what: tallies[what][c] for what in SEED_COUNTS} for c in seeds.classes},
        "weights": {s: fitted[s] / 100 if fitted else USUAL_WEIGHTS[s] for s in sources},
        "held_out": {what: value / 1000 for what, value in tallies["held out"].items()},
        "ordinary": words.get(ORDINARY, ""),
        "common": words.get(COMMON, ""),
        "phrases": _joined(phrases_among(seeds.names).sort().to_pylist()),
        "word_classes": [_joined(column.to_pylist()) for column in columns],
    }


def _joined(strings: Sequence[str]) -> str:
    """One long string loads faster than many short ones, and keeps the manifest readable."""
    return "\t".join([*strings, ""])


def _strings(joined: str) -> pa.StringArray:
    return pa.array(joined.split("\t")[:-1], pa.string())
