"""Times streamsort and textbook mrjob on the one-node cluster, and checks that they agree.

cluster/run python -m benchmarks.hadoop
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb

from benchmarks.corpora import generated
from benchmarks.race import Command, digest, peer, read_tsv

# So that both sides run two tasks at a time.
SAME_CONTAINERS = [f"-Dmapreduce.{kind}.memory.mb=2048" for kind in ("map", "reduce")]
TEXTBOOK = [
    *("-r", "hadoop", "--python-bin", sys.executable, "--no-bootstrap-mrjob", *SAME_CONTAINERS),
    *("-Dmapreduce.job.reduces=2", "-Dmapreduce.job.reduce.slowstart.completedmaps=1.0"),
    *("-Dmapreduce.map.speculative=false", "-Dmapreduce.reduce.speculative=false"),
]


class Result(NamedTuple):
    seconds: float
    task_seconds: float
    shuffled: int
    output: Path


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.hadoop", description=__doc__)
    parser.add_argument("--train", type=float, default=1000, metavar="MB", help="0 leaves it out")
    parser.add_argument("--join", type=float, default=20, metavar="MB", help="0 leaves it out")
    parser.add_argument("--no-peers", action="store_true", help="time only streamsort")
    options = parser.parse_args()
    if "CLUSTER_DIR" not in os.environ:
        parser.error("run this through cluster/run")

    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", work / "bare"], check=True)
        nodes = ["-r", "hadoop", "--python-bin", work / "bare/bin/python", "-v"]
        ours = [sys.executable, "-m", "streamsort"]
        # This leaves the archive of dependencies cached.
        time_job([*ours, "train", generated(1), *nodes], work / "warm")

        def race(title: str, command: Command, textbook: Command, rows: Callable[[Path], object]):
            ours = time_job([*command, *nodes], work / f"{title.split()[0]}-ours")
            show(title, "streamsort", ours)
            if not options.no_peers:
                theirs = time_job([*textbook, *TEXTBOOK], work / f"{title.split()[0]}-theirs")
                show(title, "textbook mrjob", theirs)
                if rows(ours.output) != rows(theirs.output):
                    sys.exit(f"{title}: the two disagree")

        print("| Work | Job | Seconds | Seconds in tasks | MB shuffled | MB written |")
        print("| --- | --- | ---: | ---: | ---: | ---: |")
        if megabytes := options.train:
            documents = put(generated(megabytes))
            textbook = peer("train_mrjob", documents)
            race(f"train {megabytes:,g} MB", [*ours, "train", documents], textbook, digest)
        if megabytes := options.join:
            local = work / "model"
            subprocess.run([*ours, "train", generated(megabytes), "-o", local, "-q"], check=True)
            model, documents = put(local), put(generated(megabytes, seed=1))
            joined = [*ours, "classify", documents, "--model", model, "--strategy", "join"]
            inputs = [documents, f"{model}/part-*", "--manifest", local / "_streamsort.json"]
            race(f"join {megabytes:,g} MB", joined, peer("classify_mrjob", *inputs), labels)


def put(path: Path) -> str:
    subprocess.run(["hadoop", "fs", "-put", path, "/"], check=True)
    return f"hdfs:///{path.name}"


def time_job(command: Command, local: Path) -> Result:
    """The whole command, from HDFS to HDFS. The other figures are Hadoop's counters."""
    output, start = f"hdfs:///outputs/{local.name}", time.perf_counter()
    done = subprocess.run([*map(str, command), "-o", output], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    subprocess.run(["hadoop", "fs", "-get", output, local], check=True)

    def total(counter: str) -> int:
        return sum(map(int, re.findall(rf"{counter}=(\d+)", done.stderr)))

    in_tasks = total(r"Total time spent by all \w+ tasks \(ms\)") / 1000
    return Result(seconds, in_tasks, total("Reduce shuffle bytes"), local)


def labels(output: Path) -> object:
    lines = f"select split(line, chr(9))[1:2] as pair from {read_tsv(output)}"
    return duckdb.sql(f"select count(*), sum(hash(pair)) from ({lines})").fetchall()


def show(title: str, job: str, result: Result) -> None:
    written = sum(part.stat().st_size for part in result.output.glob("part-*"))
    figures = [result.seconds, result.task_seconds, result.shuffled / 1e6, written / 1e6]
    print(f"| {title} | {job} | {' | '.join(f'{n:,.0f}' for n in figures)} |", flush=True)


if __name__ == "__main__":
    main()
