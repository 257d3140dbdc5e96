"""Sums up the messages that had to be left out, in one note for each kind."""

from collections import Counter


class Faults:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, kind: str, detail: str = "") -> None:
        self._counts[kind] += 1
        self._first.setdefault(kind, f" The first: {detail}." if detail else "")

    def notes(self) -> list[str]:
        return [
            f"Left out, {kind}: {count}.{self._first[kind]}" for kind, count in self._counts.items()
        ]
