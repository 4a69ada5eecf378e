"""Rows that cannot be read, and where they are."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BadRow:
    name: str
    line: int
    reason: str

    def describe(self) -> str:
        return f"{self.name}, line {self.line}: {self.reason}"
