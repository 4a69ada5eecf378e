"""What `places` must do alike on every runner."""

from tests.places.samples import assert_right, random_places, write_dump
from tests.support import cli, rows, sizes


def places(folder, runner):
    # The repeats give the combiner something to add up.
    known = random_places(0, 60) + random_places(1, 2) * 50
    dump, geojson, plot = (
        write_dump(folder / "dump.txt", known),
        folder / "a.json",
        folder / "a.svg",
    )
    files = "--geojson", geojson, "--plot", plot, "--plot-name", "saint jerome"
    found = rows(cli("places", dump, "--keep-ambiguous", *files, *sizes(buckets=3), *runner))
    assert_right(found, known)
    features = sorted(line.rstrip(",") for line in geojson.read_text("utf-8").splitlines())
    titles = [line for line in plot.read_text("utf-8").splitlines() if "places, spread" in line]
    return sorted(found), features, titles


CASES = {"places": places}
