"""Naive Bayes counts with Polars: DOCUMENTS [words | bigrams | characters] -> out"""

import sys

import polars as pl

path, features = [*sys.argv[1:], "words"][:2]
schema = dict.fromkeys(["id", "label", "text"], pl.String)
if path.endswith(".parquet"):
    documents = pl.scan_parquet(path)
elif path.endswith(".jsonl"):
    documents = pl.scan_ndjson(path, schema=schema)
elif path.endswith(".csv"):
    documents = pl.scan_csv(path, schema=schema)
else:
    documents = pl.scan_csv(path, separator="\t", quote_char=None, has_header=False, schema=schema)

word, text = pl.col("word"), pl.col("text")
if features == "characters":  # Each text ends in a full stop, so no pair crosses into the next.
    tokens = documents.select(word=text.str.split(""), label="label").explode("word")
    tokens = tokens.with_columns(pl.when(~word.is_in(["，", "。"])).then(word))
    tokens = pl.concat([tokens, tokens.with_columns(word + word.shift(-1))])
else:
    found = text.str.to_lowercase().str.extract_all(r"[\pL\pM\pN_]+")
    lists = documents.select(word=found, label="label")
    tokens = lists.explode("word")
    if features == "bigrams":
        pairs = lists.with_columns(after=word.list.shift(-1)).explode("word", "after")
        tokens = pl.concat([tokens, pairs.select(word + " " + pl.col("after"), "label")])

counts = tokens.drop_nulls().group_by("word", "label").len()
counts.sink_csv("out", separator="\t", include_header=False, quote_style="never")
