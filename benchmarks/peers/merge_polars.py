"""Adding the counts of models with Polars: MODEL... -> out"""

import sys

import polars as pl

parts = [f"{model}/part-*" for model in sys.argv[1:]]
schema = {"word": pl.String, "label": pl.String, "count": pl.Int64}
rows = pl.scan_csv(parts, separator="\t", quote_char=None, has_header=False, schema=schema)
counts = rows.group_by("word", "label").sum()
counts.sink_csv("out", separator="\t", include_header=False, quote_style="never")
