"""gensim's skip-gram with its default settings on all cores: DOCUMENTS -> out, its vectors"""

import os
import re
import sys

from gensim.models import Word2Vec

with open(sys.argv[1], encoding="utf-8") as lines, open("words", "w", encoding="utf-8") as words:
    for line in lines:
        print(*re.findall(r"\w+", line.split("\t", 2)[2].lower()), file=words)
# Reading from a file is gensim's fastest way, since its threads then share no lock.
model = Word2Vec(corpus_file="words", sg=1, workers=os.cpu_count())
with open("out", "wb") as out:
    model.wv.save(out)
