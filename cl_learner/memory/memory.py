"""The lessons that a learner holds. They are the truth, and every model is derived from them."""

import json
import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from cl_learner.memory.album import Album, Views
from cl_learner.memory.ids import IdSet, LessonId, new_id
from cl_learner.memory.lessons import Lesson, Lessons, by_take, oldest_first
from cl_learner.memory.pictures import Picture
from cl_learner.memory.selection import Selection
from cl_learner.memory.store import Store
from cl_learner.memory.tracked import TRACKED, TrackedTake, undoes

_MAX_PEER_ORDER, _MAX_OWN_NUMBER = 2**63, 2**95
"""No real lesson is past these, and counting on from one that is could leave the format."""


@dataclass(frozen=True)
class Addition:
    lesson: Lesson
    features: bytes
    pictures: Sequence[Picture] = ()
    views: Views = field(default_factory=dict)


@dataclass(frozen=True)
class Changes:
    """Teaching, each correction and merging all come down to these."""

    added: Sequence[Addition] = ()
    renamed: Sequence[Lesson] = ()
    """Held lessons, under their new names."""
    removed: IdSet = field(default_factory=IdSet)
    """Held or not: a peer may have removed a lesson that has not yet arrived."""
    late_pictures: Sequence[Addition] = ()
    """For held lessons whose pictures were withheld."""

    def __bool__(self) -> bool:
        return bool(self.added or self.renamed or self.removed or self.late_pictures)


