"""A mapper and its combiner in one process, with the mapper's tables on the node's disk."""

import tempfile
from itertools import islice

from streamsort.mapreduce.job import BlockJob
from streamsort.mapreduce.protocols import SharedDiskProtocol

_TABLES_AT_ONCE = 100_000  # Only their keys and places are held in memory.


def map_and_combine(job: BlockJob) -> None:
    step = job.options.step_num
    read_pairs, _ = job._wrap_protocols(step, "mapper")
    _, write_pair = job._wrap_protocols(step, "combiner")
    mapped = job.map_pairs(read_pairs(), step)
    while True:
        with tempfile.TemporaryDirectory() as folder:
            disk = SharedDiskProtocol(folder, "uncombined")
            places = sorted(disk.write(*pair) for pair in islice(mapped, _TABLES_AT_ONCE))
            if not places:
                return
            for key, value in job.combine_pairs(map(disk.read, places), step):
                write_pair(key, value)
