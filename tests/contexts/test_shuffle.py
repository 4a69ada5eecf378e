"""On a cluster, a large table arrives as several."""

import pytest

from streamsort.columns.tables import pieces
from streamsort.mapreduce.protocols import SharedDiskProtocol
from tests.contexts import cases
from tests.support import run, sizes


@pytest.mark.parametrize(
    "case", ["contexts-concordance", "similar", "cluster-steps", "cluster-tree"]
)
def test_tables_in_pieces_give_the_same_result(case, tmp_path_factory, monkeypatch):
    for name in "cli", "run":
        monkeypatch.setattr(cases, name, lambda *args: run(*args, "-r", "inline"))
    expected = cases.CASES[case](tmp_path_factory.mktemp("whole"), [])
    write = SharedDiskProtocol._payloads

    def write_in_pieces(protocol, table):
        return (line for piece in pieces(table, 800) for line in write(protocol, piece))

    monkeypatch.setattr(SharedDiskProtocol, "_payloads", write_in_pieces)
    assert cases.CASES[case](tmp_path_factory.mktemp("pieces"), sizes(buckets=3)) == expected
