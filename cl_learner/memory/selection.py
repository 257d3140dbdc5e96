"""Which of a class's lessons and pictures are used, and which are kept.

Both follow from what is stored and from nothing else, so an undo brings back what its take had
displaced. The takes share the room evenly, and each keeps its first frame and its first picture.
"""

import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from cl_learner.memory.ids import LessonId
from cl_learner.memory.lessons import Lesson, Lessons, by_take, oldest_first

T = TypeVar("T")

KEPT_PER_USED = 3
"""So many times `max_class_frames` are kept, so that undo is exact even after several mistakes."""
USED_PICTURES = 240
KEPT_PICTURES = 480

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Selection:
    """Of one class, until that changes. `pictures` has each lesson's, by name."""

    def __init__(
        self, lessons: Lessons, frames: int, pictures: Mapping[LessonId, list[str]], limit: float
    ) -> None:
        self._lessons = lessons
        self._frames = frames
        self._pictures = pictures
        self._own_limit = limit

    @cached_property
    def _limit(self) -> float:
        """No lower limit, here or on a peer, takes room that a class was once given."""
        if self._frames <= self._own_limit:
            return self._own_limit
        return max(self._own_limit, *(each.class_limit for each in self._lessons.values()))

    @cached_property
    def used(self) -> Lessons:
        """What a model learns from: up to the limit."""
        if self._frames <= self._limit:
            return self._lessons
        return {
            each.id: each for each, before in self._ranked if before + each.frames <= self._limit
        }

    @cached_property
    def used_frames(self) -> int:
        if self._frames <= self._limit:
            return self._frames
        return sum(lesson.frames for lesson in self.used.values())

    @cached_property
    def kept(self) -> Lessons:
        """What the history lists. The rest stays only until the class gets another take."""
        room = KEPT_PER_USED * self._limit
        if self._frames <= room:
            return self._lessons
        return {each.id: each for each, before in self._ranked if before < room}

    @cached_property
    def used_pictures(self) -> list[str]:
        return [name for name, before in self._ranked_pictures if before < USED_PICTURES]

    @cached_property
    def kept_pictures(self) -> set[str]:
        return {name for name, before in self._ranked_pictures if before < KEPT_PICTURES}

    def without(self, takes: Collection[str]) -> "Selection":
        rest = {key: each for key, each in self._lessons.items() if each.take not in takes}
        frames = sum(lesson.frames for lesson in rest.values())
        return Selection(rest, frames, self._pictures, self._own_limit)

    def surplus(self) -> list[Lesson]:
        return [self._lessons[each] for each in self._lessons.keys() - self.kept.keys()]

    def surplus_pictures(self) -> list[str]:
        stored = (name for lesson in self._lessons for name in self._pictures.get(lesson, ()))
        return [name for name in stored if name not in self.kept_pictures]

    @cached_property
    def _ranked(self) -> list[tuple[Lesson, float]]:
        # Sums stand for any number of frames at a fixed size, so they neither count nor go.
        sums = [(each, -float("inf")) for each in self._lessons.values() if each.form == "sums"]
        takes = by_take(each for each in self._lessons.values() if each.form != "sums")
        return sums + _in_turns(map(spread_out, takes), lambda each: each.frames, _lesson_key)

    @cached_property
    def _ranked_pictures(self) -> list[tuple[str, float]]:
        takes = []
        for take in by_take(self.kept[each] for each in self.kept if each in self._pictures):
            first, *rest = (name for each in take for name in self._pictures[each.id])
            takes.append([first, *sorted(rest, key=_picture_key)])
        return _in_turns(takes, lambda name: 1, _picture_key)


def spread_out(take: Iterable[Lesson]) -> list[Lesson]:
    """The first lesson, and then the rest so that any number of them cover the take evenly."""
    first, *rest = oldest_first(take)
    return [first, *sorted(rest, key=_lesson_key)]


def _in_turns(
    takes: Iterable[Sequence[T]], size: Callable[[T], int], tiebreak: Callable[[T], tuple]
) -> list[tuple[T, float]]:
    """Each item with the size of all before it. The take that would have the least goes next.

    A take's first item comes before any limit.
    """
    ranked: list[tuple[T, float]] = []
    waiting, total = [], 0
    for first, *rest in takes:
        ranked.append((first, -float("inf")))
        total += (share := size(first))
        for item in rest:
            share += size(item)
            waiting.append((share, tiebreak(item), item))
    for *_, item in sorted(waiting):
        ranked.append((item, total))
        total += size(item)
    return ranked


def _lesson_key(lesson: Lesson) -> tuple[int, LessonId]:
    return lesson.id.serial * _GOLDEN_RATIO % 2**64, lesson.id


def _picture_key(name: str) -> tuple[int, str]:
    return zlib.crc32(name.encode()), name
