"""The pictures of the lessons: a varied few of each take.

A class's altered views come from its pictures with the lowest digests. So that order and undo
cannot change which those are, each take keeps its own lowest, and each class a reserve of them.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse, islice

import numpy as np

from cl_learner.errors import DamagedError
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.ids import LessonId
from cl_learner.memory.lessons import Lesson, feature_rows
from cl_learner.memory.pictures import Picture, most_varied
from cl_learner.memory.store import RECORD_OVERHEAD, Store
from cl_learner.memory.tracked import TrackedTakes, is_tracked

Views = Mapping[str, bytes]
"""Of one lesson, by each picture's digest."""
MakeViews = Callable[[Picture], bytes]

_KIND, _PREFIX = "learner", "views-"
_MOST_ROWS = 64
_MOST_RECORDS = 64
"""Of one lesson, which has no more samples than that."""


class ViewRecords:
    def __init__(self, store: Store) -> None:
        self.digests: dict[LessonId, set[str]] = {}
        self.snapshot_bytes = 0
        self._store = store
        for name in store.ids(_KIND):
            if name.startswith(_PREFIX):
                lesson, _, digest = name.removeprefix(_PREFIX).partition("/")
                self._list(LessonId.parse(lesson), digest)

    def size_of(self, lesson: LessonId, digest: str) -> int:
        """0 if there is no such record."""
        return self._store.size_of(_KIND, _name(lesson, digest))

    def get(self, lesson: LessonId, digest: str) -> bytes:
        return self._store[_KIND, _name(lesson, digest)]

    def of(self, lesson: LessonId) -> dict[str, bytes]:
        return {digest: self.get(lesson, digest) for digest in sorted(self.digests.get(lesson, ()))}

    def put(self, lesson: LessonId, digest: str, body: bytes) -> None:
        self.delete(lesson, digest)
        self._store.put(_KIND, _name(lesson, digest), body)
        self._list(lesson, digest)

    def delete(self, lesson: LessonId, digest: str) -> None:
        if digest in (digests := self.digests.get(lesson, set())):
            self.snapshot_bytes -= self.size_of(lesson, digest) + RECORD_OVERHEAD
            self._store.delete(_KIND, _name(lesson, digest))
            digests.remove(digest)
            if not digests:
                del self.digests[lesson]

    def erase(self, lesson: LessonId) -> None:
        for digest in list(self.digests.get(lesson, ())):
            self.delete(lesson, digest)

    def _list(self, lesson: LessonId, digest: str) -> None:
        self.digests.setdefault(lesson, set()).add(digest)
        self.snapshot_bytes += self.size_of(lesson, digest) + RECORD_OVERHEAD


def checked_views(shared: Mapping[str, np.ndarray], width: int) -> Views:
    """From a peer. Raises ValueError for what no robot can have made."""
    views = {digest: array.tobytes() for digest, array in shared.items()}
    if len(views) > _MOST_RECORDS:
        raise ValueError(f"a lesson has altered views of {len(views)} pictures")
    for digest, body in views.items():
        if not re.fullmatch("[0-9a-f]{8}", digest) or len(feature_rows(body, width)) > _MOST_ROWS:
            raise ValueError(f"the altered views {digest!r:.80} are malformed")
    return views


def _name(lesson: LessonId, digest: str) -> str:
    return f"{_PREFIX}{lesson}/{digest}"


TAKE_PICTURES = 12
TAKE_PICTURES_TO_FIND = 24
ALTERED_PICTURES = 4
OUTLINE_PREFIX = "outline-"
_RESERVE = 32
_CROPPED = "-cropped"


