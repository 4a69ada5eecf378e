import random

import numpy as np
import pyarrow as pa
import pytest

from streamsort.columns import strings


def test_every_byte_changes_the_hash():
    changed = ["a" * at + "b" + "a" * (size - at - 1) for size in range(50) for at in range(size)]
    texts = pa.array(changed + [letter * size for letter in "a\0" for size in range(1, 50)] + [""])
    assert len({*strings.hashes(texts), *strings.hashes(texts, salt=1)}) == 2 * len(texts)
    assert strings.hashes(texts[700:]).tolist() == strings.hashes(texts)[700:].tolist()


@pytest.mark.parametrize("colliding", [False, True])
def test_numbering_is_exact_even_when_hashes_collide(colliding, monkeypatch):
    monkeypatch.setattr(strings, "_SORTING_PAYS", 0)
    if colliding:
        monkeypatch.setattr(strings, "hashes", lambda texts: np.zeros(len(texts), np.uint64))
    rng = random.Random(0)
    texts = [str(rng.randrange(300)) * rng.randrange(9) for _ in range(2000)]
    codes, names = strings.number_distinct(pa.array(texts))
    assert names.to_pylist() == list(dict.fromkeys(texts))
    assert names.take(codes).to_pylist() == texts
