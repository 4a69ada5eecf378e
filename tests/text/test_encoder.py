import random

import numpy as np
import pytest

from streamsort.text.encoder import SpanEncoder


@pytest.mark.parametrize("expected_bytes", [0, 10**4, 10**7])
@pytest.mark.parametrize("seed", range(3))
def test_equal_spans_and_no_others_share_a_number(seed, expected_bytes):
    """Small tables make most keys collide, and the strings differ in one byte or in length."""
    rng = random.Random(seed)
    pool = [
        "a" * at + letter + "a" * rest
        for at in range(20)
        for rest in range(20)
        for letter in "abq\x01é"
    ]
    encoder, added = SpanEncoder(expected_bytes), []
    for count in 3000, 0, 1, 3000:
        pieces = rng.choices([*pool, ""], k=count)
        edges = np.cumsum([0, *(len(piece.encode()) for piece in pieces)])
        data = np.frombuffer("".join(pieces).encode() + b"trailing", np.uint8)
        encoder.add(data, edges[:-1], edges[1:])
        added += pieces
    strings, ids = encoder.finish()
    assert strings.take(ids).to_pylist() == added
    assert sorted(strings.to_pylist()) == sorted(set(added))
