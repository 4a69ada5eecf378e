"""Running one piece of work through streamsort and its peers, and checking that they agree."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import duckdb

Command = Sequence[object]

# A small parent, because a child's peak memory starts at that of the process that forked it.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(status != 0)
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # The peak of the largest process.


@dataclass(frozen=True)
class Race:
    """Each command runs in an empty folder of its own and writes `out`, a file or a folder."""

    ours: Command
    peers: dict[str, Command] = field(default_factory=dict)
    # Given our `out` and a peer's. The default wants the same rows in any order.
    agree: Callable[[Path, Path], bool] = lambda ours, theirs: digest(ours) == digest(theirs)


class Case(NamedTuple):
    name: str  # To choose it on the command line.
    title: str  # Its row in the table.
    race: Callable[[float], Race]  # Makes the inputs, with their sizes multiplied by this.


def streamsort(*args: object) -> Command:
    return [sys.executable, "-m", "streamsort", *args, "-q"]


def peer(script: str, *args: object) -> Command:
    return [sys.executable, "-P", Path(__file__).parent / "peers" / f"{script}.py", *args]


def measure(command: Command, folder: Path) -> Timing:
    """The whole process, from start to exit."""
    folder.mkdir(parents=True)
    for path in (part for part in command if isinstance(part, Path)):
        _read_through(path)
    wrapped = [sys.executable, "-S", "-c", _MEASURE, "timing", *map(str, command)]
    with (folder / "stdout").open("wb") as stdout:
        subprocess.run(wrapped, cwd=folder, stdout=stdout, check=True)
    seconds, peak = map(float, (folder / "timing").read_text().split())
    return Timing(seconds, peak / (1 << 20 if sys.platform == "darwin" else 1 << 10))


def _read_through(path: Path) -> None:
    """Otherwise whoever runs first would pay for filling the page cache."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as stream:
            while stream.read(1 << 20):
                pass


def read_tsv(path: Path, **columns: str) -> str:
    """SQL for the rows of a file, or of a folder's parts. By default, whole lines."""
    parts = sorted(path.glob("part-*")) if path.is_dir() else [path]
    return (
        f"read_csv({[str(part) for part in parts]}, delim='{chr(9) if columns else chr(1)}', "
        f"quote='', header=false, auto_detect=false, columns={columns or {'line': 'text'}})"
    )


def digest(path: Path) -> object:
    return duckdb.sql(f"select count(*), sum(hash(line)) from {read_tsv(path)}").fetchall()
