"""How tables travel between tasks, and leave the last one as rows."""

import base64
import json
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

from streamsort.columns.spool import pack, unpack
from streamsort.columns.tables import pieces
from streamsort.formats.rows import format_rows, parse_field

# Hadoop holds a line whole in the JVM, several times over.
LINE_BYTES = 4 << 20


class Tagged(NamedTuple):
    """A table whose printable ASCII tag orders it among its key's values, under SORT_VALUES."""

    tag: str
    table: pa.Table


Key = int | str | None
Pairs = Iterator[tuple[Key, Any]]


class TableProtocol:
    """`key TAB tag TAB table`, the table in Arrow's IPC format, compressed, in base64.

    A large table goes as several, each a run of its rows.
    """

    def write(self, key: Key, value: pa.Table | Tagged) -> bytes:
        tag, table = value if isinstance(value, Tagged) else (None, value)
        # Only the standard library's encoder is the same on every node.
        start = json.dumps(key).encode()
        return b"\n".join(
            b"\t".join([start, b"-" if tag is None else f"{tag} {number:06}".encode(), payload])
            for number, payload in enumerate(self._payloads(table))
        )

    def read(self, line: bytes) -> tuple[Key, pa.Table | Tagged]:
        key, tag, payload = line.split(b"\t")[:3]
        table = unpack(self._load(payload))
        return json.loads(key), table if tag == b"-" else Tagged(tag[:-7].decode(), table)

    def _payloads(self, table: pa.Table) -> Iterator[bytes]:
        return (base64.b64encode(pack(piece, "zstd")) for piece in pieces(table, LINE_BYTES))

    def _load(self, payload: bytes) -> bytes:
        return base64.b64decode(payload)


class SharedDiskProtocol(TableProtocol):
    """On one machine a table stays in its task's file, and only its place there is sorted."""

    def __init__(self, folder: str, task: str) -> None:
        self._folder, self._task = folder, task
        self._file: BinaryIO | None = None

    def _payloads(self, table: pa.Table) -> Iterator[bytes]:
        if self._file is None:
            self._file = open(os.path.join(self._folder, self._task), "wb")  # noqa: SIM115
        start, size = self._file.tell(), self._file.write(pack(table))
        self._file.flush()
        yield f"{self._task} {start:015} {size:012}".encode()

    def _load(self, payload: bytes) -> bytes:
        task, start, size = payload.decode().split()
        with open(os.path.join(self._folder, task), "rb") as file:
            file.seek(int(start))
            return file.read(int(size))

    @staticmethod
    def size(line: bytes) -> int:
        """Of the table that a line points to."""
        return int(line.rpartition(b" ")[2])

    def __del__(self) -> None:
        if self._file:
            self._file.close()


class RowProtocol:
    """Writes a table as plain rows, and reads one row back as (None, its fields)."""

    def write(self, key: Key, rows: pa.Table | bytes) -> bytes:
        """Bytes are whole lines that a job has formatted itself."""
        return (rows if isinstance(rows, bytes) else format_rows(rows))[:-1]

    def read(self, line: bytes) -> tuple[None, list[str]]:
        return None, [parse_field(field) for field in line.decode().rstrip("\n").split("\t")]
