"""Context counts with Polars: DOCUMENTS -> out. Pairs are counted one way, then mirrored."""

import sys

import polars as pl

WINDOW = 5
names = ["id", "label", "text"]
tokens = (
    pl.scan_csv(
        sys.argv[1],
        separator="\t",
        quote_char=None,
        has_header=False,
        schema=dict.fromkeys(names, pl.String),
    )
    .select(pl.col("text").str.to_lowercase().str.extract_all(r"[\pL\pM\pN_]+").alias("word"))
    .with_row_index("document")
    .explode("word")
    .drop_nulls()
    .with_columns(pl.col("word").cast(pl.Categorical))
    .collect(engine="streaming")
    .lazy()
)
forward = (
    pl.concat(
        tokens.with_columns(
            context=pl.col("word").shift(-distance), later=pl.col("document").shift(-distance)
        ).filter(pl.col("document") == pl.col("later"))
        for distance in range(1, WINDOW + 1)
    )
    .group_by("word", "context")
    .len()
    .collect(engine="streaming")
    .lazy()
)
(
    pl.concat([forward, forward.select(word="context", context="word", len="len")])
    .group_by("word", "context")
    .sum()
    .sink_csv("out", separator="\t", include_header=False, quote_style="never")
)
