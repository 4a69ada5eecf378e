"""The script that a task runs: `task.py --job module:Class --plan FILE --mapper ...`.

mrjob would run the file that defines the job, which silently runs nothing or the wrong class.
This file is shipped alone, so it imports the rest only once it runs.
"""

import importlib
import os
import sys


def main() -> None:
    sys.path.insert(0, os.getcwd())
    from streamsort.command import describe, start_lightly

    start_lightly()
    from streamsort.mapreduce.allocator import reuse_freed_memory
    from streamsort.mapreduce.notes import Notes

    reuse_freed_memory()
    module_name, class_name = sys.argv[sys.argv.index("--job") + 1].split(":")
    # The plan may hold objects that were defined in the launcher's own script.
    module = sys.modules["__main__"] = importlib.import_module(module_name)
    job = getattr(module, class_name)(sys.argv[1:])
    try:
        job.execute()
        sys.stdout.flush()
    except Exception as error:
        message = describe(error)
        print(message, file=sys.stderr)
        Notes(error=message).write(job.plan.notes, f"error {message}")
        sys.exit(1)


if __name__ == "__main__":
    main()
