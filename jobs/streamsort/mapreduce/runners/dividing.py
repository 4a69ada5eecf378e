"""One of Hadoop's tasks as several processes. Each is a task to us, with a share of the keys."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from itertools import cycle, groupby
from typing import BinaryIO


def run_divided(command: list[str], count: int) -> int:
    """Returns 0, or the exit status of the first to fail, which ends the others."""
    first = count * int(os.environ["mapreduce_task_partition"])  # noqa: SIM112 - Hadoop's name
    with ExitStack() as stack:
        # Through pipes, one process would wait while another worked through a key's lines.
        shares = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(count)]
        keys = groupby(sys.stdin.buffer, lambda line: line[: line.find(b"\t")])
        for share, (_, lines) in zip(cycle(shares), keys):
            share.writelines(lines)

        # With PYTHONUNBUFFERED, that of `sys` would let two threads' writes mix.
        output = stack.enter_context(open(sys.stdout.fileno(), "wb", closefd=False))
        pool, running = stack.enter_context(ThreadPoolExecutor(count)), []
        for number, share in enumerate([s for s in shares if s.tell()] or shares[:1], first):
            share.seek(0)
            own = [*command, f"--task-number={number}"]
            process = subprocess.Popen(own, stdin=share, stdout=subprocess.PIPE, bufsize=1 << 20)
            stack.callback(process.kill)
            running.append(pool.submit(_pass_on_lines, process, output))
        return next(filter(None, (each.result() for each in as_completed(running))), 0)


def _pass_on_lines(process: "subprocess.Popen[bytes]", output: BinaryIO) -> int:
    """Each in one write, so that two processes' lines do not mix."""
    assert process.stdout
    with process.stdout as lines:
        for line in lines:
            output.write(line)
    return process.wait()
