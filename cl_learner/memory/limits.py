"""Refuses a change beforehand, so that whatever was accepted can be saved and loaded again."""

from collections import Counter

from cl_learner.memory.memory import Changes, Memory, lesson_bytes
from cl_learner.memory.store import RECORD_OVERHEAD
from cl_learner.settings import Settings

_RESERVE = 16 << 10
"""For the settings and the file's header."""
_RUN_BYTES = 64
"""The most that a run of ids takes as text. Removing a lesson may add one, so each has it ready."""


def limit_passed(memory: Memory, changes: Changes, settings: Settings, model_bytes: int) -> str:
    """Which limit the changes would pass, or nothing.

    `model_bytes` is the most that the checkpoint may take afterwards. A change that makes nothing
    larger is always allowed, so that a memory over a limit can be mended.
    """
    removed = memory.held_among(changes.removed)
    former = [memory.lessons[lesson.id] for lesson in changes.renamed]
    arriving = [*changes.renamed, *(addition.lesson for addition in changes.added)]

    frames: Counter[str] = Counter()
    for sign, lessons in ((1, arriving), (-1, removed + former)):
        for lesson in lessons:
            frames[lesson.label] += sign * lesson.frames
    new = sum(label not in memory.counts for label in frames)
    gone = sum(memory.counts.get(label, 0) + change == 0 for label, change in frames.items())
    if new > gone and len(memory.counts) + new - gone > settings.max_classes:
        return f"max_classes, which is {settings.max_classes}"

    growth = sum(len(lesson_bytes(lesson)) for lesson in arriving)
    growth -= sum(len(lesson_bytes(lesson)) for lesson in former)
    growth -= sum(memory.store.size_of("features", str(lesson.id)) for lesson in removed)
    for addition in changes.added:
        bodies = [addition.features, *(picture.record() for picture in addition.pictures)]
        bodies += addition.views.values()
        growth += sum(map(len, bodies)) + (1 + len(bodies)) * RECORD_OVERHEAD + _RUN_BYTES
    if not changes.added and growth <= 0:
        return ""
    size = memory.store.snapshot_bytes("lessons", "features", "pictures", "removed")
    size += memory.album.views.snapshot_bytes
    size += _RESERVE + _RUN_BYTES * len(memory.lessons) + model_bytes + growth
    if size > settings.max_snapshot_mb << 20:
        return f"max_snapshot_mb, which is {settings.max_snapshot_mb}: raise it, or forget a class"
    return ""
