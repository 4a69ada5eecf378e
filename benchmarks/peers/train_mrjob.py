"""Naive Bayes counts as textbooks write them in mrjob: a record for each word, and a combiner."""

import re

from mrjob.job import MRJob
from mrjob.protocol import RawValueProtocol

WORD = re.compile(r"\w+")


class CountWords(MRJob):
    OUTPUT_PROTOCOL = RawValueProtocol

    def mapper(self, _, line):
        _, label, text = line.split("\t", 2)
        for word in WORD.findall(text.lower()):
            yield (word, label), 1

    def combiner(self, key, counts):
        yield key, sum(counts)

    def reducer(self, key, counts):
        yield None, "\t".join([*key, str(sum(counts))])


if __name__ == "__main__":
    CountWords.run()
