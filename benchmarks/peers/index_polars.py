"""Postings with Polars, as rows of word, document numbers, counts: DOCUMENTS -> out"""

import sys

import polars as pl

(
    pl.scan_csv(
        sys.argv[1],
        separator="\t",
        quote_char=None,
        has_header=False,
        schema=dict.fromkeys(["id", "label", "text"], pl.String),
        row_index_name="document",
    )
    .select("document", word=pl.col("text").str.to_lowercase().str.extract_all(r"[\pL\pM\pN_]+"))
    .explode("word")
    .drop_nulls()
    .group_by("word", "document")
    .len()
    .group_by("word")
    .agg("document", "len")
    .with_columns(pl.col("document", "len").cast(pl.List(pl.String)).list.join(","))
    .sink_csv("out", separator="\t", include_header=False, quote_style="never")
)
