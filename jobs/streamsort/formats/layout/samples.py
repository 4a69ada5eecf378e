"""The start of each file, from which its layout is judged."""

import codecs
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any, BinaryIO

from streamsort.errors import StreamsortError
from streamsort.formats.layout.listing import is_hidden, is_note
from streamsort.formats.readers import lines, streams
from streamsort.storage.paths import is_uri, store_of
from streamsort.storage.store import File

_BYTES, _LINES, _MOST_BYTES = 1 << 17, 30, 4 << 20
_TYPICAL_COMPRESSION = 4
_OPENS_AT_ONCE = 8


@dataclass(frozen=True)
class Sample:
    name: str
    file: File
    size: int  # Of all the content, roughly.
    text: bytes = b""  # Whole lines in UTF-8.
    complete: bool = False  # The text is all of the content.
    packed: bool = False
    carriage_returns: bool = False
    member: str | None = None
    parquet: Any = None  # The footer of a Parquet file, which has no text.

    @property
    def suffix(self) -> str:
        name = re.sub(r"\.(gz|gzip|bz2|zst|zstd|xz)$", "", self.name.lower().rpartition("/")[2])
        return name.rpartition(".")[2] if "." in name else ""

    def first_lines(self, count: int) -> list[bytes]:
        return list(
            islice(filter(bytes.strip, io.BytesIO(self.text.removeprefix(lines.BOM))), count)
        )

    def head(self, line_count: int) -> bytes:
        return b"".join(islice(io.BytesIO(self.text), line_count))


def samples(files: dict[str, File], encoding: str) -> Iterator[Sample]:
    """Of files on one file system, in order. A zip file gives one for each member."""

    def take(name: str, stream: BinaryIO | None = None) -> list[Sample]:
        file = files[name]
        with streams.blaming(name), stream or store_of(file.path).open(file.path) as source:
            return _take(Sample(name, file, file.size), source, encoding)

    def is_small(name: str) -> bool:
        return files[name].size <= streams.SMALL_FILE_BYTES

    for small, group in groupby(files, is_small):
        names = list(group)
        path = files[names[0]].path
        if not is_uri(path):
            for name in names:
                yield from take(name)
        elif small:
            contents = store_of(path).read_each([files[name] for name in names])
            for name, content in zip(names, contents, strict=True):
                yield from take(name, io.BytesIO(content))
        else:
            for first in range(0, len(names), _OPENS_AT_ONCE):
                with ThreadPoolExecutor(_OPENS_AT_ONCE) as pool:
                    taken = list(pool.map(take, names[first : first + _OPENS_AT_ONCE]))
                yield from (sample for each in taken for sample in each)


def _take(sample: Sample, stream: BinaryIO, encoding: str) -> list[Sample]:
    packaging, stream = streams.identified(stream)
    if packaging == "parquet":
        return [replace(sample, parquet=_footer(sample.file, stream))]
    if packaging == "zip":
        return list(_members(sample, stream, encoding))
    if packaging:
        sample = replace(sample, packed=True, size=sample.size * _TYPICAL_COMPRESSION)
    return [_with_text(sample, stream, encoding)]


def _members(sample: Sample, stream: BinaryIO, encoding: str) -> Iterator[Sample]:
    import zipfile

    with streams.seekable(stream) as file, zipfile.ZipFile(file) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise StreamsortError(f"{sample.name} is a spreadsheet or the like: save it as CSV")
        for about in archive.infolist():
            member = about.filename.removeprefix("./")
            if about.is_dir() or is_hidden(member) or is_note(member):
                continue
            name = f"{sample.name}/{member}"
            found = Sample(name, sample.file, about.file_size, packed=True, member=about.filename)
            try:
                content: Any = archive.open(about)
            except RuntimeError as error:  # A password, or a rare kind of compression.
                raise StreamsortError(f"{name} cannot be unzipped: {error}") from None
            yield _with_text(found, content, encoding)


def _with_text(sample: Sample, stream: BinaryIO, encoding: str) -> Sample:
    blocks = _checked(sample.name, streams.decompressed(stream, _BYTES), encoding)
    text, complete, returns = bytearray(), False, None
    for block in lines.as_utf8(blocks, encoding):
        text += block
        if returns is None and (b"\n" in block or b"\r" in block[:-1]):
            returns = b"\r" in text and _ends_lines_with_returns(text)
        if len(text) < _BYTES:
            continue
        if returns is None and len(text) > lines.MAX_RECORD_BYTES:
            raise StreamsortError(f"{sample.name}, line 1: {lines.TOO_LONG}")
        if returns is not None and (
            len(text) >= _MOST_BYTES or text.count(b"\r" if returns else b"\n") >= _LINES
        ):
            if text[: text.rfind(b"\r" if returns else b"\n")].strip():
                break
            if len(text) > lines.MAX_RECORD_BYTES:
                raise StreamsortError(f"{sample.name}: {lines.TOO_LONG}")
    else:
        complete = True
        sample = replace(sample, size=len(text))
        text += b"\n"
    text = text.replace(b"\r", b"\n") if returns else text
    del text[lines.last_line_end(text) :]
    return replace(sample, text=bytes(text), complete=complete, carriage_returns=bool(returns))


def _ends_lines_with_returns(text: bytearray) -> bool:
    # Such files may still have line feeds inside quoted fields, the last of them cut short.
    outside = re.sub(rb'(?<![^\r,;\t])"(?:[^"]|"")*+(?:"|\Z)', b"", text)
    return b"\n" not in outside and b"\r" in outside


def _checked(name: str, blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """The same blocks, unless the first shows that this is not text in the given encoding."""
    head = next(blocks, b"")
    if head[257:262] == b"ustar":
        raise StreamsortError(f"{name} is a tar archive: unpack it first")
    if packaging := streams.packaging(head):
        raise StreamsortError(f"{name} holds a {packaging} file: unpack it first")
    if not encoding.startswith(("utf-16", "utf-32")):
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise StreamsortError(f"{name}, line 1: it looks like UTF-16: give --encoding utf-16")
        if head.startswith(lines.BOM) and encoding != "utf-8":
            raise StreamsortError(f"{name} is marked as UTF-8: leave out --encoding")
        if 0 in head and head.count(0) > len(head) // 4:
            raise StreamsortError(f"{name} is not text in {encoding.upper()}: see --encoding")
    yield head
    yield from blocks


def _footer(file: File, stream: BinaryIO) -> Any:
    from pyarrow import parquet

    def last(count: int) -> bytes:
        with store_of(file.path).open(file.path, max(file.size - count, 0)) as tail:
            return tail.read()

    if not stream.seekable():
        tail = last(1 << 16)
        length = int.from_bytes(tail[-8:-4], "little") + 8
        stream = io.BytesIO(last(length) if length > len(tail) and tail[-4:] == b"PAR1" else tail)
    return parquet.read_metadata(stream)
