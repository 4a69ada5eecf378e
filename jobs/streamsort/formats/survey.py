"""The launcher's look at an input, before any task starts."""

import argparse
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from streamsort.errors import StreamsortError
from streamsort.formats.layout.listing import listings
from streamsort.formats.layout.parts import Part
from streamsort.formats.layout.surveyor import Surveyor
from streamsort.formats.readers.streams import blaming
from streamsort.formats.shapes import Shape
from streamsort.formats.splits import Input, Split


def survey(
    paths: Sequence[str],
    shape: Shape,
    options: argparse.Namespace,
    scratch: str,
    known_labels: Collection[str] = (),
) -> Input:
    """List the files, work out how each is laid out, and check a sample of each.

    Pipes are copied into the local folder `scratch`. `known_labels` tell `label<TAB>text`
    from `id<TAB>text` where the shape accepts both.
    """
    surveyor = Surveyor(shape, options, known_labels)
    files: list[str] = []
    parts: list[Part] = []
    for path in paths:
        with blaming(path):
            found = listings(path, scratch)
        if not any(listing.files or listing.canonical for listing in found):
            raise StreamsortError(f"{path}: there are no files to read")
        for listing in found:
            files += (file.path for file in listing.files.values())
            parts += surveyor.parts(listing)
    return _Surveyed(list(dict.fromkeys(files)), parts)


@dataclass(frozen=True)
class _Surveyed:
    paths: Sequence[str]
    parts: Sequence[Part]

    @property
    def size(self) -> int:
        return sum(part.whole.size for part in self.parts)

    def splits(self, size: int, remote: bool) -> list[Split]:
        return [split for part in self.parts for split in part.splits(size, remote)]
