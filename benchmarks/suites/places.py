"""places."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.gazetteers import dump, table
from benchmarks.race import Case, Race, peer, read_tsv, streamsort


def places(gazetteer: Callable[[float], Path], rows: int, scale: float, peers: bool = True) -> Race:
    args = gazetteer.__name__, gazetteer(rows * scale)
    others = {"Polars": peer("places_polars", *args), "DuckDB": peer("places_duckdb", *args)}
    return Race(streamsort("places", args[1], "-o", "out"), others if peers else {}, same_places)


def same_places(ours: Path, theirs: Path) -> bool:
    """Among ASCII names, and for all but one in a thousand: the peers drop marks that we keep,
    such as the vowels of Hindi, and know fewer letters with strokes.
    """
    columns = {"name": "text", "north": "double", "east": "double", "km": "double", "n": "int"}
    a, b = (
        f"(from {read_tsv(path, **columns)} where strlen(name) = length(name))"
        for path in (ours, theirs)
    )
    ((agreeing, names),) = duckdb.sql(
        f"""select count_if(a.n = b.n and abs(a.km - b.km) < 0.002
        and abs(a.north - b.north) + abs(a.east - b.east) < 1e-5), count(*)
        from {a} a full join {b} b using (name)"""
    ).fetchall()
    return agreeing >= 0.999 * names


CASES = [
    Case("places-dump", "places, 2 million GeoNames rows", partial(places, dump, 2_000_000)),
    Case("places-table", "places, 2 million rows of one name", partial(places, table, 2_000_000)),
    Case(
        "places-12m",
        "places, 12 million GeoNames rows",
        partial(places, dump, 12_000_000, peers=False),
    ),
]
