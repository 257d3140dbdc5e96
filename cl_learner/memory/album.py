"""Which pictures are kept: a varied few of each take, and a bounded number of each class.

A class's altered views come from its pictures with the lowest digests. So that order and undo
cannot change which those are, each take keeps its own lowest, and each class a reserve of them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.ids import LessonId
from cl_learner.memory.lessons import Lesson
from cl_learner.memory.pictures import Picture, most_varied
from cl_learner.memory.store import Store
from cl_learner.memory.view_records import ViewRecords

TAKE_PICTURES = 12
TAKE_PICTURES_TO_FIND = 24
CLASS_PICTURES = 240
ALTERED_PICTURES = 4
_RESERVE = 32


class Album:
    """A picture belongs to a lesson, and goes when that does."""

    def __init__(self, store: Store, lessons: Mapping[LessonId, Lesson]) -> None:
        self.per_take = TAKE_PICTURES
        self.lowest = 0
        """How many of a take's pictures are kept for their low digests."""
        self.views = ViewRecords(store)
        self._store = store
        self._read_digests: dict[str, str] = {}
        self.names: dict[LessonId, list[str]] = {}
        """Of each lesson's pictures. Only the album changes them."""
        for name in sorted(store.ids("pictures")):
            self.names.setdefault(_lesson_of(name), []).append(name)
        for orphan in (self.names.keys() | self.views.digests.keys()) - lessons.keys():
            self.erase(orphan)

    def of(self, lesson: LessonId) -> list[Picture]:
        return list(map(self.picture, self.names.get(lesson, ())))

    def names_of(self, lessons: Iterable[LessonId]) -> list[str]:
        return [name for lesson in lessons for name in self.names.get(lesson, ())]

    def picture(self, name: str) -> Picture:
        with reporting_damage("a kept picture"):
            return Picture.from_record(self._store["pictures", name])

    def by_digest(self, lessons: Iterable[LessonId]) -> dict[str, str]:
        """The names of these lessons' pictures, the lowest digest first."""
        return dict(sorted((self._digest(name), name) for name in self.names_of(lessons)))

    def reserve(self, lessons: Iterable[LessonId]) -> dict[str, str]:
        """Of a class's lessons: the pictures whose turn it may be once others are undone."""
        return dict(islice(self.by_digest(lessons).items(), min(_RESERVE, CLASS_PICTURES // 2)))

    def erase(self, lesson: LessonId) -> None:
        self.views.erase(lesson)
        self.erase_pictures(lesson)

    def erase_pictures(self, lesson: LessonId) -> None:
        for name in self.names.pop(lesson, ()):
            self._delete(name)

    def offer(
        self, offered: Mapping[LessonId, Sequence[Picture]], lessons: Mapping[LessonId, Lesson]
    ) -> None:
        """Choose among the pictures of new lessons. `lessons` are all those of their class."""
        takes: defaultdict[str, list[LessonId]] = defaultdict(list)
        illustrated = (lessons.keys() & self.names.keys()) | offered.keys()
        for lesson_id in sorted(illustrated, key=lambda each: (lessons[each].order, each)):
            takes[lessons[lesson_id].take].append(lesson_id)
        for take in {lessons[lesson_id].take for lesson_id in offered}:
            self._choose(takes[take], offered)
        self._thin(list(takes.values()))

    def _choose(self, take: list[LessonId], offered: Mapping[LessonId, Sequence[Picture]]) -> None:
        kept = self.names_of(take)
        new = [(f"{each}/{n:02}", p) for each in take for n, p in enumerate(offered.get(each, ()))]
        candidates = [picture for each in take for picture in self.of(each)] + [p for _, p in new]
        chosen = set(most_varied(candidates, self.per_take, self.lowest))
        for index, name in enumerate(kept):
            if index not in chosen:
                self._drop(name)
        for index, (name, picture) in enumerate(new, len(kept)):
            if index in chosen:
                name += f"-{picture.digest}" if self.lowest else ""
                self.names.setdefault(_lesson_of(name), []).append(name)
                self._store.put("pictures", name, picture.record())

    def _thin(self, takes: list[list[LessonId]]) -> None:
        """The take with the most pictures gives one up; among equals, the oldest."""
        held = list(map(self.names_of, takes))
        if (excess := sum(map(len, held)) - CLASS_PICTURES) <= 0:
            return
        spared: set[str] = set()
        if self.lowest:
            spared = set(self.reserve(lesson for take in takes for lesson in take).values())
            for names in held:
                names.sort(key=lambda name: (name not in spared, self._digest(name)))
        for _ in range(excess):
            self._drop(max((n for n in held if n and n[-1] not in spared), key=len).pop())

    def _digest(self, name: str) -> str:
        if digest := name.partition("/")[2].partition("-")[2]:
            return digest
        if name not in self._read_digests:
            self._read_digests[name] = self.picture(name).digest
        return self._read_digests[name]

    def _drop(self, name: str) -> None:
        lesson = _lesson_of(name)
        if lesson in self.views.digests:
            self.views.delete(lesson, self._digest(name))
        self.names[lesson].remove(name)
        if not self.names[lesson]:
            del self.names[lesson]
        self._delete(name)

    def _delete(self, name: str) -> None:
        self._read_digests.pop(name, None)
        self._store.delete("pictures", name)


def _lesson_of(name: str) -> LessonId:
    return LessonId.parse(name.partition("/")[0])
