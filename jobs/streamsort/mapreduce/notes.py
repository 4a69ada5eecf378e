"""What tasks tell the launcher: totals, skipped rows and errors.

Hadoop allows only 120 counters, so each task writes a small file. Its name comes from the task's
input, so a task that runs twice is counted once.
"""

import hashlib
import pickle
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from streamsort.errors import StreamsortError
from streamsort.formats.bad_rows import BadRow
from streamsort.storage.paths import store_of

Tallies = dict[str, Counter[str]]

_EXAMPLES = 10


@dataclass
class Notes:
    max_bad: int = 0
    tallies: Tallies = field(default_factory=lambda: defaultdict(Counter))
    limits: dict[str, int] = field(default_factory=dict)  # For tallies that keep the highest.
    assignments: int = 0
    bad_count: int = 0
    bad_examples: list[BadRow] = field(default_factory=list)
    error: str | None = None

    def keep_highest(self, name: str, scored: Iterable[tuple[str, int]], count: int) -> None:
        ranked = sorted(
            {*self.tallies[name].items(), *scored}, key=lambda item: (-item[1], item[0])
        )
        self.tallies[name], self.limits[name] = Counter(dict(ranked[:count])), count

    def skip(self, row: BadRow) -> None:
        self.bad_count += 1
        if len(self.bad_examples) < _EXAMPLES:
            self.bad_examples.append(row)
        self.check_bad_rows()

    def check_bad_rows(self) -> None:
        if self.bad_count <= self.max_bad:
            return
        if not self.max_bad:
            raise StreamsortError(self.bad_examples[0].describe())
        raise StreamsortError(f"more bad rows than --max-bad {self.max_bad}:{self.list_bad_rows()}")

    def list_bad_rows(self) -> str:
        more = self.bad_count - len(self.bad_examples)
        lines = [row.describe() for row in self.bad_examples] + [f"and {more:,} more"] * (more > 0)
        return "".join(f"\n  {line}" for line in lines)

    def write(self, folder: str, task: str) -> None:
        name = task[:20].encode().hex() + hashlib.sha256(task.encode()).hexdigest()[:16]
        store_of(folder).write(f"{folder}/{name}", pickle.dumps(self, 5))

    @classmethod
    def collect(cls, folder: str, max_bad: int = 0) -> "Notes":
        """The sum of all the notes in a folder, with the first error among them."""
        store = store_of(folder)
        # A hidden file is one that a task had not finished.
        files = [file for file in store.files(folder) if posixpath.basename(file.path).isalnum()]
        total = cls(max_bad)
        for data in store.read_each(files):
            note: Notes = pickle.loads(data)
            for name, counts in note.tallies.items():
                if name in note.limits:
                    total.keep_highest(name, counts.items(), note.limits[name])
                else:
                    total.tallies[name].update(counts)
            total.assignments += note.assignments
            total.bad_count += note.bad_count
            total.bad_examples = (total.bad_examples + note.bad_examples)[:_EXAMPLES]
            total.error = total.error or note.error
        return total
