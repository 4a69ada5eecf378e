"""Naive Bayes with scikit-learn: `fit DOCUMENTS FOLDER`, then `predict DOCUMENTS FOLDER` -> out

`each` predicts one document at a time.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

action, documents, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
with open(documents, encoding="utf-8", newline="\n") as lines:
    ids, labels, texts = zip(*(line.split("\t", 2) for line in lines), strict=True)

if action == "fit":
    import polars as pl
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB

    vectoriser = CountVectorizer(token_pattern=r"\w+")
    model = MultinomialNB(alpha=0.1).fit(vectoriser.fit_transform(texts), labels)
    folder.mkdir()
    (folder / "model.pickle").write_bytes(pickle.dumps((vectoriser, model)))
    words = pl.DataFrame({"word": vectoriser.get_feature_names_out().tolist()})
    words.write_parquet(folder / "words.parquet")
    weights, priors = np.ascontiguousarray(model.feature_log_prob_.T), model.class_log_prior_
    np.savez(folder / "weights.npz", weights=weights, priors=priors, labels=model.classes_)
else:
    vectoriser, model = pickle.loads((folder / "model.pickle").read_bytes())
    batches = [[text] for text in texts] if action == "each" else [texts]
    chances = np.vstack([model.predict_proba(vectoriser.transform(batch)) for batch in batches])
    rows = zip(ids, model.classes_[chances.argmax(axis=1)], chances.max(axis=1), strict=True)
    with open("out", "w", encoding="utf-8") as out:
        out.writelines(f"{name}\t{label}\t{chance}\n" for name, label, chance in rows)