class Memory:
    """Features and pictures stay in the store until they are asked for."""

    def __init__(self, store: Store, max_class_frames: float = math.inf) -> None:
        self.store = store
        self.origin = new_id()
        self.lessons: Lessons = {}
        self.by_class: dict[str, Lessons] = {}
        self.by_take: dict[str, Lessons] = {}
        self.counts: dict[str, int] = {}
        """The frames that are stored. `classes` has those that are used."""
        self.own_takes: dict[str, None] = {}
        """An ordered set: the takes taught to this learner, the latest last."""
        self.newest_order = 0
        self.revision = 0
        """Rises with every change."""
        self.corrections = 0
        """Rises when a lesson is removed or renamed."""
        self.before_leaving: Callable[[Sequence[Lesson]], None] = _ignore
        """Told of lessons that are about to leave their class, while their features exist."""
        self._max_class_frames = max_class_frames
        self._selections: dict[str, Selection] = {}
        self._load_lessons()
        self.album = Album(store, self.lessons)
        removed = store.read_kind("removed")
        self.removed = IdSet.parse({origin: json.loads(runs) for origin, runs in removed.items()})
        held = IdSet.of(self.lessons)
        self.known = held | self.removed
        """Held or removed. A lesson lost to damage is neither, so a peer can give it back."""
        self.withheld = self.relayed = IdSet()
        """The lessons whose `pictures` say so, and perhaps some that were removed since."""
        self._note_picture_states(self.lessons.values())
        for lesson_id in held & self.removed:
            self._erase(self.lessons[lesson_id])

    @property
    def classes(self) -> dict[str, int]:
        return {label: self.selection(label).used_frames for label in self.counts}

    def selection(self, label: str) -> Selection:
        """The same object until the class changes."""
        if label not in self._selections:
            self._selections[label] = Selection(
                self.by_class[label], self.counts[label], self.album.names, self._max_class_frames
            )
        return self._selections[label]

    def next_id(self) -> LessonId:
        if self.known.end(self.origin) > _MAX_OWN_NUMBER:
            self.origin = new_id()
        return LessonId(self.origin, self.known.end(self.origin))

    @property
    def newest_own_take(self) -> str:
        """Empty if there is none."""
        return next(reversed(self.own_takes), "")

    def check_width(self, width: int) -> None:
        for lesson in self.lessons.values():
            lesson.check_size(self.store.size_of("features", str(lesson.id)), width)

    def features(self, lesson: Lesson) -> bytes:
        return b"" if lesson.form == "none" else self.store["features", str(lesson.id)]

    def lessons_of(self, take: str, label: str = "") -> list[Lesson]:
        """With a label, only those of that class."""
        return [each for each in self.by_take.get(take, {}).values() if label in ("", each.label)]

    def labels_of(self, take: str) -> list[str]:
        return list(dict.fromkeys(lesson.label for lesson in self.lessons_of(take)))

    def tracked_takes(self, take: str = TRACKED, label: str = "") -> list[TrackedTake]:
        """The robot's own takes, oldest first: by default all, of every class."""
        takes = (each for each in self.album.tracked.takes.values() if undoes(take, each.id))
        of_class = (each for each in takes if label in ("", self.lessons[each.lesson].label))
        return sorted(of_class, key=lambda each: (each.time, each.id))

    def corrected_boxes(self) -> list[tuple[str, list[Lesson]]]:
        """Each take that gave a track another name, with the class that it had been taken for."""
        corrections = []
        for take in by_take(each for each in self.lessons.values() if each.corrects is not None):
            wrong = self.lessons.get(LessonId.parse(e)) if (e := take[0].corrects) else None
            if (taken_for := wrong.label if wrong else "") != take[0].label:
                corrections.append((taken_for, take))
        return corrections

    def held_among(self, ids: IdSet) -> list[Lesson]:
        return [self.lessons[each] for each in (ids & self.known) - self.removed] if ids else []

    def apply(self, changes: Changes) -> Counter[str]:
        """Return how many pictures of earlier takes had to go, by class."""
        if not changes:
            return Counter()
        removed = self.held_among(changes.removed)
        former = [self.lessons[lesson.id] for lesson in changes.renamed]
        self.before_leaving([*removed, *former])
        self.revision += 1
        for lesson in removed:
            self._erase(lesson)
        for old, new in zip(former, changes.renamed, strict=True):
            self._leave_class(old)
            if new.take != old.take:
                self._leave_take(old)
            self._index(new)
            self._write(new)
        if any(old.take != new.take for old, new in zip(former, changes.renamed, strict=True)):
            self.own_takes.clear()
            for lesson in oldest_first(self.lessons.values()):
                self._note_newest(lesson)
        for addition in changes.added:
            self._add(addition)
        for late in (each.lesson for each in changes.late_pictures):
            self._leave_class(held := self.lessons[late.id])
            self._index(held := replace(held, pictures=late.pictures))
            self._write(held)
        if changes.late_pictures:
            self.withheld -= IdSet.of(each.lesson.id for each in changes.late_pictures)
        arrived = [*changes.added, *changes.late_pictures]
        self._note_picture_states([each.lesson for each in arrived])
        if changes.removed:
            self.removed |= changes.removed
            for origin in changes.removed.bounds:
                self.store.put("removed", origin, json.dumps(self.removed.bounds[origin]).encode())
        self.known |= changes.removed | IdSet.of(each.lesson.id for each in changes.added)
        if changes.removed or changes.renamed or any(a.lesson.renames for a in changes.added):
            self.corrections += 1
        return self._keep_pictures(arrived)

    def _load_lessons(self) -> None:
        store = self.store
        records = store.read_kind("lessons").items()
        for lesson in oldest_first(Lesson.from_record(i, json.loads(body)) for i, body in records):
            if lesson.form == "none" or str(lesson.id) in store.ids("features"):
                self._index(lesson)
                self._note_newest(lesson)
            else:
                store.delete("lessons", str(lesson.id))
        for orphan in store.ids("features") - store.ids("lessons"):
            store.delete("features", orphan)

    def _add(self, addition: Addition) -> None:
        lesson = addition.lesson
        self._index(lesson)
        self._note_newest(lesson)
        self._write(lesson)
        if addition.features:
            self.store.put("features", str(lesson.id), addition.features)
        for digest, body in addition.views.items():
            self.album.views.put(lesson.id, digest, body)

    def _note_picture_states(self, lessons: Collection[Lesson]) -> None:
        self.withheld |= IdSet.of(each.id for each in lessons if each.pictures == "withheld")
        self.relayed |= IdSet.of(each.id for each in lessons if each.pictures == "relayed")

    def _keep_pictures(self, arrived: Sequence[Addition]) -> Counter[str]:
        offered = {each.lesson.id: each.pictures for each in arrived if each.pictures}
        dropped: Counter[str] = Counter()
        for label in {self.lessons[each].label for each in offered}:
            members = self.by_class[label].keys()
            pictured, new = members & self.album.names.keys(), members & offered.keys()
            takes = by_take(self.lessons[each] for each in pictured | new)
            takes = [take for take in takes if any(each.id in new for each in take)]
            if any(pictured.isdisjoint(each.id for each in take) for take in takes):
                dropped[label] = self._drop_pictures(label, {each.lesson.take for each in arrived})
            for take in takes:
                self.album.offer(offered, take)
        return +dropped

    def _drop_pictures(self, label: str, arriving_takes: Collection[str]) -> int:
        """Those that earlier takes displaced. What the arriving ones displace, an undo needs."""
        earlier = self.selection(label).without(arriving_takes)
        surplus = set(earlier.surplus_pictures())
        if surplus and self.album.lowest:
            surplus -= set(self.album.reserve(earlier.kept).values())
        for name in surplus:
            self.album.drop(name)
        return len(surplus)

    def _index(self, lesson: Lesson) -> None:
        self._selections.pop(lesson.label, None)
        self.lessons[lesson.id] = lesson
        self.by_class.setdefault(lesson.label, {})[lesson.id] = lesson
        self.counts[lesson.label] = self.counts.get(lesson.label, 0) + lesson.frames
        if lesson.take:
            self.by_take.setdefault(lesson.take, {})[lesson.id] = lesson

    def _note_newest(self, lesson: Lesson) -> None:
        if lesson.order < (_MAX_OWN_NUMBER if lesson.own else _MAX_PEER_ORDER):
            self.newest_order = max(self.newest_order, lesson.order)
        if lesson.own and lesson.take:
            self.own_takes.pop(lesson.take, None)
            self.own_takes[lesson.take] = None

    def _write(self, lesson: Lesson) -> None:
        self.store.put("lessons", str(lesson.id), lesson_bytes(lesson))

    def _leave_class(self, lesson: Lesson) -> None:
        self._selections.pop(lesson.label, None)
        del self.by_class[lesson.label][lesson.id]
        self.counts[lesson.label] -= lesson.frames
        if not self.counts[lesson.label]:
            del self.by_class[lesson.label], self.counts[lesson.label]

    def _leave_take(self, lesson: Lesson) -> None:
        if lesson.take:
            del self.by_take[lesson.take][lesson.id]
            if not self.by_take[lesson.take]:
                del self.by_take[lesson.take]
                self.own_takes.pop(lesson.take, None)

    def _erase(self, lesson: Lesson) -> None:
        self._leave_class(lesson)
        self._leave_take(lesson)
        del self.lessons[lesson.id]
        self.album.erase(lesson.id)
        self.store.delete("lessons", str(lesson.id))
        self.store.delete("features", str(lesson.id))


def _ignore(lessons: Sequence[Lesson]) -> None:
    pass


def lesson_bytes(lesson: Lesson) -> bytes:
    return json.dumps(lesson.record()).encode()
