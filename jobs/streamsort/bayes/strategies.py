"""Which way to classify, by the sizes of the model and the documents."""

from streamsort.bayes.model import Model

STRATEGIES = ["auto", "memory", "needed", "join"]

_MEMORY_BYTES = 96 << 20
# `needed` reads the whole model for each block. A join costs about as much as three such passes.
_FEW_DOCUMENTS_BYTES = 48 << 20


def choose_strategy(model: Model, document_bytes: int) -> str:
    if _loaded_bytes(model) <= _MEMORY_BYTES:
        return "memory"
    return "needed" if document_bytes <= _FEW_DOCUMENTS_BYTES else "join"


def _loaded_bytes(model: Model) -> float:
    """Each row takes 16 bytes, and each word its hash, its offsets and less than a row's text."""
    return 16 * model.rows + model.vocabulary * (40 + model.counts.size / model.rows)
