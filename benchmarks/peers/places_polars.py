"""Unambiguous place names with Polars: dump|table GAZETTEER -> out

The spread is measured along chords, which takes one pass and is as good below 25 km.
"""

import sys

import polars as pl
from polars import col

kind, path = sys.argv[1:]
if kind == "dump":
    columns = ["id", "name", "ascii", "others", "latitude", "longitude", *"abcdefghijklm"]
    schema = dict.fromkeys(columns, pl.String) | dict.fromkeys(columns[4:6], pl.Float64)
    places = pl.scan_csv(path, separator="\t", quote_char=None, has_header=False, schema=schema)
    all_names = pl.concat_list("name", "ascii", col("others").fill_null("").str.split(","))
    places = places.with_columns(name=all_names.list.unique()).with_row_index("place")
    places = places.explode("name")
else:
    places = pl.scan_csv(path, separator="\t", quote_char=None).with_row_index("place")

letters = dict(zip("øłđðħıəǝ", "olddhiee", strict=True))
letters |= {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th"} | dict.fromkeys("'`‘’ʻʼʹʺʾʿ", "")
plain = col("name").str.normalize("NFKD").str.to_lowercase().str.replace_many(letters)
words = plain.str.replace_all(r"\pM", "").str.extract_all(r"[\pL\pN]+")
north, east = col("latitude").radians(), col("longitude").radians()
names = places.select(
    "place", words=words, x=north.cos() * east.cos(), y=north.cos() * east.sin(), z=north.sin()
).with_columns(length=col("words").list.len())

short = names.filter(col("length").is_between(1, 2)).with_columns(name=col("words").list.join(" "))
long = (
    names.filter(col("length") > 2)
    .with_columns(start=pl.int_ranges(0, col("length") - 1))
    .explode("start")
    .with_columns(size=pl.int_ranges(2, col("length") - col("start") + 1))
    .explode("size")
    .with_columns(name=col("words").list.slice(col("start"), col("size")).list.join(" "))
)
x, y, z = col("x"), col("y"), col("z")
(
    pl.concat(part.select("place", "name", x, y, z) for part in (short, long))
    .unique(["place", "name"])
    .group_by("name")
    .agg(x.mean(), y.mean(), z.mean(), places=pl.len())
    .select(
        "name",
        latitude=pl.arctan2(z, (x * x + y * y).sqrt()).degrees().round(6),
        longitude=pl.arctan2(y, x).degrees().round(6),
        km=(6371.0088 * (2 - 2 * (x * x + y * y + z * z).sqrt()).clip(0).sqrt()).round(4),
        places="places",
    )
    .filter(col("km") <= 25)
    .sink_csv("out", separator="\t", include_header=False, quote_style="never")
)
