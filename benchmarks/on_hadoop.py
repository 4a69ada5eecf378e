"""Times a job from HDFS to HDFS, under cluster/run: INPUT... -- COMMAND... -> out, timing

In place of memory, `timing` has the MB that Hadoop shuffled. With --second among the inputs,
the command first runs on the start of the first input, so that the cluster has what it ships.
"""

import os
import re
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

divide = sys.argv.index("--")
inputs = [path for path in sys.argv[1:divide] if path != "--second"]
subprocess.run(["hadoop", "fs", "-put", *inputs, "/"], check=True)
if "--second" in sys.argv[1:divide]:
    with open(inputs[0], "rb") as file:
        Path("small").write_bytes(b"".join(islice(file, 100)))
    large = f"hdfs:///{Path(inputs[0]).name}"
    first = ["small" if word == large else word for word in sys.argv[divide + 1 :]]
    subprocess.run([*first, "-o", "hdfs:///outputs/first"], capture_output=True, check=True)
    time.sleep(6)  # Its application master keeps its container for five seconds more.

os.sync()  # Or the job would share the machine with the writing of its input.
start = time.perf_counter()
command = [*sys.argv[divide + 1 :], "-o", "hdfs:///outputs/out"]
done = subprocess.run(command, capture_output=True, text=True)
seconds = time.perf_counter() - start
if done.returncode:
    sys.exit(done.stderr)

subprocess.run(["hadoop", "fs", "-get", command[-1], "out"], check=True)
shuffled = sum(map(int, re.findall(r"Reduce shuffle bytes=(\d+)", done.stderr)))
Path("timing").write_text(f"{seconds} {shuffled / 1e6}")
