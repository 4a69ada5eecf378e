"""How a cluster's work is divided, by the size of the input."""

import math

_MB = 1 << 20
HEAP_MB = 512  # For the JVM beside each task's Python, which only sorts and copies.
SMALL_BYTES = 64 * _MB  # Up to here, starting a second task takes longer than it saves.
UBER_BYTES = 1024 * _MB  # Up to here, a step has no more than two tasks at a time.
_LARGEST_CONTAINER_MB = 8192  # YARN's default.


def task_bytes(size: int) -> int:
    """Even tasks of up to 512 MB, or 1 GB for a huge input: a smaller one mostly starts JVMs."""
    most = min(max(size // 4096, 512 * _MB), 1024 * _MB)
    return max(1, math.ceil(size / max(_fewest_tasks(size), math.ceil(size / most))))


def reducers(size: int) -> int:
    """2 for 1 GB and 200 for 10 TB: each further reducer makes every mapper's tables smaller."""
    return max(_fewest_tasks(size), math.ceil(math.sqrt(size / (256 * _MB))))


def buckets(size: int, reducers: int) -> int:
    """Several for each reducer, since Hadoop deals them out by a hash."""
    return max(4 * reducers, min(size // (64 * _MB), 128))


def container_mb(size: int, side_bytes: int, processes: int = 1) -> int:
    """Room for the JVMs, a block's work, and what a task may load from files such as a model."""
    working = 1536 if size <= SMALL_BYTES else 2048
    one = min(working + 3 * side_bytes // (512 * _MB) * 512, _LARGEST_CONTAINER_MB)
    return HEAP_MB + processes * (one - HEAP_MB)


def uber_mb(size: int, side_bytes: int, processes: int) -> int:
    """For an application master that runs a step's tasks itself. Its heap is the site's choice."""
    task, more = container_mb(size, side_bytes, processes), 1024 if size <= SMALL_BYTES else 512
    return max(task, min(task + more, _LARGEST_CONTAINER_MB))


def sort_mb(size: int) -> int:
    """A mapper's JVM clears the whole of this buffer before it starts."""
    return 64 if size <= UBER_BYTES else HEAP_MB * 2 // 5


def _fewest_tasks(size: int) -> int:
    return 1 if size <= SMALL_BYTES else 2
