"""Public data sets as they are distributed, against the standard library's reading of them."""

import csv
import gzip

from streamsort.formats.shapes import TRAINING, Column, Shape
from tests.formats.reading import read


def test_sms_collection_has_quotes_that_are_just_characters(shared):
    path = shared / "sms-spam/raw/SMSSpamCollection"
    rows = [line.split("\t") for line in path.read_text("utf-8").rstrip("\n").split("\n")]
    expected = [(f"{path}:{n}", [label], text) for n, (label, text) in enumerate(rows, 1)]
    assert read(path, size=100_000).rows == expected


def test_spam_csv(shared):
    path = shared / "sms-spam/raw/spam.csv"
    with path.open(encoding="latin-1", newline="") as file:
        expected = [([row["v1"]], row["v2"]) for row in csv.DictReader(file)]
    options = "--encoding=latin-1", "--label-field=v1", "--text-field=v2"
    result = read(path, *options, shape=TRAINING, size=100_000)
    assert result.splits > 3
    assert result.rows == expected


def test_newsgroup_folders(shared):
    root = shared / "20news/raw"
    expected = [
        (str(path.relative_to(root)), [path.parent.name], path.read_text("latin-1"))
        for path in sorted(root.glob("*/*"))
    ]
    assert read(root, "--encoding=latin-1").rows == expected


def test_geonames_dump(shared):
    path = shared / "geonames/cities15000.txt.gz"
    columns = Column("name"), Column("latitude", type="float64")
    shape = Shape(columns, (("", "name", "", "", "latitude", *[""] * 14),), unquoted_widths=(19,))
    with gzip.open(path, "rt", encoding="utf-8") as file:
        expected = [(row[1], float(row[4])) for row in (line.split("\t") for line in file)]
    assert read(path, shape=shape).rows == expected
