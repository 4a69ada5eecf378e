"""The table of figures in docs/benchmarks.md."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.race import Timing

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
WAYS = ["command", "python", "job_class"]
HEADER = (
    "| Work | Input MB | Command | Python | Class | Growth | Peak MB | Peers (peak MB) | Lead |\n"
    "| --- | ---: | ---: | ---: | ---: | ---: | ---: | --- | ---: |\n"
)


class Row(NamedTuple):
    title: str
    megabytes: float
    ours: dict[str, Timing]  # By way, in the order of WAYS.
    peers: dict[str, Timing]

    @property
    def seconds(self) -> float:
        return next(iter(self.ours.values())).seconds

    def format(self, smaller: "Row | None") -> str:
        """`smaller` is the same work on about a tenth of the input."""
        growth = lead = ""
        if smaller:
            growth = (
                f"{10 * self.seconds / smaller.seconds * smaller.megabytes / self.megabytes:.1f}x"
            )
        if self.peers:
            lead = f"{min(self.peers.values()).seconds / self.seconds:.2f}x"
        cells = [
            self.title,
            f"{self.megabytes:,.0f}",
            *(f"{self.ours[way].seconds:.2f}" if way in self.ours else "" for way in WAYS),
            growth,
            f"{max(timing.megabytes for timing in self.ours.values()):,.0f}",
            ", ".join(f"{n} {t.seconds:.2f} ({t.megabytes:,.0f})" for n, t in self.peers.items()),
            lead,
        ]
        return f"| {' | '.join(cells)} |"


def write_row(line: str, titles: list[str]) -> None:
    before, table = PAGE.read_text().split(HEADER)
    table, _, after = f"\n{table}".partition("\n\n")
    rows = {row.split(" | ")[0][2:]: row for row in [*table.splitlines(), line]}
    lines = "".join(f"{rows[title]}\n" for title in titles if title in rows)
    PAGE.write_text(f"{before}{HEADER}{lines}\n{after}")
