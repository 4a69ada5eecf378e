"""An index with Tantivy, on two threads: DOCUMENTS [positions] -> out"""

import os
import sys

import tantivy

schema = tantivy.SchemaBuilder()
schema.add_text_field("id", stored=True, tokenizer_name="raw", index_option="basic")
schema.add_text_field("text", index_option="position" if sys.argv[2:] else "freq")
os.mkdir("out")
writer = tantivy.Index(schema.build(), path="out").writer(heap_size=400_000_000, num_threads=2)
with open(sys.argv[1], encoding="utf-8", newline="\n") as lines:
    for line in lines:
        name, *_, text = line.split("\t", 2)
        writer.add_document(tantivy.Document(id=name, text=text))
writer.commit()
writer.wait_merging_threads()
