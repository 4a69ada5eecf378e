import pyarrow as pa
import pytest

from streamsort.errors import StreamsortError
from streamsort.mapreduce import join, protocols


def keyed(keys, **columns):
    return pa.table({"key": pa.array(keys).dictionary_encode(), **columns})


def test_values_out_of_order_are_noticed():
    [(_, record)] = join.offer(keyed(["a"], value=[1]), 1)
    _, (_, request) = join.request("here", pa.table({"n": [0]}), keyed(["a"], slot=[0]), 1)
    assert len(list(join.answer(0, iter([record, request])))) == 1
    for values in [request, record], [record, request, record]:
        with pytest.raises(StreamsortError, match="out of order"):
            list(join.answer(0, iter(values)))


def test_a_large_table_travels_as_short_lines_that_sort_back_into_order(monkeypatch):
    monkeypatch.setattr(protocols, "LINE_BYTES", 400)
    protocol, table = protocols.TableProtocol(), pa.table({"n": range(1000)})
    lines = protocol.write("tab\té", protocols.Tagged("0", table)).split(b"\n")
    assert len(lines) > 10
    keys, values = zip(*(protocol.read(line + b"\t") for line in sorted(lines)), strict=True)
    assert set(keys) == {"tab\té"}
    assert join.meet(iter(values))[0].equals(table)
