import pytest

from streamsort.formats.options import default_options
from streamsort.formats.shapes import TRAINING
from streamsort.formats.survey import survey


@pytest.mark.parametrize("broken", ["", "a\n", 'a,"unclosed\n'])
def test_small_files_read_together_keep_their_own_rows_and_faults(broken, tmp_path):
    for number in range(80):
        ending = f"\n{broken}" if number == 70 else "\r\n" * (number % 2)
        content = f'\ufefflabel,text\na,"text, {number}"{ending}'
        (tmp_path / f"{number:02}.csv").write_bytes(content.encode())
    options, bad = default_options(TRAINING, max_bad=1), []
    splits = survey([str(tmp_path)], TRAINING, options, str(tmp_path)).splits(10**6, remote=False)
    texts = [text for table in splits[0].reader(splits, bad.append) for text in table["text"]]
    assert list(map(str, texts)) == [f"text, {number}" for number in range(80)]
    assert [(row.name[-6:], row.line) for row in bad] == [("70.csv", 3)] * bool(broken)
