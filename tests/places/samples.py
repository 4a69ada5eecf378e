"""Random gazetteers, and what `places` must make of them."""

import random
import re
import unicodedata
from pathlib import Path

from benchmarks.places_accuracy import spots_by_name, worst_errors
from tests.support import write_rows

CAMPUSES = Path(__file__).parents[2] / "examples" / "campuses.csv"
_WORDS = ["Park", "park", "Saint-Jérôme", "saint", "Jerome", "King's", "kings", "Йорк", "北京", "&"]
_TOWNS = [(40.44, -80), (-16.8, 180), (89.999, 0), (-89.9, 77), (0, 0), (-40, 100)]


def plain(name):
    """Right for the words that these tests use."""
    parts = unicodedata.normalize("NFD", name.lower().replace("'", ""))
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", parts)))


def random_places(seed, count=300):
    """(names, latitude, longitude). Each town has words of its own, and all share the rest."""
    rng = random.Random(seed)
    places = []
    for _ in range(count):
        town = rng.randrange(len(_TOWNS))
        words = _WORDS + [f"town{town}w{n}" for n in range(4)] * 3
        names = [" ".join(rng.choices(words, k=rng.randrange(6))) for _ in range(rng.randint(2, 5))]
        reach = rng.choice([0, 0.001, 0.001, 0.1, 20])
        north, east = (degrees + rng.uniform(-reach, reach) for degrees in _TOWNS[town])
        places.append(
            (names, round(min(90, max(-90, north)), 6), round((east + 180) % 360 - 180, 6))
        )
    return places


def dump_row(names, latitude, longitude, feature_class="P", country="US"):
    name, ascii_name, *others = names
    where = latitude, longitude, feature_class, "PPL", country
    rest = "", "PA", "003", "", "", 0, "", 250, "America/New_York", "2020-01-31"
    return 5206379, name, ascii_name, ",".join(others), *where, *rest


def write_dump(path, places):
    return write_rows(path, [dump_row(*place) for place in places])


def write_table(path, rows):
    return write_rows(path, [("name", "latitude", "longitude"), *rows])


def assert_right(rows, places, respell=plain, sizes=range(2, 41)):
    centre, narrow, wide = worst_errors(rows, spots_by_name(places, respell, sizes))
    assert centre < 10 and narrow < 1 and wide < 0.005, (centre, narrow, wide)
