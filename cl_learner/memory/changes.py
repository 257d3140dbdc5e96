"""What teaching and each correction would change in a memory. Nothing here changes it."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from cl_learner.memory.checks import MAX_NUMBER
from cl_learner.memory.commands import Learn
from cl_learner.memory.ids import IdSet, LessonId, part_of_take, whole_take
from cl_learner.memory.lessons import Form, Lesson, oldest_first
from cl_learner.memory.limits import Loss
from cl_learner.memory.memory import Addition, Changes, Memory
from cl_learner.memory.pictures import Picture, most_varied
from cl_learner.memory.selection import spread_out
from cl_learner.settings import MemorySettings

MAX_LESSON_FRAMES = 64


def learning(
    memory: Memory, command: Learn, form: Form, settings: MemorySettings
) -> tuple[Changes, list[Loss]]:
    by_class = defaultdict(list)
    for index, label in enumerate(command.labels):
        by_class[label].append(index)
    origin, first_serial = memory.next_id()
    serials = itertools.count(first_serial)
    orders = itertools.count(max(memory.newest_order + 1, int(command.time * 1e9)))
    limit = settings.max_class_frames
    size = min(MAX_LESSON_FRAMES, limit // 10)
    most_pictures = memory.album.per_take if settings.keep_pictures else 0
    begun = memory.labels_of(command.take)
    corrects = command.corrects
    if corrects is not None:
        taken_for = oldest_first(memory.by_class.get(corrects, {}).values())
        corrects = str(taken_for[0].id) if taken_for else ""
    added, leaving, losses = [], [], []
    for label, indices in by_class.items():
        pictures = _varied_pictures(command, indices, most_pictures, memory.album.lowest)
        # A take's first lesson is kept for good, so it is a single frame.
        starts = (
            range(0, len(indices), size) if label in begun else [0, *range(1, len(indices), size)]
        )
        new: list[Addition] = []
        for start, end in itertools.pairwise([*starts, len(indices)]):
            members = indices[start:end]
            lesson = Lesson(
                id=LessonId(origin, next(serials)),
                label=label,
                take=command.take,
                frames=len(members),
                form=form,
                order=next(orders),
                time=command.time,
                camera=command.camera,
                robot=command.robot,
                own=True,
                class_limit=0 if new or label in begun else min(limit, MAX_NUMBER),
                corrects=corrects,
            )
            features = command.samples[members].astype("<f2").tobytes() if form == "rows" else b""
            new.append(Addition(lesson, features, [pictures[i] for i in members if i in pictures]))
        added += new
        if memory.counts.get(label, 0) + len(indices) > limit:
            thinned = _thinned(memory, new, limit)
            dropped = [] if label in begun else _surplus(memory, label)
            leaving += thinned + dropped
            for kind, lessons in (("samples_thinned", thinned), ("samples_dropped", dropped)):
                if lessons:
                    losses.append(Loss(kind, label, sum(each.frames for each in lessons)))
    removed = IdSet.of(lesson.id for lesson in leaving)
    kept = [each for each in added if each.lesson.id not in removed]
    return Changes(kept, removed=removed), losses


def undoing(memory: Memory, take: str, label: str = "") -> Changes:
    takes = [take]
    if not label:
        takes += [each for each in memory.by_take if take != each and whole_take(each) == take]
    lessons = (lesson for each in takes for lesson in memory.lessons_of(each, label))
    return Changes(removed=IdSet.of(lesson.id for lesson in lessons))


def take_after_move(memory: Memory, take: str, old: str, new: str) -> str:
    """In a take that has both classes the two would fuse, and nothing could be moved back."""
    if old == new or new not in memory.labels_of(take):
        return take
    parts = (part_of_take(take, number) for number in itertools.count(1))
    return next(each for each in parts if each not in memory.by_take)


def moving(memory: Memory, take: str, old: str, new: str) -> Changes:
    part = take_after_move(memory, take, old, new)
    return _relabelling((replace(each, take=part) for each in memory.lessons_of(take, old)), new)


def forgetting(memory: Memory, label: str) -> Changes:
    return Changes(removed=IdSet.of(memory.by_class.get(label, ())))


def renaming(memory: Memory, old: str, new: str) -> Changes:
    return _relabelling(memory.by_class.get(old, {}).values(), new)


def _relabelling(lessons: Iterable[Lesson], new: str) -> Changes:
    renamed = [replace(old, label=new, renames=min(old.renames + 1, MAX_NUMBER)) for old in lessons]
    return Changes(renamed=renamed)


def _varied_pictures(
    command: Learn, indices: list[int], most: int, lowest: int
) -> dict[int, Picture]:
    offered = [(i, p) for i in indices if most and command.pictures and (p := command.pictures[i])]
    return dict(offered[n] for n in most_varied([p for _, p in offered], most, lowest))


def _thinned(memory: Memory, new: list[Addition], limit: int) -> list[Lesson]:
    """What a take over the limit gives up: a tenth more than it must, so that this is rare."""
    held = memory.lessons_of(new[0].lesson.take, new[0].lesson.label)
    take = [each for each in held if each.own] + [each.lesson for each in new]
    if (frames := sum(lesson.frames for lesson in take)) <= limit:
        return []
    _, *rest = spread_out(take)
    pictured = {each.lesson.id for each in new if each.pictures}
    rest.sort(key=lambda each: each.id not in pictured and each.id not in memory.album.names)
    thinned = []
    while rest and frames > limit - limit // 10:
        thinned.append(rest.pop())
        frames -= thinned[-1].frames
    return thinned


def _surplus(memory: Memory, label: str) -> list[Lesson]:
    """What earlier takes have displaced. A peer's lessons are left to that peer's own limit."""
    lessons = memory.selection(label).surplus() if label in memory.counts else []
    return [lesson for lesson in lessons if lesson.own]
