"""The options of `similar`."""

from argparse import ArgumentParser, Namespace

from streamsort.contexts.cells import MAX_CELLS
from streamsort.contexts.rows import WINDOW, expect_own_rows
from streamsort.contexts.vectors import MAX_CONTEXTS
from streamsort.errors import StreamsortError
from streamsort.mapreduce.options import at_least

_LIMITS = {"top": 1000, "dimensions": 1024, "cells": MAX_CELLS, "contexts": MAX_CONTEXTS}


def add_weighing_options(parser: ArgumentParser) -> None:
    expect_own_rows(parser)
    _add_count(parser, "--min-count", 5, "drop words with fewer contexts than N occurrences have")
    about = f"that a plain file was counted with, for --min-count (default: {WINDOW})"
    _add_count(parser, "--window", None, about)
    _add_count(parser, "--contexts", 16384, "describe words by the N commonest contexts")


def add_similar_options(parser: ArgumentParser) -> None:
    _add_count(parser, "--top", 10, "neighbours for each word")
    _add_count(parser, "--dimensions", 256, "of a word's vector")
    about = "1 compares all pairs (default: 1 up to 4,000 words, then their square root)"
    _add_count(parser, "--cells", None, about)
    _add_count(parser, "--probes", 20, "more cells to a word miss less")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--pairs", metavar="FILE", help="score these instead: word, word[, gold score]")
    instead("--weights", action="store_true", help="write word, context, positive PMI instead")


def check_limits(options: Namespace) -> None:
    for name, most in _LIMITS.items():
        if (vars(options).get(name) or 0) > most:
            raise StreamsortError(f"--{name} may be {most} at most")


def _add_count(parser: ArgumentParser, switch: str, default: int | None, about: str) -> None:
    about += f" (default: {default})" if default else ""
    parser.add_argument(switch, type=at_least(1), default=default, metavar="N", help=about)
