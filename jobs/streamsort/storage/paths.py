"""From a path as the user gives it to the file system that holds it."""

import os
import re

from streamsort.errors import StreamsortError
from streamsort.storage.local import LocalStore
from streamsort.storage.store import Store

_SCHEME = re.compile(r"([a-z][a-z0-9]*)://")


def is_uri(path: str) -> bool:
    return _SCHEME.match(path) is not None


def absolute(path: str) -> str:
    """The path as a task, which runs in another folder, can open it."""
    path = path.removeprefix("file://")
    return path.rstrip("/") if is_uri(path) else os.path.abspath(os.path.expanduser(path))


def store_of(path: str) -> Store:
    if not is_uri(path):
        return LocalStore()
    raise StreamsortError(f"{path}: only local, hdfs:// and s3:// paths can be used")
