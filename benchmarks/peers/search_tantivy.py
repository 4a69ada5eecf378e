"""The ten best documents for each query with Tantivy: INDEX QUERY..."""

import sys

import tantivy

index = tantivy.Index.open(sys.argv[1])
searcher = index.searcher()
for text in sys.argv[2:]:
    query = index.parse_query(text, ["text"], conjunction_by_default=True)
    for score, address in searcher.search(query, 10, count=False).hits:
        print(searcher.doc(address)["id"][0], score, sep="\t")
