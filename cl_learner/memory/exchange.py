"""Sharing between memories. Any order and any repetition of merges ends in the same lessons.

Lessons only ever arrive, and a removal is final, so both are set unions. Of two names for one
lesson, the one after more renames wins, and then the later in the alphabet.
"""

import hashlib
import json
import math
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from cl_learner.memory import checks
from cl_learner.memory.album import ALTERED_PICTURES
from cl_learner.memory.container import Tree
from cl_learner.memory.ids import IdSet, LessonId
from cl_learner.memory.lessons import Lesson, check_features
from cl_learner.memory.memory import Addition, Changes, Memory, oldest_first
from cl_learner.memory.pictures import Picture
from cl_learner.memory.view_records import MakeViews, Views, checked_views

_NO_CORRECTIONS: Tree = {"removed": {}, "names": []}


class Exchange:
    """What it costs depends on what differs, not on how much is held."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._corrections_at = -1
        self._corrections, self._corrections_digest = _NO_CORRECTIONS, ""

    def digest(self) -> str:
        return _digest(self.inventory())

    def inventory(self) -> Tree:
        self._update_corrections()
        known = {origin: list(runs) for origin, runs in self._memory.known.bounds.items()}
        return {"known": known, "corrections": self._corrections_digest}

    def share(
        self,
        inventory: Tree,
        pictures: bool,
        most_bytes: int | None = None,
        make_views: MakeViews | None = None,
    ) -> Tree:
        """What the inventory's owner lacks. `more` says that some lessons did not fit."""
        memory = self._memory
        lacking = oldest_first(memory.held_among(memory.known - IdSet.parse(inventory["known"])))
        entries, room = [], most_bytes or math.inf
        reserve = cache(lambda label: memory.album.reserve(memory.by_class[label]))
        for lesson in lacking:
            if room <= 0:
                break
            features = memory.features(lesson)
            records = [each.record() for each in memory.album.of(lesson.id)] if pictures else []
            views = memory.album.views.of(lesson.id)
            if make_views and not pictures:
                # The peer cannot make these itself, and an undo may bring their turn.
                for digest, name in self._lowest_of_take(lesson):
                    if digest in reserve(lesson.label) and digest not in views:
                        views[digest] = make_views(memory.album.picture(name))
            entries.append(shared_lesson(lesson, features, records, views))
            room -= len(features) + sum(map(len, (*records, *views.values())))
        self._update_corrections()
        same = inventory["corrections"] == self._corrections_digest
        corrections = _NO_CORRECTIONS if same else self._corrections
        return {"lessons": entries, "more": len(entries) < len(lacking), **corrections}

    def changes_from(self, shared: Tree, width: int, keep_pictures: bool) -> Changes:
        """The result of a peer's `share`. It may come from a stranger, so all of it is checked."""
        memory = self._memory
        removed = IdSet.parse(shared["removed"]) - memory.removed
        added: dict[LessonId, Addition] = {}
        for entry in shared["lessons"]:
            lesson = replace(Lesson.from_record(entry["id"], entry["lesson"]), own=False)
            if lesson.id not in memory.known and lesson.id not in removed:
                check_features(lesson, features := entry["features"].tobytes(), width)
                records = entry["pictures"][: memory.album.per_take] if keep_pictures else []
                pictures = list(map(_checked_picture, records))
                views = checked_views(entry.get("views", {}), width) if memory.album.lowest else {}
                added[lesson.id] = Addition(lesson, features, pictures, views)
        renamed: dict[LessonId, Lesson] = {}
        for name in shared["names"]:
            renames, label = checks.whole_number(name["renames"]), checks.label(name["label"])
            for lesson in memory.held_among(IdSet.parse(name["lessons"]) - removed):
                current = renamed.get(lesson.id, lesson)
                if (renames, label) > (current.renames, current.label):
                    renamed[lesson.id] = replace(lesson, label=label, renames=renames)
        return Changes(list(added.values()), list(renamed.values()), removed)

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
                groups[lesson.label, lesson.renames].append(lesson.id)
        names = [
            {"label": label, "renames": renames, "lessons": IdSet.of(ids).bounds}
            for (label, renames), ids in sorted(groups.items())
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


def _checked_picture(record: np.ndarray) -> Picture:
    picture = Picture.from_record(record.tobytes())
    picture.check()
    return picture


def _digest(tree: Tree) -> str:
    return hashlib.sha256(json.dumps(tree, sort_keys=True).encode()).hexdigest()
