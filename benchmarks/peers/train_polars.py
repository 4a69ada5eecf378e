"""Naive Bayes counts with Polars: DOCUMENTS -> out"""

import sys

import polars as pl

names = ["id", "label", "text"]
(
    pl.scan_csv(
        sys.argv[1],
        separator="\t",
        quote_char=None,
        has_header=False,
        schema=dict.fromkeys(names, pl.String),
    )
    .select(
        pl.col("text").str.to_lowercase().str.extract_all(r"[\pL\pM\pN_]+").alias("word"), "label"
    )
    .explode("word")
    .drop_nulls()
    .group_by("word", "label")
    .len()
    .sink_csv("out", separator="\t", include_header=False, quote_style="never")
)
