"""Which pictures are kept: a varied few of each take, and a bounded number of each class."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.ids import LessonId
from cl_learner.memory.lessons import Lesson
from cl_learner.memory.pictures import Picture, most_varied
from cl_learner.memory.store import Store

TAKE_PICTURES = 12
TAKE_PICTURES_TO_FIND = 24
CLASS_PICTURES = 240


class Album:
    """A picture belongs to a lesson, and goes when that does."""

    def __init__(self, store: Store, lessons: Mapping[LessonId, Lesson]) -> None:
        self.per_take = TAKE_PICTURES
        self._store = store
        self.names: dict[LessonId, list[str]] = {}
        """Of each lesson's pictures. Only the album changes them."""
        for name in sorted(store.ids("pictures")):
            self.names.setdefault(_lesson_of(name), []).append(name)
        for orphan in self.names.keys() - lessons.keys():
            self.erase(orphan)

    def of(self, lesson: LessonId) -> list[Picture]:
        with reporting_damage("a kept picture"):
            records = (self._store["pictures", name] for name in self.names.get(lesson, ()))
            return [Picture.from_record(record) for record in records]

    def erase(self, lesson: LessonId) -> None:
        for name in self.names.pop(lesson, ()):
            self._store.delete("pictures", name)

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
        self._thin([self._names_of(members) for members in takes.values()])

    def _choose(self, take: list[LessonId], offered: Mapping[LessonId, Sequence[Picture]]) -> None:
        kept = self._names_of(take)
        new = [(f"{each}/{n:02}", p) for each in take for n, p in enumerate(offered.get(each, ()))]
        candidates = [picture for each in take for picture in self.of(each)] + [p for _, p in new]
        chosen = set(most_varied(candidates, self.per_take))
        for index, name in enumerate(kept):
            if index not in chosen:
                self._drop(name)
        for index, (name, picture) in enumerate(new, len(kept)):
            if index in chosen:
                self.names.setdefault(_lesson_of(name), []).append(name)
                self._store.put("pictures", name, picture.record())

    def _thin(self, takes: list[list[str]]) -> None:
        """The take with the most pictures gives one up; among equals, the oldest."""
        for _ in range(sum(map(len, takes)) - CLASS_PICTURES):
            self._drop(max(takes, key=len).pop())

    def _names_of(self, lessons: Iterable[LessonId]) -> list[str]:
        return [name for lesson in lessons for name in self.names.get(lesson, ())]

    def _drop(self, name: str) -> None:
        lesson = _lesson_of(name)
        self.names[lesson].remove(name)
        if not self.names[lesson]:
            del self.names[lesson]
        self._store.delete("pictures", name)


def _lesson_of(name: str) -> LessonId:
    return LessonId.parse(name.partition("/")[0])
