import json

import pytest

from streamsort.errors import StreamsortError
from streamsort.formats.shapes import OPTIONALLY_LABELLED
from tests.formats.corpus import as_json_lines
from tests.formats.reading import read, save

GOOD = '{"id": "a", "label": "x", "text": "fine"}\n'


@pytest.mark.parametrize(
    ("label", "labels"),
    [
        (3, ["3"]),
        (1.0, ["1"]),
        (0.5, ["0.5"]),
        (True, ["true"]),
        ("Health, Beauty", ["Health, Beauty"]),
        ([" b", "a", "b", ""], ["b", "a"]),
        ([2, 1], ["2", "1"]),
        ("2024-01-02", ["2024-01-02"]),
    ],
)
def test_values_read_the_same_alone_and_among_other_types(label, labels):
    line = as_json_lines(
        [{"id": 12345678901234567, "label": label, "text": "a\n🙂", "x": {"y": []}}]
    )
    expected = ("12345678901234567", labels, "a\n🙂")
    assert read(save("alone.jsonl", line)).rows == [expected]
    assert read(save("mixed.jsonl", GOOD + line)).rows[1] == expected


def test_keys_in_any_case_and_order_with_blank_lines():
    content = '\ufeff{"Body": "one", "CLASS": "x"}\r\n\r\n {"class": "y", "body": null}\r\n'
    assert read(save("t", content)).rows == [("t:1", ["x"], "one"), ("t:3", ["y"], "")]


def test_text_fields_are_joined():
    path = save("t.jsonl", as_json_lines([{"head": "A", "story": "b c", "k": "x"}]))
    result = read(path, "--text-field=head", "--text-field=story", "--label-field=3")
    assert result.rows == [("t.jsonl:1", ["x"], "A b c")]


def test_labels_may_be_missing_where_they_are_optional():
    path = save("t.jsonl", GOOD + '{"id": "b", "text": "more"}\n')
    assert read(path, shape=OPTIONALLY_LABELLED).column(1) == [["x"], []]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"id": "b", "label": "x", "text": "cut', "it is not one whole JSON object"),
        (GOOD.strip().encode() * 2, "it is not one whole JSON object"),
        (b"null", "it is not a JSON object"),
        (b'{"id": "b", "label": "x"}', "it has no 'text' key"),
        (b'{"id": "b", "label": null, "text": ""}', "it has no label"),
        (b'{"id": "b", "label": [], "text": ""}', "it has no label"),
        (b'{"id": "b", "label": "x", "text": {"a": 1}}', "its 'text' is not a string"),
        (b'{"id": "b", "label": "x", "text": "caf\xe9"}', "it is not valid UTF-8"),
        (b'{"id": "b", "label": ["caf\xe9"], "text": ""}', "it is not valid UTF-8"),
        (b'{"id": "b", "label": "x", "text": "\\ud83d"}', "it is not valid UTF-8"),
    ],
)
def test_bad_rows(line, reason):
    result = read(save("t.jsonl", GOOD.encode() + line + b"\n" + GOOD.encode()), "--max-bad=1")
    assert result.rows == [("a", ["x"], "fine")] * 2
    (bad,) = result.bad
    assert bad.startswith(f"t.jsonl, line 2: {reason}")


@pytest.mark.parametrize("name", ["t.json", "t"])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_is_refused_with_a_remedy(name, indent):
    with pytest.raises(StreamsortError, match=r"not JSON Lines.*jq"):
        read(save(name, json.dumps([json.loads(GOOD)] * 3, indent=indent)))
