"""One of Hadoop's tasks as several processes, with small scripts in place of the job."""

import os
import random
import subprocess
import sys
from collections import defaultdict

import pytest

DIVIDE = """
import sys
from streamsort.mapreduce.runners.dividing import run_divided
sys.exit(run_divided([sys.executable, "-S", "-c", sys.argv[1]], int(sys.argv[2])))
"""
SIGN_LINES = """
import os, sys
for line in sys.stdin.buffer:
    for piece in sys.argv[1].encode(), b"\\t", line:
        os.write(1, piece)
"""


def divide(script, count, lines, task=0):
    env = os.environ | {"mapreduce_task_partition": str(task), "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-c", DIVIDE, script, str(count)]
    return subprocess.run(command, input=b"".join(lines), env=env, capture_output=True, timeout=60)


@pytest.mark.parametrize("count", [2, 3])
def test_each_key_goes_to_one_process_and_lines_come_back_whole(count):
    chance = random.Random(count)
    payloads = (b"x" * chance.choice([0, 10, 200_000]) for _ in range(100))
    lines = sorted(b"%d\t%d\t%s\n" % (chance.randrange(15), *each) for each in enumerate(payloads))

    seen = defaultdict(list)
    for line in divide(SIGN_LINES, count, lines, task=2).stdout.splitlines(keepends=True):
        switch, _, given = line.partition(b"\t")
        seen[int(switch.removeprefix(b"--task-number="))].append(given)

    assert sorted(seen) == list(range(2 * count, 3 * count))
    assert sorted(line for share in seen.values() for line in share) == lines
    assert all(share == sorted(share) for share in seen.values())
    keys = [{line.partition(b"\t")[0] for line in share} for share in seen.values()]
    assert sum(map(len, keys)) == len(set.union(*keys))


@pytest.mark.parametrize(("lines", "started"), [([], 1), ([b"a\n"], 1), ([b"a\n", b"b\n"], 2)])
def test_a_process_starts_only_for_a_share_or_as_the_only_one(lines, started):
    assert divide("print('started')", 2, lines).stdout == b"started\n" * started


def test_the_first_failure_ends_the_others():
    script = "import time; time.sleep(int(input())); raise SystemExit(3)"
    assert divide(script, 2, [b"600\n", b"0\n"]).returncode == 3
