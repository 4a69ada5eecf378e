"""From the command's side: the format of a corpus makes no difference to a job."""

import re
from collections import Counter

import pytest

from tests.formats.corpus import WRITERS, as_csv, documents, flat
from tests.formats.reading import save
from tests.support import rows, run, shell, sizes, stored_rows

DOCS = documents()


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_trains_the_same_model(kind):
    run(
        "train", WRITERS[kind](DOCS), "--token-pattern", "[a-zé]+", "-o", "model", *sizes(split=900)
    )
    counts = Counter(
        (word, label)
        for _, label, text in flat(DOCS)
        for word in re.findall("[a-zé]+", text.lower())
    )
    assert stored_rows("model") == sorted((*key, str(count)) for key, count in counts.items())


def test_predictions_line_up_with_the_lines_of_a_file_without_ids():
    run("train", WRITERS["tsv"](DOCS), "-o", "model")
    path = save("new.csv", as_csv([("text",), *((f"{text}\nmore",) for *_, text in DOCS)]))
    predictions = rows(run("classify", path, "--model", "model", *sizes(split=500)))
    assert [id for id, *_ in predictions] == [f"new.csv:{2 + 2 * n}" for n in range(len(DOCS))]


def test_a_bad_row_beyond_the_sample_stops_the_job_with_its_line():
    path = save("t.csv", as_csv(flat(documents(8000))) + "d,news\n")
    done = shell("train", path, "-o", "model", *sizes(split=200_000))
    assert done.returncode == 1
    assert "t.csv, line 8001: expected 3 fields" in done.stderr
    assert "Traceback" not in done.stderr
