"""The options that every job has beyond mrjob's, and checks for the values of others."""

import argparse
import logging
import math
from collections.abc import Callable, Iterable
from typing import Any

from mrjob.options import _RUNNER_OPTS, _STEP_OPTS, _add_basic_args

from streamsort.formats.options import default_options
from streamsort.formats.shapes import LABELLED

_EPILOG = "mrjob's options work too. To list them: --help -r local (or hadoop, emr, spark)."

# mrjob warns whenever there is no configuration file, and we need none.
logging.getLogger("mrjob.conf").addFilter(lambda record: "No configs" not in str(record.msg))


def add_common_options(add: Callable[..., Any]) -> None:
    add("--overwrite", action="store_true", help="replace an earlier output once the job is done")
    add("--dry-run", action="store_true", help="print the steps and commands, and run nothing")
    add("--node-python", metavar="3.X", help="a cluster's version of Python (default: this one)")
    add("--node-platform", metavar="CPU", help="its processor: x86_64 or aarch64")
    add("--node-env", metavar="ARCHIVE", help="ship this archive of packages to its nodes")
    add("--no-ship", dest="ship", action="store_false", default=None, help="its nodes have them")
    add("--plan", help=argparse.SUPPRESS)


def at_least(lowest: int) -> Callable[[str], int]:
    """An argparse type for whole numbers."""

    def whole_number(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be {lowest} or more")
        return int(text)

    return whole_number


def between(lowest: float, highest: float = math.inf) -> Callable[[str], float]:
    """An argparse type for real numbers."""

    def number(text: str) -> float:
        if not lowest <= float(text) <= highest:
            raise argparse.ArgumentTypeError(f"must be from {lowest:g} to {highest:g}")
        return float(text)

    return number


def format_help(actions: Iterable[argparse.Action], usage: str, prog: str, about: str) -> str:
    """A job's own options, and the few of mrjob's that most people need."""
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(prog, usage, about, _EPILOG, [], layout, add_help=False)
    hidden = {*_RUNNER_OPTS, *_STEP_OPTS, "args", "cat_output", "deprecated", "step_output_dir"}
    rewritten = {
        "output_dir": "the folder to write: local, hdfs:// or s3://",
        "runner": "where to run (default: on all cores)",
        "num_cores": "how many cores to use (default: all)",
    }
    shared = argparse.ArgumentParser(add_help=False)
    _add_basic_args(shared)
    add_common_options(shared.add_argument)
    of_running = {*rewritten, "help", *vars(shared.parse_args([]))}
    of_input = vars(default_options(LABELLED))
    reading, running = parser.add_argument_group("input"), parser.add_argument_group("running")
    for action in actions:
        action.help = rewritten.get(action.dest, action.help)
        if action.dest in of_running:
            action.metavar = {"runner": "{inline,local,hadoop,emr,spark}"}.get(
                action.dest, action.metavar
            )
            running._add_action(action)
        elif action.dest in of_input or action.dest.endswith("_field"):
            reading._add_action(action)
        elif action.dest not in hidden:
            parser._add_action(action)
    return parser.format_help()
