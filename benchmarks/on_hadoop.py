"""Times a job from HDFS to HDFS, under cluster/run: INPUT... -- COMMAND... -> out, timing

In place of memory, `timing` has the MB that Hadoop shuffled.
"""

import re
import subprocess
import sys
import time
from pathlib import Path

divide = sys.argv.index("--")
subprocess.run(["hadoop", "fs", "-put", *sys.argv[1:divide], "/"], check=True)

start = time.perf_counter()
command = [*sys.argv[divide + 1 :], "-o", "hdfs:///outputs/out"]
done = subprocess.run(command, capture_output=True, text=True)
seconds = time.perf_counter() - start
if done.returncode:
    sys.exit(done.stderr)

subprocess.run(["hadoop", "fs", "-get", command[-1], "out"], check=True)
shuffled = sum(map(int, re.findall(r"Reduce shuffle bytes=(\d+)", done.stderr)))
Path("timing").write_text(f"{seconds} {shuffled / 1e6}")
