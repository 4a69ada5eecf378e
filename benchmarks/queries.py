"""Times queries from Python on an index of 1 GB: python -m benchmarks.queries [QUERY...]"""

import sys
import time

from benchmarks.corpora import real
from benchmarks.suites.index import built
from streamsort.index.search import Searcher

QUERIES = [
    "aardvark",
    "space shuttle",
    "(hockey OR baseball) season NOT playoffs",
    '"space shuttle" launch',
    "the",
    "the of and",
    '"of the"',
    '"to be or not to be"',
]


def main() -> None:
    path = built(real(1000), "--positions")
    print("| Query | Milliseconds, with opening the index (best of 3) |\n| --- | ---: |")
    for query in sys.argv[1:] or QUERIES:
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            Searcher(path).search(query)
            seconds.append(time.perf_counter() - start)
        print(f"| `{query}` | {1000 * min(seconds):.0f} |")


if __name__ == "__main__":
    main()