class Album:
    """A picture belongs to a lesson, and goes when that does."""

    def __init__(self, store: Store, lessons: Mapping[LessonId, Lesson]) -> None:
        self.per_take = TAKE_PICTURES
        self.lowest = 0
        """How many of a take's pictures are kept for their low digests."""
        self.views = ViewRecords(store)
        self.tracked = TrackedTakes(store)
        self._store = store
        self._read_digests: dict[str, str] = {}
        self.names: dict[LessonId, list[str]] = {}
        """Of each lesson's pictures. Only the album changes them."""
        for name in sorted(filterfalse(is_tracked, store.ids("pictures"))):
            self.names.setdefault(_lesson_of(name), []).append(name)
        vouching = {take.lesson for take in self.tracked.takes.values()}
        for orphan in (self.names.keys() | self.views.digests.keys() | vouching) - lessons.keys():
            self.erase(orphan)

    def of(self, lesson: LessonId) -> list[Picture]:
        return list(map(self.picture, self.names.get(lesson, ())))

    def names_of(self, lessons: Iterable[LessonId]) -> list[str]:
        return [name for lesson in lessons for name in self.names.get(lesson, ())]

    def picture(self, name: str) -> Picture:
        with reporting_damage("a kept picture"):
            return Picture.from_record(self._store["pictures", name])

    def outlined(self, name: str) -> Picture:
        """With the box and the outline that were worked out for it, if any were."""
        picture = self.picture(name)
        if OUTLINE_PREFIX + name in self._store.ids(_KIND):
            record = self._store[_KIND, OUTLINE_PREFIX + name]
            with suppress(DamagedError), reporting_damage(name):
                return picture.with_outline_record(record)
        return picture

    def keep_outline(self, name: str, outlined: Picture) -> None:
        self._store.put(_KIND, OUTLINE_PREFIX + name, outlined.outline_record())

    def by_digest(self, lessons: Iterable[LessonId]) -> dict[str, str]:
        """The names of the pictures that can be altered, the lowest digest first."""
        whole = (name for name in self.names_of(lessons) if not name.endswith(_CROPPED))
        return dict(sorted((self._digest(name), name) for name in whole))

    def reserve(self, lessons: Iterable[LessonId]) -> dict[str, str]:
        """Of a class's lessons: the pictures whose turn it may be once others are undone."""
        return dict(islice(self.by_digest(lessons).items(), _RESERVE))

    def erase(self, lesson: LessonId) -> None:
        self.views.erase(lesson)
        self.erase_pictures(lesson)

    def erase_pictures(self, lesson: LessonId) -> None:
        self.tracked.erase(lesson)
        for name in self.names.pop(lesson, ()):
            self._delete(name)

    def erase_derived_views(self) -> None:
        """Those that can be made again from a picture."""
        for lesson in list(self.views.digests):
            for digest in self.by_digest([lesson]):
                self.views.delete(lesson, digest)

    def offer(self, offered: Mapping[LessonId, Sequence[Picture]], take: Sequence[Lesson]) -> None:
        """Choose anew among one take's pictures of one class. Its lessons come oldest first."""
        candidates: dict[str, Picture] = {}
        for lesson in take:
            for number, picture in enumerate(offered.get(lesson.id, ())):
                candidates[f"{lesson.id}/{number:02}{self._suffix(picture)}"] = picture
            candidates |= {name: self.picture(name) for name in self.names.get(lesson.id, ())}
        # A peer that finds needs all that were chosen for it, whoever passes them on.
        most = self.per_take if take[0].own else TAKE_PICTURES_TO_FIND
        chosen = most_varied(list(candidates.values()), most, self.lowest)
        for index, (name, picture) in enumerate(candidates.items()):
            is_stored = name in self._store.ids("pictures")
            if is_stored and index not in chosen:
                self.drop(name)
            elif not is_stored and index in chosen:
                self.names.setdefault(_lesson_of(name), []).append(name)
                self._store.put("pictures", name, picture.record())

    def drop(self, name: str) -> None:
        lesson = _lesson_of(name)
        if lesson in self.views.digests:
            self.views.delete(lesson, self._digest(name))
        self.names[lesson].remove(name)
        if not self.names[lesson]:
            del self.names[lesson]
        self._delete(name)

    def _suffix(self, picture: Picture) -> str:
        return _CROPPED if picture.cropped else f"-{picture.digest}" if self.lowest else ""

    def _digest(self, name: str) -> str:
        if digest := name.partition("/")[2].partition("-")[2]:
            return digest
        if name not in self._read_digests:
            self._read_digests[name] = self.picture(name).digest
        return self._read_digests[name]

    def _delete(self, name: str) -> None:
        self._read_digests.pop(name, None)
        self._store.delete("pictures", name)


def _lesson_of(name: str) -> LessonId:
    return LessonId.parse(name.partition("/")[0])
