"""What teaching and each correction would change in a memory. Nothing here changes it."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from cl_learner.memory.commands import Learn
from cl_learner.memory.ids import IdSet, LessonId
from cl_learner.memory.lessons import Form, Lesson
from cl_learner.memory.memory import Addition, Changes, Memory, oldest_first
from cl_learner.memory.pictures import Picture, most_varied
from cl_learner.settings import MemorySettings

MAX_LESSON_FRAMES = 64


def learning(memory: Memory, command: Learn, form: Form, settings: MemorySettings) -> Changes:
    by_class = defaultdict(list)
    for index, label in enumerate(command.labels):
        by_class[label].append(index)
    serials = itertools.count(memory.known.end(memory.origin))
    orders = itertools.count(max(memory.newest_order + 1, int(command.time * 1e9)))
    size = min(MAX_LESSON_FRAMES, settings.max_class_frames // 10)
    most_pictures = memory.album.per_take if settings.keep_pictures else 0
    added, dropped = [], []
    for label, indices in by_class.items():
        pictures = _varied_pictures(command, indices, most_pictures, memory.album.lowest)
        new = []
        for start in range(0, len(indices), size):
            members = indices[start : start + size]
            lesson = Lesson(
                id=LessonId(memory.origin, next(serials)),
                label=label,
                take=command.take,
                frames=len(members),
                form=form,
                order=next(orders),
                time=command.time,
                camera=command.camera,
                robot=command.robot,
                own=True,
            )
            features = command.samples[members].astype("<f2").tobytes() if form == "rows" else b""
            new.append(Addition(lesson, features, [pictures[i] for i in members if i in pictures]))
        added += new
        if memory.counts.get(label, 0) + len(indices) > settings.max_class_frames:
            lessons = [*memory.by_class.get(label, {}).values(), *(each.lesson for each in new)]
            dropped += _overflow(lessons, settings.max_class_frames)
    removed = IdSet.of(dropped)
    return Changes([each for each in added if each.lesson.id not in removed], removed=removed)


def undoing(memory: Memory, take: str, label: str = "") -> Changes:
    return Changes(removed=IdSet.of(each.id for each in memory.lessons_of(take, label)))


def moving(memory: Memory, take: str, old: str, new: str) -> Changes:
    return _relabelling(memory.lessons_of(take, old), new)


def forgetting(memory: Memory, label: str) -> Changes:
    return Changes(removed=IdSet.of(memory.by_class.get(label, ())))


def renaming(memory: Memory, old: str, new: str) -> Changes:
    return _relabelling(memory.by_class.get(old, {}).values(), new)


def _relabelling(lessons: Iterable[Lesson], new: str) -> Changes:
    return Changes(renamed=[replace(each, label=new, renames=each.renames + 1) for each in lessons])


def _varied_pictures(
    command: Learn, indices: list[int], most: int, lowest: int
) -> dict[int, Picture]:
    offered = [(i, p) for i in indices if most and command.pictures and (p := command.pictures[i])]
    return dict(offered[n] for n in most_varied([p for _, p in offered], most, lowest))


def _overflow(lessons: Iterable[Lesson], limit: int) -> list[LessonId]:
    """The oldest lessons, until a tenth of the room is free, so that dropping is rare."""
    # Sums stand for any number of frames at a fixed size, so they neither count nor go.
    candidates = oldest_first(lesson for lesson in lessons if lesson.form != "sums")
    frames = sum(lesson.frames for lesson in candidates)
    dropped = []
    if frames > limit:
        for lesson in candidates:
            if frames <= limit - limit // 10:
                break
            dropped.append(lesson.id)
            frames -= lesson.frames
    return dropped
