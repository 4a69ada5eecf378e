"""What every task of `names train` is given, and the facts that the model keeps of it."""

import logging
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from streamsort.errors import StreamsortError
from streamsort.mapreduce.notes import Tallies
from streamsort.names.features import WordClasses
from streamsort.names.lists import SeedLists, read_word_classes
from streamsort.names.model import describe_model
from streamsort.names.options import switched_on
from streamsort.names.phrases import Phrases, phrases_among
from streamsort.names.sources import USUAL_WEIGHTS

log = logging.getLogger("streamsort.names")

_MENTIONS_IN_MEMORY = 100_000
_SUMMARY = (
    "{}: {:,} listed; left out {:,} in two classes, {:,} ordinary words and {:,} that the text "
    "contradicts; found {:,} names and counted {:,} mentions."
)


@dataclass(frozen=True)
class Training:
    seeds: SeedLists
    phrases: Phrases
    sources: list[str]
    word_classes: WordClasses | None
    max_mentions: int

    @classmethod
    def of(cls, options: Namespace, scratch: str) -> "Training":
        seeds = SeedLists.read(options.lists, scratch)
        max_mentions = options.max_mentions or _mention_limit(len(seeds.names))
        if max_mentions > _MENTIONS_IN_MEMORY:
            raise StreamsortError(f"--max-mentions may be {_MENTIONS_IN_MEMORY:,} at most")
        sources, word_classes = switched_on(USUAL_WEIGHTS, options), None
        if options.word_classes and "class" in sources:
            word_classes = read_word_classes(options.word_classes, scratch)
        elif "class" in sources:
            sources.remove("class")
        phrases = Phrases.of(phrases_among(seeds.names))
        return cls(seeds, phrases, sources, word_classes, max_mentions)

    def report(self, tallies: Tallies) -> dict[str, Any]:
        """Logs what became of each list, and returns the model's facts."""
        facts = describe_model(self.seeds, self.sources, self.word_classes, tallies)
        for name, counts in facts["classes"].items():
            summary = _SUMMARY.format(name, *counts.values())
            if not counts["seen"]:
                raise StreamsortError(f"{summary} Each class needs some: names keep their case.")
            log.info(summary)
        return facts


def _mention_limit(listed: int) -> int:
    """A million mentions, shared out. A long list's most frequent names are its most doubtful:
    English and England are surnames. A short list needs all the mentions that it can get."""
    return min(max(1_000_000 // listed, 10), 1000)
