"""The accuracy of each variant and alpha with scikit-learn: DOCUMENTS -> out

It holds out one part, which is the quickest way that it has, and counts the words once.
"""

import sys

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import ComplementNB, MultinomialNB

with open(sys.argv[1], encoding="utf-8", newline="\n") as lines:
    _, labels, texts = zip(*(line.split("\t", 2) for line in lines), strict=True)
counts = CountVectorizer(token_pattern=r"\w+").fit_transform(texts)
held = min(len(labels) // 5, 20_000)
with open("out", "w") as out:
    for variant in MultinomialNB, ComplementNB:
        for alpha in 0.01, 0.03, 0.1, 0.3, 1, 3, 10:
            model = variant(alpha=alpha).fit(counts[held:], labels[held:])
            print(model.score(counts[:held], labels[:held]), file=out)
