"""One small corpus, and a way to write it in each format."""

import csv
import io
import json
import random
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa
from pyarrow import parquet

from tests.formats.reading import save

Document = tuple[str, list[str], str]
NAMES = ("id", "label", "text")
_WORDS = ["the", "rain,", 'said "no"', "café", "हिन्दी", "東京", '5"', "a;b", "it's", "goal", "🙂"]


def documents(count: int = 60) -> list[Document]:
    pick = random.Random(count)
    return [
        (
            f"d{number:03}",
            [pick.choice(["news", "sport", "météo"])],
            "On " + " ".join(pick.choices(_WORDS, k=pick.randint(4, 12))),
        )
        for number in range(count)
    ]


def flat(docs: Iterable[Document]) -> list[tuple[str, str, str]]:
    return [(id, labels[0], text) for id, labels, text in docs]


def as_tsv(rows: Iterable[Sequence[str]]) -> str:
    return "".join("\t".join(row) + "\n" for row in rows)


def as_csv(rows: Iterable[Sequence[str]], **dialect: object) -> str:
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_json_lines(records: Iterable[object]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def _parquet(docs: list[Document]) -> str:
    table = pa.table(list(zip(*flat(docs), strict=True)), NAMES)
    parquet.write_table(table, "docs.parquet", row_group_size=7)
    return "docs.parquet"


def _folders(docs: list[Document]) -> str:
    for id, label, text in flat(docs):
        save(f"docs/{label}/{id}.txt", text)
    return "docs"


WRITERS: dict[str, Callable[[list[Document]], str]] = {
    "tsv": lambda docs: save("docs.tsv", as_tsv(flat(docs))),
    "two columns": lambda docs: save("docs.txt", as_tsv(row[1:] for row in flat(docs))),
    "csv": lambda docs: save("docs.csv", as_csv([NAMES, *flat(docs)])),
    "jsonl": lambda docs: save(
        "docs.jsonl", as_json_lines(dict(zip(NAMES, doc, strict=True)) for doc in docs)
    ),
    "parquet": _parquet,
    "fasttext": lambda docs: save(
        "docs.ft", "".join(f"__label__{label} {text}\n" for _, label, text in flat(docs))
    ),
    "folders": _folders,
}
