"""From a path as the user gives it to the file system that holds it."""

import os
import posixpath
import re
from typing import TYPE_CHECKING

from streamsort.storage.local import LocalStore
from streamsort.storage.store import Store

if TYPE_CHECKING:
    from streamsort.storage.remote import RemoteStore

_URI = re.compile(r"([a-z][a-z0-9+.-]*)://([^/]*)(.*)", re.DOTALL)


def scheme_of(path: str) -> str | None:
    match = _URI.match(path)
    return match[1] if match else None


def is_uri(path: str) -> bool:
    return scheme_of(path) is not None


def is_hadoops(path: str) -> bool:
    """Whether it is reached through Hadoop's client."""
    return scheme_of(path) not in (None, "s3")


def absolute(path: str) -> str:
    """The path as a task, which runs in another folder, can open it, and as a listing gives it."""
    path = path.removeprefix("file://")
    if match := _URI.match(path):
        return f"{match[1]}://{match[2]}{posixpath.normpath('/' + match[3].lstrip('/'))}"
    return os.path.abspath(os.path.expanduser(path))


def store_of(path: str) -> Store:
    return remote_store_of(path) if is_uri(path) else LocalStore()


def remote_store_of(uri: str) -> "RemoteStore":
    # Imported only here, since most runs need neither.
    if scheme_of(uri) == "s3":
        from streamsort.storage.s3 import S3Store

        return S3Store()
    from streamsort.storage.hadoop import HadoopStore

    return HadoopStore()
