"""The ledger of format version 1, as far as is needed to replay a journal.

It folded a class's old contributions into the oldest one. Peers and journalled merges refer to the
folded result, so the replay has to fold at the same moments.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cl_learner.memory import checks
from cl_learner.memory.container import Tree

Slot = tuple[str, int]
"""A contribution's origin and serial number."""

_LOOSE_CONTRIBUTIONS = 16


@dataclass(frozen=True)
class Part:
    take: str
    statistics: Tree
    """`rows`, or `count`, `total` and `gram`."""

    @property
    def count(self) -> int:
        rows = self.statistics.get("rows")
        return checks.whole_number(self.statistics["count"] if rows is None else len(rows), 1)


@dataclass
class Contribution:
    label: str
    renames: int
    take: str
    parts: list[Part]
    """Empty where a message left out what its receiver had."""

    @property
    def count(self) -> int:
        return sum(part.count for part in self.parts)


class Ledger:
    def __init__(self, exported: Tree) -> None:
        self.seen = {checks.text(o): checks.whole_number(n) for o, n in exported["seen"].items()}
        self.contributions: dict[Slot, Contribution] = {}
        self.origins: list[str] = []
        self.open_takes: dict[str, int] = {}
        """The takes that could be undone, with their sizes."""
        for origin, serial, label, renames, take, statistics in exported["contributions"]:
            if not 0 < checks.whole_number(serial) <= self.seen[origin]:
                raise ValueError("a contribution is newer than its origin")
            parts = [] if statistics is None else [Part(checks.text(take), statistics)]
            name = checks.label(label), checks.whole_number(renames)
            self.contributions[origin, serial] = Contribution(*name, take, parts)

    def branch(self, origin: str, sole_heir: bool) -> None:
        self.origins = [*(old for old in self.origins if sole_heir and old in self.seen), origin]

    def learn(self, samples: np.ndarray, labels: list[str], take: str) -> None:
        held_takes = {held.take for held in self.contributions.values()}
        if take in self.open_takes or take not in held_takes:
            self.open_takes[take] = self.open_takes.pop(take, 0) + len(labels)
        origin = self.origins[-1]
        for label in Counter(labels):
            rows = np.array(samples[[name == label for name in labels]], np.float16)
            self.seen[origin] = serial = self.seen.get(origin, 0) + 1
            part = Part(take, {"rows": rows})
            self.contributions[origin, serial] = Contribution(label, 0, take, [part])

    def fold(self, undo_takes: int, undo_frames: int, width: int) -> None:
        sizes = self.open_takes
        while len(sizes) > undo_takes or sum(sizes.values()) > undo_frames:
            del sizes[next(iter(sizes))]
        closed = defaultdict(list)
        for slot, held in self.contributions.items():
            if slot[0] in self.origins and held.take not in sizes:
                closed[held.label].append(slot)
        for slots in closed.values():
            members = [self.contributions[slot] for slot in slots]
            rows = sum(held.count for held in members if _kept_as_rows(held, width))
            if len(slots) > _LOOSE_CONTRIBUTIONS or rows > 2 * width:
                oldest = min(slots, key=lambda slot: (self.origins.index(slot[0]), slot[1]))
                archive = self.contributions[oldest]
                archive.take, archive.parts = "", [p for held in members for p in held.parts]
                for slot in set(slots) - {oldest}:
                    del self.contributions[slot]

    def undo(self, take: str) -> None:
        """Reaches into folds too: the journal may have been written with a longer undo window."""
        self.open_takes.pop(take, None)
        for held in self.contributions.values():
            held.parts = [part for part in held.parts if part.take != take]
        self._remove(lambda _, held: not held.parts)

    def forget(self, name: str) -> None:
        self._remove(lambda _, held: held.label == name)

    def rename(self, old: str, new: str) -> None:
        for held in self.contributions.values():
            if held.label == old != new:
                held.label, held.renames = new, held.renames + 1

    def absorb(self, theirs: "Ledger") -> None:
        self._remove(lambda slot, _: theirs.covers(slot) and slot not in theirs.contributions)
        for slot, offered in theirs.contributions.items():
            if held := self.contributions.get(slot):
                held.renames, held.label = max(
                    (held.renames, held.label), (offered.renames, offered.label)
                )
                if offered.count > held.count:
                    held.take, held.parts = offered.take, offered.parts
            elif offered.parts and not self.covers(slot):
                self.contributions[slot] = offered
        self.seen = dict(Counter(self.seen) | Counter(theirs.seen))

    def covers(self, slot: Slot) -> bool:
        return slot[1] <= self.seen.get(slot[0], 0)

    def _remove(self, matches: Callable[[Slot, Contribution], bool]) -> None:
        held = self.contributions.items()
        self.contributions = {slot: each for slot, each in held if not matches(slot, each)}


def _kept_as_rows(held: Contribution, width: int) -> bool:
    all_rows = all("rows" in part.statistics for part in held.parts)
    return all_rows and (bool(held.take) or held.count <= 2 * width)
