"""In-links with Polars, as rows of page, source, source, ...: LINKS -> out"""

import sys

import polars as pl

(
    pl.scan_csv(
        sys.argv[1],
        separator="\t",
        quote_char=None,
        has_header=False,
        schema={"source": pl.String, "target": pl.String},
    )
    .group_by("target")
    .agg(pl.col("source").unique())
    .with_columns(pl.col("source").list.join("\t"))
    .sink_csv("out", separator="\t", include_header=False, quote_style="never")
)
