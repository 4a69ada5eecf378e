"""Gazetteers of any size for the benchmarks, grown from real GeoNames dumps."""

import gzip
import random
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

from benchmarks.corpora import DATA, cached

_DUMPS = "GB.txt.gz", "cities15000.txt.gz", "AD.txt", "SG.txt"
_CONSONANTS = b"bcdfghjklmnpqrstvwxz"

Row = list[bytes]


def dump(rows: float) -> Path:
    """GeoNames' 19 columns."""
    return _written(f"geonames-{rows:.0f}.txt", rows, b"", lambda row: row)


def table(rows: float) -> Path:
    """The same places as name, latitude and longitude under a header."""
    header = b"name\tlatitude\tlongitude\n"
    return _written(f"places-{rows:.0f}.tsv", rows, header, lambda row: [row[1], *row[4:6]])


def _written(name: str, rows: float, header: bytes, choose: Callable[[Row], Row]) -> Path:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.write(header)
            file.writelines(b"\t".join(choose(row)) + b"\n" for row in islice(_rows(), int(rows)))

    return cached(name, write)


def _rows() -> Iterator[Row]:
    """Copy after copy, each moved east. So that new names keep coming and old ones recur,
    seven places in ten have their consonants swapped, in another way in each copy.
    """
    real = []
    for name in _DUMPS:
        data = (DATA / "geonames" / name).read_bytes()
        lines = (gzip.decompress(data) if name.endswith(".gz") else data).splitlines()
        real += (line.split(b"\t", 6) for line in lines)
    rng, numbers = random.Random(0), count(1)
    for copy in count():
        mixed = bytes(rng.sample(_CONSONANTS, len(_CONSONANTS)))
        swap = bytes.maketrans(_CONSONANTS + _CONSONANTS.upper(), mixed + mixed.upper())
        for _, *names, latitude, longitude, rest in real:
            if rng.random() < 0.7:
                names = [name.translate(swap) for name in names]
            moved = b"%.5f" % ((float(longitude) + 180 + 37 * copy) % 360 - 180)
            yield [b"%d" % next(numbers), *names, latitude, moved, rest]
