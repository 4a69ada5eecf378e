"""Naive Bayes predictions with Polars and SciPy: DOCUMENTS WEIGHTS [evaluate] -> out

WEIGHTS is a folder that classify_sklearn.py fitted, so this loads finished log probabilities.
"""

import sys

import numpy as np
import polars as pl
from scipy.sparse import csr_array

documents, folder = sys.argv[1:3]
vocabulary = pl.scan_parquet(f"{folder}/words.parquet").with_row_index("column")
model = np.load(f"{folder}/weights.npz")

schema = dict.fromkeys(["id", "label", "text"], pl.String)
table = pl.read_csv(documents, separator="\t", quote_char=None, has_header=False, schema=schema)
tokens = (
    table.lazy()
    .with_row_index("row")
    .select("row", word=pl.col("text").str.to_lowercase().str.extract_all(r"[\pL\pM\pN_]+"))
    .explode("word")
    .join(vocabulary, on="word", maintain_order="left")
    .select("row", "column")
    .collect(engine="streaming")
)
weights = model["weights"]
offsets = np.searchsorted(tokens["row"].to_numpy(), np.arange(len(table) + 1, dtype=np.uint32))
parts = np.ones(len(tokens)), tokens["column"].to_numpy().view(np.int32), offsets.astype(np.int32)
scores = csr_array(parts, (len(table), len(weights))) @ weights + model["priors"]
predicted = pl.Series(model["labels"]).gather(scores.argmax(axis=1))
if sys.argv[3:]:
    rows = table.select("label", predicted=predicted).group_by("label", "predicted").len()
else:
    chances = 1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)
    rows = pl.DataFrame({"id": table["id"], "label": predicted, "probability": chances})
rows.write_csv("out", separator="\t", include_header=False, quote_style="never")
