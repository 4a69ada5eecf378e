"""What is chosen when classifying: by the user, else by `tune`, else by default."""

from collections.abc import Callable
from typing import Any

from streamsort.bayes.formulas import Settings
from streamsort.bayes.model import Model
from streamsort.errors import StreamsortError
from streamsort.mapreduce.options import between

# 1, the textbook value, drowns a multinomial's small counts. A complement's counts are larger.
DEFAULT_ALPHA = {"multinomial": 0.1, "complement": 1.0}
CHOICES = {
    "variant": list(DEFAULT_ALPHA),
    "prior": ["empirical", "uniform"],
    "smoothing": ["additive", "dirichlet"],
}
_ALPHA_RANGE = 1e-12, 1e12


def add_setting_options(add: Callable[..., Any]) -> None:
    add("--variant", choices=CHOICES["variant"], help="(default: as tuned, or multinomial)")
    add(
        "--alpha",
        type=between(*_ALPHA_RANGE),
        help="(default: as tuned, or 0.1; 1 for complement and dirichlet)",
    )
    add("--prior", choices=CHOICES["prior"], help="(default: empirical; uniform for complement)")
    add(
        "--smoothing",
        choices=CHOICES["smoothing"],
        help="additive (the default) adds alpha to each count and ignores unseen words; "
        "dirichlet adds alpha / vocabulary size and counts them",
    )


def choose_settings(
    model: Model,
    variant: str | None = None,
    alpha: float | None = None,
    prior: str | None = None,
    smoothing: str | None = None,
) -> Settings:
    for name, value in {"variant": variant, "prior": prior, "smoothing": smoothing}.items():
        if value is not None and value not in CHOICES[name]:
            raise StreamsortError(f"{name} must be {' or '.join(CHOICES[name])}, not {value!r}")
    if alpha is not None and not _ALPHA_RANGE[0] <= alpha <= _ALPHA_RANGE[1]:
        raise StreamsortError("alpha must be from {:g} to {:g}".format(*_ALPHA_RANGE))

    dirichlet = smoothing == "dirichlet"
    tuned = {} if dirichlet else model.tuned
    variant = variant or tuned.get("variant", "multinomial")
    if dirichlet:  # One prior count, spread over the whole vocabulary.
        alpha = (alpha or 1.0) / model.vocabulary
    alpha = alpha or tuned.get("alpha", DEFAULT_ALPHA)[variant]
    uniform = prior == "uniform" if prior else variant == "complement"
    return Settings(variant, alpha * model.unit, uniform, counts_unseen=dirichlet)
