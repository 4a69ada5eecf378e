"""A task on Hadoop writes its part of the output itself.

Hadoop would take the rows from standard output line by line, which is slower than making them.
"""

import os
import re
from typing import BinaryIO

# Where an attempt's files wait for Hadoop to commit them. Some committers have no such place.
_ATTEMPT = re.compile(r"(/_temporary/\d+/_temporary/\w+)?$")


def part_name(task_number: int) -> str:
    return f"part-{task_number:05}"


def create_part(folder: str, task_number: int) -> BinaryIO:
    from streamsort.storage.hadoop import HadoopStore

    return HadoopStore().create(f"{folder}{_attempt_folder()}/{part_name(task_number)}")


def _attempt_folder() -> str:
    # In uber mode a task has no other attempt, and Hadoop would sleep a second before it commits.
    if os.environ.get("mapreduce_task_uberized") == "true":  # noqa: SIM112 - Hadoop's name
        return ""
    # Only the end is used, since Java spoils other letters than ASCII's in a variable.
    attempt = _ATTEMPT.search(os.environ["mapreduce_task_output_dir"])  # noqa: SIM112
    assert attempt
    return attempt[0]
