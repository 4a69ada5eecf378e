"""Telling a folder of documents from a folder of tables."""

import argparse
from itertools import islice

from streamsort.errors import StreamsortError
from streamsort.formats.layout.listing import Listing
from streamsort.formats.layout.readers import format_of
from streamsort.formats.layout.samples import samples
from streamsort.formats.readers.folders import FolderReader
from streamsort.formats.readers.records import checker
from streamsort.formats.shapes import Shape
from streamsort.storage.store import File

_FILES_TO_JUDGE = 15


def documents_in(
    listing: Listing, shape: Shape, options: argparse.Namespace
) -> tuple[FolderReader, dict[str, File]] | None:
    """The reader and its files, if each file of the listing is one document."""
    root, label = listing.folder, shape.column("label")
    if (
        root is None
        or label is None
        or listing.canonical
        or options.format not in (None, "folders")
    ):
        return None
    # Files beside the labels' folders describe the data.
    nested = {name: file for name, file in listing.files.items() if "/" in name[len(root) :]}
    if not options.format:
        if len(nested) <= len(listing.files) / 2 or not _are_prose(nested, shape, options):
            return None
        deep = next((name for name in nested if name[len(root) :].count("/") > 1), None)
        if deep and label.kept:
            raise StreamsortError(
                f"{deep}: it is unclear which folder is the label: name the folder that holds "
                "the labels' folders, or give --format folders to take the outermost"
            )
    files = nested if nested and (label.required or not options.format) else listing.files
    return FolderReader(root, checker(shape, options)), files


def _are_prose(files: dict[str, File], shape: Shape, options: argparse.Namespace) -> bool:
    spread = dict(islice(files.items(), 0, None, len(files) // _FILES_TO_JUDGE + 1))
    found = [s for s in samples(spread, options.encoding) if s.parquet or s.first_lines(1)]
    return sum(format_of(s, shape, options) == "text" for s in found) >= max(len(found) / 2, 1)
