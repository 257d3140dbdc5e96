"""What fits in a memory, so that whatever was accepted can be saved and loaded again."""

import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from cl_learner.memory.ids import IdSet
from cl_learner.memory.lessons import Lesson
from cl_learner.memory.memory import Addition, Changes, Memory, lesson_bytes
from cl_learner.memory.store import RECORD_OVERHEAD
from cl_learner.settings import Settings

_RESERVE = 16 << 10
"""For the settings and the file's header."""
_RUN_BYTES = 64
"""The most that a run of ids takes as text. Removing a lesson may add one, so each has it ready."""
_NAME_BYTES = 128
"""Each lesson has so much ready for a new name, so that a full memory can still be corrected."""

_LOSSES = {
    "samples_thinned": "A take of {label} passed max_class_frames, and was thinned by {count} "
    "frames. Its class's other takes are untouched.",
    "samples_dropped": "{label} had more frames than are kept, so {count} of its longest takes' "
    "were dropped. Raise max_class_frames to keep more.",
    "pictures_dropped": "{label} had more pictures than are kept, so {count} were dropped. Every "
    "take still has one.",
    "samples_declined": "{count} frames of {label} were not merged, as they would pass {limit}.",
    "views_declined": "It did not keep {count} views of {label} by itself, as it is half way to "
    "{limit}.",
}
LOSS_KINDS = tuple(_LOSSES)


@dataclass(frozen=True)
class Loss:
    """What a limit has cost one class. `kind` is the name under which the node counts it."""

    kind: str
    label: str
    count: int
    limit: str = ""

    def __str__(self) -> str:
        return _LOSSES[self.kind].format(label=self.label, count=self.count, limit=self.limit)


class Limits:
    """`model_bytes` gives the most that the models take with so many more samples and classes."""

    def __init__(
        self, memory: Memory, settings: Settings, model_bytes: Callable[[int, int], int]
    ) -> None:
        self._memory = memory
        self._settings = settings
        self._model_bytes = model_bytes
        self._class_limit = f"max_classes, which is {settings.max_classes}"
        self._size_limit = (
            f"max_snapshot_mb, which is {settings.max_snapshot_mb}: raise it, or forget a class"
        )

    def passed(self, changes: Changes) -> str:
        """Which limit the changes would pass, or nothing. What makes nothing larger always fits."""
        most_classes = max(self._settings.max_classes, len(self._memory.counts))
        if len(self._classes_after(changes)) > most_classes:
            return self._class_limit
        return "" if self._fits(changes) else self._size_limit

    def passed_by_half(self, pictures: Addition) -> str:
        """The limit on size, if with these pictures the memory would fill half of it."""
        return "" if self._fits(Changes(late_pictures=[pictures]), 0.5) else self._size_limit

    def part_that_fits(self, changes: Changes) -> tuple[Changes, list[Loss], IdSet]:
        """A peer's corrections, and the takes that there is room for; then what is left out."""
        memory = self._memory
        left_out: list[tuple[Lesson, str]] = []
        corrections = Changes(renamed=changes.renamed, removed=changes.removed)
        if not self._fits(corrections):
            corrections = replace(corrections, removed=changes.removed & memory.known)
        if not self._fits(corrections):
            corrections = replace(corrections, renamed=())
            left_out += [(lesson, self._size_limit) for lesson in changes.renamed]

        classes, takes = self._classes_after(corrections), defaultdict(list)
        for each in changes.added:
            if each.lesson.label in classes or len(classes) < self._settings.max_classes:
                classes.add(each.lesson.label)
                takes[each.lesson.take, each.lesson.label].append(each)
            else:
                left_out.append((each.lesson, self._class_limit))
        waiting = [*takes.values(), *([each] for each in changes.late_pictures)]

        def with_first(count: int) -> Changes:
            added = [each for take in waiting[:count] for each in take]
            new = [each for each in added if each.lesson.id not in memory.lessons]
            return replace(corrections, added=new, late_pictures=added[len(new) :])

        counts = range(1, len(waiting) + 1)
        fitting = bisect_left(counts, True, key=lambda count: not self._fits(with_first(count)))
        left_out += [(each.lesson, self._size_limit) for take in waiting[fitting:] for each in take]
        frames: Counter[tuple[str, str]] = Counter()
        for lesson, limit in left_out:
            frames[lesson.label, limit] += lesson.frames
        losses = [Loss("samples_declined", name, n, limit) for (name, limit), n in frames.items()]
        return with_first(fitting), losses, IdSet.of(lesson.id for lesson, _ in left_out)

    def _classes_after(self, changes: Changes) -> set[str]:
        memory = self._memory
        frames = Counter(memory.counts)
        for lesson in (*changes.renamed, *(addition.lesson for addition in changes.added)):
            frames[lesson.label] += lesson.frames
        former = (memory.lessons[lesson.id] for lesson in changes.renamed)
        for lesson in (*former, *memory.held_among(changes.removed)):
            frames[lesson.label] -= lesson.frames
        return set(+frames)

    def _fits(self, changes: Changes, share: float = 1.0) -> bool:
        memory, growth = self._memory, self._growth(changes)
        if growth <= 0 and not changes.added:
            return True
        more_frames = sum(addition.lesson.frames for addition in changes.added)
        more_classes = max(0, len(self._classes_after(changes)) - len(memory.counts))
        size = memory.store.snapshot_bytes("lessons", "features", "pictures", "removed")
        size += memory.album.views.snapshot_bytes + self._model_bytes(more_frames, more_classes)
        size += _RESERVE + (_RUN_BYTES + _NAME_BYTES) * (len(memory.lessons) + len(changes.added))
        return size + growth <= share * (self._settings.max_snapshot_mb << 20)

    def _growth(self, changes: Changes) -> int:
        memory, growth = self._memory, 0
        for lesson in changes.renamed:
            growth += _name_bytes(lesson) - _name_bytes(memory.lessons[lesson.id])
        for lesson in memory.held_among(changes.removed):
            growth -= memory.store.size_of("features", str(lesson.id))
        for runs in (changes.removed - memory.known).bounds.values():
            growth += len(json.dumps(runs)) + RECORD_OVERHEAD
        for addition in (*changes.added, *changes.late_pictures):
            bodies = [lesson_bytes(addition.lesson), addition.features, *addition.views.values()]
            bodies += [picture.record() for picture in addition.pictures]
            growth += sum(map(len, bodies)) + len(bodies) * RECORD_OVERHEAD
        return growth


def _name_bytes(lesson: Lesson) -> int:
    return max(len(json.dumps(lesson.label)), _NAME_BYTES)
