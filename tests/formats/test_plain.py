"""Plain text, fastText's lines, and the shapes that jobs declare for themselves."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from streamsort.errors import StreamsortError
from streamsort.formats.shapes import LINES, TRAINING, UNLABELLED, Column, Shape
from tests.formats.corpus import as_json_lines
from tests.formats.reading import read, save


def on_earth(table):
    yield np.abs(table["latitude"].to_numpy()) > 90, "its latitude is out of range"


PLACES = Shape(
    (Column("name"), Column("latitude", ("lat",), "float64"), Column("people", (), "int64")),
    headerless=(("", "name", "latitude", "people"),),
    check=on_earth,
    unquoted_widths=(4,),
)


def test_fasttext_labels_are_anywhere_in_the_line():
    content = "__label__a __label__b one two\nthree __label__é\n__label__a x__label__y _\n"
    assert read(save("t.txt", content), shape=TRAINING).rows == [
        (["a", "b"], "one two"),
        (["é"], "three"),
        (["a"], "x__label__y _"),
    ]


def test_prose_is_not_cut_at_its_commas_or_tabs():
    texts = ["Well, that is that.", "\tIt rained all day, sadly.", '"Go on, then', "By noon, yes"]
    assert read(save("t.txt", "\n".join(texts)), shape=UNLABELLED).column(1) == texts


def test_format_overrides_the_extension():
    path = save("t.csv", "a,b\tc\n")
    assert read(path, "--format=text", shape=UNLABELLED).rows == [("t.csv:1", "a,b\tc")]
    assert read(path, "--format=tsv", shape=TRAINING).rows == [(["a,b"], "c")]


def test_plain_text_cannot_train():
    with pytest.raises(StreamsortError, match="plain text, which has no label column"):
        read(save("t.txt", "one line\nand another\n"))


def test_lines_come_as_they_are():
    path = save("t.csv", '\ufeff# id,text\r\n\r\n"a\tb \r\n')
    assert read(path, shape=LINES).rows == [("t.csv:1", "# id,text"), ("t.csv:3", '"a\tb ')]


def test_a_declared_shape_reads_from_every_table_format():
    records = [{"Name": "Oslo", "lat": 59.91, "people": 7}, {"Name": "X", "lat": 91, "people": 0}]
    parquet.write_table(pa.Table.from_pylist(records), "t.parquet")
    for path in (
        "t.parquet",
        save("t.jsonl", as_json_lines(records)),
        save("t.csv", "people;Lat;name\n7; +59.91;Oslo\n0;91;X\n"),
        save("t.txt", "1\tOslo\t59.91\t7\n2\tX\t91\t0\n"),
    ):
        result = read(path, "--max-bad=1", shape=PLACES)
        assert result.rows == [("Oslo", 59.91, 7)]
        assert result.bad[0].endswith("its latitude is out of range")


def test_quotes_are_characters_in_a_dump_that_never_quotes():
    assert read(save("t.txt", '1\t"Oslo"\t1\t2\n'), shape=PLACES).rows == [('"Oslo"', 1, 2)]


@pytest.mark.parametrize("row", ["b\t\t1", "b\tnan\t1", "b\t1,5\t1", "b\t1e999\t1", "b\t1\t1.5"])
def test_a_value_that_is_not_a_number_is_a_bad_row(row):
    path = save("t.tsv", f"name\twhere\tpeople\na\t-.5\t3\n{row}\n")
    result = read(path, "--latitude-field=where", "--max-bad=1", shape=PLACES)
    assert result.rows == [("a", -0.5, 3)]
    assert "line 3: its" in result.bad[0]
    assert result.bad[0].endswith("number")
