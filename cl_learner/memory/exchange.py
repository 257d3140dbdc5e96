"""Sharing between memories. Any order and any repetition of merges ends in the same lessons.

Lessons only ever arrive, and a removal is final, so both are set unions. Of two names for one
lesson, the one after more renames wins, and then the later in the alphabet.
"""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np

from cl_learner.memory import checks
from cl_learner.memory.album import (
    ALTERED_PICTURES,
    TAKE_PICTURES_TO_FIND,
    MakeViews,
    Views,
    checked_views,
)
from cl_learner.memory.container import Tree
from cl_learner.memory.ids import IdSet, LessonId, part_number, part_of_take
from cl_learner.memory.lessons import Lesson, check_features, oldest_first
from cl_learner.memory.memory import Addition, Changes, Memory
from cl_learner.memory.pictures import Picture
from cl_learner.settings import Settings

_NO_CORRECTIONS: Tree = {"removed": {}, "names": []}
_ALL = [0, checks.MAX_NUMBER]
_ENTRY_BYTES = 512

Pictures = Literal["none", "relayed", "objects", "whole"]
"""What a learner gives of its pictures. "relayed" is the objects of lessons from finding peers."""

ObjectAlone = Callable[[str, str], Picture | None]
"""The object of that class in the picture of that name, cut out. None if it shows no object."""


def pictures_to_give(asked: bool | None, find: bool) -> Pictures:
    """Unasked, what a peer needs to find an object travels, and the room around it does not."""
    if asked is None:
        return "objects" if find else "relayed"
    return "whole" if asked else "none"


def pictures_to_merge(asked: bool | None, ours: Settings, theirs: Settings) -> Pictures:
    """One owner holds both sides of a merge, so a learner that finds takes the pictures whole."""
    return pictures_to_give(True if asked is None and ours.find else asked, theirs.find)


