"""The ids of lessons, and sets of them that stay small however many lessons there were."""

import hashlib
import re
import uuid
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from cl_learner.memory.checks import MAX_NUMBER, whole_number

ORIGIN_PATTERN = re.compile(r"[A-Za-z0-9_-]{1,64}")
_PART = re.compile(r"~moved[1-9]\d{0,5}$")


def new_id() -> str:
    # The letter keeps YAML on a command line from reading an id as a number.
    return f"t{uuid.uuid4().hex[:15]}"


def take_of_goal(goal_id: bytes) -> str:
    """Whoever sends a teach goal knows its take, even if the result never arrives."""
    return f"t{hashlib.sha256(goal_id).hexdigest()[:15]}"


def whole_take(take: str) -> str:
    """The take that a moved part came from. Any other id is its own whole."""
    return _PART.sub("", take)


def part_number(take: str) -> int:
    return int(take.removeprefix(whole_take(take)).removeprefix("~moved") or 0)


def part_of_take(take: str, number: int) -> str:
    """Part 0 is the whole."""
    return f"{whole_take(take)}~moved{number}" if number else whole_take(take)


class LessonId(NamedTuple):
    origin: str
    """Drawn anew each time a learner is made or opened, so copies and backups never share one."""
    serial: int

    def __str__(self) -> str:
        return f"{self.origin}.{self.serial}"

    @classmethod
    def parse(cls, text: str) -> "LessonId":
        origin, serial = text.split(".")
        # A run that holds it ends at the next number.
        return cls(_checked_origin(origin), whole_number(int(serial), below=MAX_NUMBER))


class IdSet:
    """An immutable set of lesson ids, held as runs of serial numbers."""

    def __init__(self, bounds: dict[str, list[int]] | None = None) -> None:
        self.bounds = bounds or {}
        """By origin, rising: the first serial of a run, the one after its last, and so on."""

    @classmethod
    def of(cls, ids: Iterable[LessonId]) -> "IdSet":
        bounds: defaultdict[str, list[int]] = defaultdict(list)
        for origin, serial in sorted(ids):
            runs = bounds[origin]
            if runs and runs[-1] == serial:
                runs[-1] += 1
            else:
                runs += (serial, serial + 1)
        return cls(dict(bounds))

    @classmethod
    def parse(cls, bounds: Any) -> "IdSet":
        for origin, runs in bounds.items():
            _checked_origin(origin)
            if not runs or len(runs) % 2 or sorted(set(map(whole_number, runs))) != runs:
                raise ValueError(f"the runs of {origin} do not rise in pairs")
        return cls({origin: list(runs) for origin, runs in bounds.items()})

    def end(self, origin: str) -> int:
        """The serial number after the origin's last."""
        return self.bounds.get(origin, [0])[-1]

    def __bool__(self) -> bool:
        return bool(self.bounds)

    def __iter__(self) -> Iterator[LessonId]:
        for origin, runs in self.bounds.items():
            for start, end in zip(runs[::2], runs[1::2], strict=True):
                yield from (LessonId(origin, serial) for serial in range(start, end))

    def __contains__(self, lesson: LessonId) -> bool:
        return bisect(self.bounds.get(lesson.origin, ()), lesson.serial) % 2 == 1

    def __or__(self, other: "IdSet") -> "IdSet":
        joined = self._combined(other, other.bounds, lambda ours, theirs: ours or theirs)
        return IdSet({**self.bounds, **joined.bounds})

    def __and__(self, other: "IdSet") -> "IdSet":
        return self._combined(other, self.bounds, lambda ours, theirs: ours and theirs)

    def __sub__(self, other: "IdSet") -> "IdSet":
        return self._combined(other, self.bounds, lambda ours, theirs: ours and not theirs)

    def _combined(
        self, other: "IdSet", origins: Iterable[str], keep: Callable[[int, int], object]
    ) -> "IdSet":
        bounds = {}
        for origin in origins:
            ours, theirs = self.bounds.get(origin, []), other.bounds.get(origin, [])
            runs: list[int] = []
            for serial in sorted({*ours, *theirs}):
                inside = bool(keep(bisect(ours, serial) % 2, bisect(theirs, serial) % 2))
                if inside != len(runs) % 2:
                    runs.append(serial)
            if runs:
                bounds[origin] = runs
        return IdSet(bounds)


def _checked_origin(origin: str) -> str:
    if not ORIGIN_PATTERN.fullmatch(origin):
        raise ValueError(f"{origin!r:.80} is not an origin")
    return origin
