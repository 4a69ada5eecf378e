"""Naive Bayes by a word-by-word join in mrjob: DOCUMENTS MODEL_PARTS... --manifest FILE

Each word of each document asks for that word's counts, and the replies meet at the document.
"""

import json
import math
import re
from collections import Counter

from mrjob.job import MRJob
from mrjob.protocol import RawValueProtocol
from mrjob.step import MRStep

WORD = re.compile(r"\w+")
ALPHA = 0.1
RECORD, REQUEST = 0, 1


class ClassifyByJoin(MRJob):
    OUTPUT_PROTOCOL = RawValueProtocol
    SORT_VALUES = True

    def configure_args(self):
        super().configure_args()
        self.add_file_arg("--manifest")

    def steps(self):
        return [
            MRStep(mapper=self.send, reducer=self.answer),
            MRStep(reducer_init=self.load_totals, reducer=self.score),
        ]

    def send(self, _, line):
        first, label, last = line.split("\t", 2)
        if last.isdecimal():
            yield first, (RECORD, label, int(last))
        else:
            for word, times in Counter(WORD.findall(last.lower())).items():
                yield word, (REQUEST, first, times)

    def answer(self, word, values):
        counts = {}
        for kind, name, number in values:
            if kind == RECORD:
                counts[name] = number
            elif counts:
                yield name, (number, counts)

    def load_totals(self):
        with open(self.options.manifest) as file:
            self.model = json.load(file)

    def score(self, document, replies):
        labels, length = self.model["labels"], 0
        scores = {label: math.log(totals["documents"]) for label, totals in labels.items()}
        for times, counts in replies:
            length += times
            for label, count in counts.items():
                scores[label] += times * math.log1p(count / ALPHA)
        for label, totals in labels.items():
            scores[label] -= length * math.log(totals["tokens"] + ALPHA * self.model["vocabulary"])
        yield None, f"{document}\t{max(scores, key=scores.get)}"


if __name__ == "__main__":
    ClassifyByJoin.run()