class Exchange:
    """What it costs depends on what differs, not on how much is held."""

    def __init__(
        self,
        memory: Memory,
        settings: Settings,
        object_alone: ObjectAlone,
        make_views: MakeViews | None,
    ) -> None:
        self._memory = memory
        self._settings = settings
        self._object_alone = object_alone
        self._make_views = make_views
        self._corrections_at = -1
        self._corrections, self._corrections_digest = _NO_CORRECTIONS, ""

    def digest(self, pictures: Pictures = "none") -> str:
        """Of the lessons, and of which come with pictures, so that a peer notices those too."""
        self._update_corrections()
        given = self._with_pictures(pictures).bounds
        return _digest([self._memory.known.bounds, self._corrections_digest, given])

    def inventory(self, declined: IdSet | None = None) -> Tree:
        """`declined` are lessons not to be sent again, as there is no room for them."""
        self._update_corrections()
        memory, declined = self._memory, declined or IdSet()
        withheld = memory.withheld if self._settings.keep_pictures else IdSet()
        # Removed lessons fill the gaps, so that the runs stay few.
        withheld |= memory.removed & IdSet(dict.fromkeys(withheld.bounds, _ALL))
        return {
            "known": deepcopy((memory.known | declined).bounds),
            "withheld": (withheld - declined).bounds,
            "corrections": self._corrections_digest,
        }

    def share(self, inventory: Tree, pictures: Pictures, most_bytes: int | None = None) -> Tree:
        """What the inventory's owner lacks. `more` says that some lessons did not fit."""
        memory, given = self._memory, self._with_pictures(pictures)
        new = memory.known - IdSet.parse(inventory["known"])
        late = given & IdSet.parse(inventory.get("withheld", {}))
        lacking = oldest_first(memory.held_among(new | late))
        entries, room = [], most_bytes or math.inf
        reserve = cache(lambda label: memory.album.reserve(memory.selection(label).kept))
        for lesson in lacking:
            if room <= 0:
                break
            features = memory.features(lesson) if lesson.id in new else b""
            views = memory.album.views.of(lesson.id) if lesson.id in new else {}
            if self._make_views and pictures != "whole" and lesson.id in new:
                # The peer cannot make these itself, and an undo may bring their turn.
                for digest, name in self._lowest_of_take(lesson):
                    if digest in reserve(lesson.label) and digest not in views:
                        views[digest] = self._make_views(memory.album.picture(name))
            if lesson.id in given:
                records = [each.record() for each in self._pictures(lesson, pictures)]
                for_finding = pictures == "objects" or self._settings.find
                lesson = replace(lesson, pictures="relayed" if for_finding else lesson.pictures)
            else:
                records, lesson = [], replace(lesson, pictures="withheld")
            entries.append(shared_lesson(lesson, features, records, views))
            room -= _ENTRY_BYTES + len(features) + sum(map(len, (*records, *views.values())))
        self._update_corrections()
        same = inventory["corrections"] == self._corrections_digest
        corrections = _NO_CORRECTIONS if same else self._corrections
        return {"lessons": entries, "more": len(entries) < len(lacking), **corrections}

    def changes_from(self, shared: Tree, width: int) -> Changes:
        """The result of a peer's `share`. It may come from a stranger, so all of it is checked."""
        memory = self._memory
        removed = IdSet.parse(shared["removed"]) - memory.removed
        added: dict[LessonId, Addition] = {}
        late: dict[LessonId, Addition] = {}
        for entry in shared["lessons"]:
            lesson = replace(Lesson.from_record(entry["id"], entry["lesson"]), own=False)
            if not self._settings.keep_pictures:
                lesson = replace(lesson, pictures="withheld")
            if lesson.id in removed:
                continue
            if lesson.id not in memory.known:
                check_features(lesson, features := entry["features"].tobytes(), width)
                views = checked_views(entry.get("views", {}), width) if memory.album.lowest else {}
                added[lesson.id] = Addition(lesson, features, _pictures_in(entry, lesson), views)
            elif (held := memory.lessons.get(lesson.id)) and _awaits(held) and not _awaits(lesson):
                lesson = replace(held, pictures=lesson.pictures)
                late[lesson.id] = Addition(lesson, b"", _pictures_in(entry, lesson))
        renamed: dict[LessonId, Lesson] = {}
        for name in shared["names"]:
            renames, label = checks.whole_number(name["renames"]), checks.label(name["label"])
            part = checks.whole_number(name.get("part", 0), below=10**6)
            for lesson in memory.held_among(IdSet.parse(name["lessons"]) - removed):
                current = renamed.get(lesson.id, lesson)
                held_name = current.renames, current.label, part_number(current.take)
                if (renames, label, part) > held_name:
                    take = lesson.take and part_of_take(lesson.take, part)
                    renamed[lesson.id] = replace(lesson, label=label, renames=renames, take=take)
        return Changes(list(added.values()), list(renamed.values()), removed, list(late.values()))

    def _with_pictures(self, pictures: Pictures) -> IdSet:
        memory = self._memory
        if pictures == "none":
            return IdSet()
        lessons = memory.relayed if pictures == "relayed" else memory.known - memory.withheld
        return lessons - memory.removed

    def _pictures(self, lesson: Lesson, pictures: Pictures) -> list[Picture]:
        if pictures == "whole":
            return self._memory.album.of(lesson.id)
        names = self._memory.album.names_of([lesson.id])
        return [each for name in names if (each := self._object_alone(lesson.label, name))]

    def _lowest_of_take(self, lesson: Lesson) -> list[tuple[str, str]]:
        """The digests and names of the lesson's pictures that are among its take's lowest."""
        album = self._memory.album
        if not (own := album.by_digest([lesson.id])):
            return []
        take = self._memory.by_take.get(lesson.take, {lesson.id: lesson}).values()
        ranked = album.by_digest(each.id for each in take if each.label == lesson.label)
        return [(each, own[each]) for each in list(ranked)[:ALTERED_PICTURES] if each in own]

    def _update_corrections(self) -> None:
        memory = self._memory
        if self._corrections_at == memory.corrections:
            return
        groups = defaultdict(list)
        for lesson in memory.lessons.values():
            if lesson.renames:
                groups[lesson.label, lesson.renames, part_number(lesson.take)].append(lesson.id)
        names = [
            {"label": label, "renames": renames, "lessons": IdSet.of(ids).bounds}
            | ({"part": part} if part else {})
            for (label, renames, part), ids in sorted(groups.items())
        ]
        self._corrections = {"removed": memory.removed.bounds, "names": names}
        self._corrections_digest = _digest(self._corrections)
        self._corrections_at = memory.corrections


def shared_lesson(
    lesson: Lesson, features: bytes, pictures: list[bytes], views: Views | None = None
) -> Tree:
    entry: Tree = {
        "id": str(lesson.id),
        "lesson": {**lesson.record(), "own": False},
        "features": np.frombuffer(features, np.uint8),
        "pictures": [np.frombuffer(record, np.uint8) for record in pictures],
    }
    if views:
        entry["views"] = {digest: np.frombuffer(body, np.uint8) for digest, body in views.items()}
    return entry


def _awaits(lesson: Lesson) -> bool:
    return lesson.pictures == "withheld"


def _pictures_in(entry: Tree, lesson: Lesson) -> list[Picture]:
    records = [] if _awaits(lesson) else entry["pictures"][:TAKE_PICTURES_TO_FIND]
    return [Picture.checked(record.tobytes()) for record in records]


def _digest(tree: object) -> str:
    return hashlib.sha256(json.dumps(tree, sort_keys=True).encode()).hexdigest()
