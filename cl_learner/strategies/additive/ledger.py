"""Who taught what: a set of contributions that learners can merge in any order.

It is an observed-remove set. `seen` holds the newest serial number met from each origin, so a
contribution that is covered by `seen` yet absent was removed, and removals need no tombstones.
"""

import hashlib
import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from numpy.typing import NDArray

from cl_learner.inputs import check_label
from cl_learner.strategies.additive.statistics import Statistics, row_limit
from cl_learner.strategies.base import State

Key = tuple[str, int]
"""Origin and serial number."""

_LOOSE_CONTRIBUTIONS = 16
"""Folding rewrites, and so resends, a class's archive. Waiting for this many makes that rare."""


@dataclass(frozen=True)
class Contribution:
    """Samples of one class. Folding only adds to them, so their count is their revision."""

    label: str
    renames: int
    take: str
    statistics: Statistics


class Ledger:
    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self.contributions: dict[Key, Contribution] = {}
        self.seen: dict[str, int] = {}
        self.origins = [uuid.uuid4().hex[:16]]
        """Those whose contributions this ledger alone may fold. The last one signs new ones."""

    def counts(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for contribution in self.contributions.values():
            counts[contribution.label] += contribution.statistics.count
        return dict(counts)

    def add(self, label: str, rows: NDArray, take: str) -> None:
        origin = self.origins[-1]
        self.seen[origin] = serial = self.seen.get(origin, 0) + 1
        self.contributions[origin, serial] = Contribution(label, 0, take, Statistics.of(rows))

    def remove(self, matches: Callable[[Contribution], bool]) -> None:
        self.contributions = {k: c for k, c in self.contributions.items() if not matches(c)}

    def rename(self, old: str, new: str) -> None:
        for key, held in self.contributions.items():
            if held.label == old:
                self.contributions[key] = replace(held, label=new, renames=held.renames + 1)

    def branch(self, origin: str, sole_heir: bool) -> None:
        inherited = [old for old in self.origins if sole_heir and old in self.seen]
        self.origins = [*inherited, origin]

    def fold(self, open_takes: set[str]) -> None:
        """Bound memory: join each class's contributions that can no longer be undone."""
        closed: defaultdict[str, list[Key]] = defaultdict(list)
        rank = {origin: index for index, origin in enumerate(self.origins)}
        for key, held in self.contributions.items():
            if key[0] in rank and held.take not in open_takes:
                closed[held.label].append(key)
        for keys in closed.values():
            parts = [self.contributions[key].statistics for key in keys]
            rows = sum(part.count for part in parts if part.rows is not None)
            if len(keys) > _LOOSE_CONTRIBUTIONS or rows > row_limit(self.dimension):
                # Always growing the oldest makes a fold that is repeated after a crash harmless.
                oldest = min(keys, key=lambda key: (rank[key[0]], key[1]))
                archive = replace(
                    self.contributions[oldest], take="", statistics=Statistics.join(parts)
                )
                for key in keys:
                    if key != oldest:
                        del self.contributions[key]
                self.contributions[oldest] = archive

    def digest(self) -> str:
        entries = sorted(
            (key, held.label, held.renames, held.statistics.count)
            for key, held in self.contributions.items()
        )
        return hashlib.sha256(json.dumps([sorted(self.seen.items()), entries]).encode()).hexdigest()

    def inventory(self) -> State:
        return {"held": [(*key, held.statistics.count) for key, held in self.contributions.items()]}

    def export(self, inventory: State | None = None) -> State:
        """Everything, less the statistics that the inventory's owner has."""
        theirs = {(o, serial): count for o, serial, count in inventory["held"]} if inventory else {}
        entries = []
        for key, held in self.contributions.items():
            needed = theirs.get(key, 0) < held.statistics.count
            statistics = held.statistics.state() if needed else None
            entries.append((*key, held.label, held.renames, held.take, statistics))
        return {"seen": dict(self.seen), "contributions": entries}

    def merged(self, exported: State) -> "Ledger":
        """A new ledger with both sides' additions, renames and removals."""
        their_seen = {_text(o): _number(serial) for o, serial in exported["seen"].items()}
        result = Ledger(self.dimension)
        result.origins = self.origins
        result.seen = dict(Counter(self.seen) | Counter(their_seen))
        result.contributions = {
            key: held for key, held in self.contributions.items() if not _covers(their_seen, key)
        }
        for origin, serial, label, renames, take, state in exported["contributions"]:
            key = (_text(origin), _number(serial))
            name = (_number(renames), check_label(label))
            ours = self.contributions.get(key)
            if not _covers(their_seen, key):
                raise ValueError("a contribution is newer than its origin")
            if ours is None and _covers(self.seen, key):
                continue
            if ours is None or state is not None:
                statistics = Statistics.restore(state, self.dimension)
                if ours is None or statistics.count > ours.statistics.count:
                    held = Contribution(name[1], name[0], _text(take), statistics)
                    ours = replace(ours, take=held.take, statistics=statistics) if ours else held
            renames, label = max(name, (ours.renames, ours.label))
            result.contributions[key] = replace(ours, label=label, renames=renames)
        return result


def _covers(seen: dict[str, int], key: Key) -> bool:
    return key[1] <= seen.get(key[0], 0)


def _text(value: object) -> str:
    if not isinstance(value, str) or len(value) > 64:
        raise ValueError(f"{value!r:.80} is not an id")
    return value


def _number(value: object) -> int:
    if not isinstance(value, int) or not 0 <= value < 2**62:
        raise ValueError(f"{value!r:.80} is not a serial number")
    return value
