"""The sources of evidence, and the switches that leave some out."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

# Each source's weight where held-out names cannot settle it.
CONTEXT = {"left": 0.3, "right": 0.15, "window": 0.25, "trigram": 0.25, "class": 0.2}
NAME = {"spelling": 0.15, "word": 0.4, "part": 0.2, "known": 0.4}
# These have no counts: they are scores of other mentions in the same document.
DISCOURSE = {"document": 0.5, "full name": 0.4}
USUAL_WEIGHTS = CONTEXT | NAME | DISCOURSE

SWITCHES = {
    "spelling": (["spelling"], "the letters that a name begins and ends with"),
    "parts": (["word", "part"], "the words of a name"),
    "known-names": (["known"], "what the lists and the training text say of the whole name"),
    "trigrams": (["trigram"], "pairs of words beside a name"),
    "word-classes": (["class"], "the classes of the words beside a name"),
    "discourse": (list(DISCOURSE), "other mentions in the same document"),
}


def add_switches(add: Callable[..., Any]) -> None:
    for switch, (sources, about) in SWITCHES.items():
        how = {"action": "append_const", "dest": "left_out", "const": sources}
        add(f"--no-{switch}", **how, help=f"leave out {about}")


def switched_on(sources: Iterable[str], options: Namespace) -> list[str]:
    left_out = {source for group in options.left_out or () for source in group}
    return [source for source in sources if source not in left_out]
