"""Rennie's weights with Polars, in billionths: DOCUMENTS -> out"""

import sys

import polars as pl
from polars import col

schema = dict.fromkeys(["id", "label", "text"], pl.String)
documents = pl.read_csv(
    sys.argv[1], separator="\t", quote_char=None, has_header=False, schema=schema
).with_row_index("row")
words = col("text").str.to_lowercase().str.extract_all(r"[\pL\pM\pN_]+")
idf = ((1 + len(documents)) / (1 + pl.len().over("word"))).log() + 1
unit = col("weight") / (col("weight") ** 2).sum().over("row").sqrt()
(
    documents.lazy()
    .select("row", "label", word=words)
    .explode("word")
    .drop_nulls()
    .group_by("row", "word", "label")
    .len("count")
    .with_columns(weight=(1 + col("count").log()) * idf)
    .with_columns(weight=(unit * 1e9).round().cast(pl.Int64))
    .group_by("word", "label")
    .agg(col("weight").sum(), pl.len())
    .sink_csv("out", separator="\t", include_header=False, quote_style="never")
)
