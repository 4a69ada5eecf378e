"""The options of every job that decides what a word is."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from streamsort.text.tokeniser import Tokeniser


def add_tokeniser_options(add: Callable[..., Any]) -> None:
    add(
        "--token-pattern",
        metavar="REGEX",
        help="words are the matches of this Python regex within each whitespace-separated piece "
        "of the lower-cased text (default: runs of letters, marks, digits and underscores)",
    )


def tokeniser_from(options: Namespace) -> Tokeniser:
    return Tokeniser(options.token_pattern)
