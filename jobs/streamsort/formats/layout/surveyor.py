"""From listed files to parts: each file's layout, checked against a sample."""

import argparse
import re
from collections.abc import Collection, Hashable, Iterator

import numpy as np

from streamsort.errors import StreamsortError
from streamsort.formats.bad_rows import BadRow
from streamsort.formats.layout.dialects import whole_records
from streamsort.formats.layout.folders import documents_in
from streamsort.formats.layout.listing import Listing, is_note
from streamsort.formats.layout.names import LayoutError, column_called
from streamsort.formats.layout.parts import LinePart, PackedPart, ParquetPart, Part
from streamsort.formats.layout.readers import reader_for
from streamsort.formats.layout.samples import Sample, samples
from streamsort.formats.layout.tables import canonical_reader
from streamsort.formats.readers.line_reader import LineReader
from streamsort.formats.readers.parquet import ParquetReader
from streamsort.formats.shapes import Shape
from streamsort.formats.splits import Reader, Split
from streamsort.storage.paths import is_uri
from streamsort.storage.store import File

# After so many files, one that starts as an earlier one did is taken to be laid out as it is.
_FILES_TO_CHECK = 50


class Surveyor:
    def __init__(self, shape: Shape, options: argparse.Namespace, labels: Collection[str]) -> None:
        self._shape, self._options, self._labels = shape, options, labels
        self._bad_rows = self._checked = 0
        self._known: dict[Hashable, tuple[bytes, LineReader]] = {}

    def parts(self, listing: Listing) -> Iterator[Part]:
        if listing.canonical:
            reader = canonical_reader(self._shape)
            for name, file in listing.files.items():
                yield LinePart(_whole(name, file, file.size, reader), reader, 1)
        elif documents := documents_in(listing, self._shape, self._options):
            folder_reader, files = documents
            splits = [_whole(name, file, file.size, folder_reader) for name, file in files.items()]
            next(folder_reader(splits[:_FILES_TO_CHECK], self._count), None)
            yield from map(Part, splits)
        else:
            files = {n: f for n, f in listing.files.items() if not (listing.folder and is_note(n))}
            for sample in samples(files, self._options.encoding):
                if found := self._reader(sample):
                    yield _part(sample, found)

    def _reader(self, sample: Sample) -> LineReader | ParquetReader | None:
        look = self._look(sample)
        if self._checked >= _FILES_TO_CHECK and look in self._known:
            head, known = self._known[look]
            if sample.text.startswith(head):
                return known
        try:
            reader = reader_for(sample, self._shape, self._options, self._labels)
        except LayoutError as error:
            raise StreamsortError(f"{sample.name}: {error}") from None
        if isinstance(reader, LineReader):
            split = _whole(sample.name, sample.file, sample.size, reader)
            list(reader.read(split, [whole_records(sample, reader.dialect)], self._count))
            self._known[look] = sample.head(reader.preamble), reader
        elif reader and self._checked < _FILES_TO_CHECK and not is_uri(sample.file.path):
            next(reader([_whole(sample.name, sample.file, 0, reader)], self._count), None)
        self._checked += 1
        return reader

    def _look(self, sample: Sample) -> Hashable:
        """What is quick to see of a file's layout."""
        line = b"".join(sample.first_lines(1)).decode(errors="replace")
        if line.startswith("{"):
            names = re.findall(r'"([^"]*)"\s*:', line)
        else:
            cells = re.split(r"[\t,;|]", line, maxsplit=20)
            names = [cell for cell in cells if len(cell) < 40 and column_called(cell, self._shape)]
        packing = sample.carriage_returns, sample.member, bool(sample.parquet)
        return sample.suffix, *packing, line.count("\t"), _quote_beside_tab(sample.text), *names

    def _count(self, row: BadRow) -> None:
        self._bad_rows += 1
        if self._bad_rows > (limit := self._options.max_bad):
            advice = f"more than {limit} bad rows" if limit else "--max-bad N skips N bad rows"
            raise StreamsortError(f"{row.describe()} ({advice})")


def _quote_beside_tab(text: bytes) -> bool:
    """`in` is ten times slower for two bytes than for one, which tells with thousands of files."""
    if b'"' not in text:
        return False
    data = np.frombuffer(text, np.uint8)
    tabs, quotes = data == ord("\t"), data == ord('"')
    return bool((tabs[1:] & quotes[:-1]).any() or (tabs[:-1] & quotes[1:]).any())


def _whole(name: str, file: File, size: int, reader: Reader) -> Split:
    return Split(name, file.path, 0, file.size, size, reader, whole=True)


def _part(sample: Sample, reader: LineReader | ParquetReader) -> Part:
    if isinstance(reader, ParquetReader):
        groups = map(sample.parquet.row_group, range(sample.parquet.num_row_groups))
        sizes = [(group.num_rows, group.total_byte_size) for group in groups]
        size = sum(size for _, size in sizes)
        return ParquetPart(_whole(sample.name, sample.file, size, reader), sizes)
    whole = _whole(sample.name, sample.file, sample.size, reader)
    encoding = reader.check.encoding
    # These have no line feed bytes to cut at, or cannot be decoded from the middle.
    indivisible = "\n".encode(encoding) != b"\n" or encoding.startswith("iso2022")
    if sample.packed and not is_uri(sample.file.path):
        return PackedPart(whole, reader)
    if sample.packed or sample.carriage_returns or indivisible:
        return Part(whole)
    # No encoding takes over twice the bytes of UTF-8.
    return LinePart(whole, reader, 2 * len(sample.head(reader.preamble)) + 1)
