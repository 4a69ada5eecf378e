"""Times streamsort and its peers side by side, checks their answers, and prints a table."""

import argparse
import compileall
import fnmatch
import importlib
import pkgutil
import shutil
import sys
import tempfile
from pathlib import Path

import streamsort
from benchmarks import suites
from benchmarks.race import Case, Command, Timing, measure

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
HEADER = [
    "| Work | Seconds | Peak MB | Peers: seconds (peak MB) | Lead over the fastest |",
    "| --- | ---: | ---: | --- | ---: |",
]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="cases to run, or globs")
    parser.add_argument("--list", action="store_true", help="name the cases")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the input sizes")
    parser.add_argument("--repeat", type=int, default=1, help="take the best of this many runs")
    parser.add_argument("--no-peers", action="store_true", help="time only streamsort")
    parser.add_argument("--write", action="store_true", help=f"update the rows in {PAGE.name}")
    options = parser.parse_args()
    if options.write and (options.scale != 1 or options.no_peers):
        parser.error("--write takes only full runs")

    modules = (
        f"{suites.__name__}.{module.name}" for module in pkgutil.iter_modules(suites.__path__)
    )
    cases = [case for module in modules for case in importlib.import_module(module).CASES]
    chosen = [c for c in cases if any(fnmatch.fnmatch(c.name, name) for name in options.names)]
    if options.list or not chosen:
        print("\n".join(f"{case.name:28}{case.title}" for case in cases))
        sys.exit(0 if chosen else 2)
    # As pip does for the peers, and would for an install that is not editable.
    compileall.compile_dir(Path(streamsort.__file__).parent, quiet=1)
    print("\n".join(HEADER))
    for case in chosen:
        row = format_row(case.title, *run(case, options))
        print(row, flush=True)
        if options.write:
            write_row(row, [case.title for case in cases])


def run(case: Case, options: argparse.Namespace) -> tuple[Timing, dict[str, Timing]]:
    race = case.race(options.scale)

    def best(command: Command, folder: Path) -> Timing:
        timings = []
        for _ in range(options.repeat):
            shutil.rmtree(folder, ignore_errors=True)
            timings.append(measure(command, folder))
        return Timing(min(t.seconds for t in timings), max(t.megabytes for t in timings))

    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        ours, peers = best(race.ours, work / "ours"), {}
        for name, command in {} if options.no_peers else race.peers.items():
            peers[name] = best(command, work / "peer")
            if not race.agree(work / "ours" / "out", work / "peer" / "out"):
                sys.exit(f"{case.name}: streamsort and {name} disagree")
    return ours, peers


def format_row(title: str, ours: Timing, peers: dict[str, Timing]) -> str:
    others = ", ".join(f"{name} {t.seconds:.2f} ({t.megabytes:,.0f})" for name, t in peers.items())
    lead = f"{min(peers.values()).seconds / ours.seconds:.1f}x" if peers else ""
    return f"| {title} | {ours.seconds:.2f} | {ours.megabytes:,.0f} | {others} | {lead} |"


def write_row(row: str, titles: list[str]) -> None:
    before, table = PAGE.read_text().split("\n".join(HEADER) + "\n")
    table, _, after = f"\n{table}".partition("\n\n")
    rows = {line.split(" | ")[0][2:]: line for line in [*table.splitlines(), row]}
    lines = HEADER + [rows[title] for title in titles if title in rows]
    PAGE.write_text(before + "\n".join(lines) + "\n\n" + after)


main()
