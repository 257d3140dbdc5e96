"""Answers questions about what was taught. On the trainer's thread."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cl_learner.errors import InputError
from cl_learner.feedback import Watcher
from cl_learner.feedback.questions import Question
from cl_learner.inputs import class_name
from cl_learner.live.autosave import Autosave
from cl_learner.memory.history import Take, take_of, tracked_take
from cl_learner.memory.ids import LessonId
from cl_learner.memory.lessons import Lesson, by_take, oldest_first
from cl_learner.memory.tracked import TRACKED
from cl_learner.review.health import ClassHealth
from cl_learner.review.takes import TakeWarning

MAX_PICTURE_MB = 8


@dataclass(frozen=True)
class ListedTake:
    take: Take
    can_undo: bool
    can_move: bool


class Reviewing:
    def __init__(self, autosave: Autosave, watcher: Watcher) -> None:
        self._autosave = autosave
        self._watcher = watcher

    def list_takes(self, label: str, take_id: str, newest: int, pictures: int) -> list[ListedTake]:
        core, listed, size = self._autosave.core, [], 0
        undoable = set(core.strategy.takes)
        for take in self._takes(label and self._known_class(label), take_id, newest, pictures):
            if (size := size + sum(len(each.jpeg) for each in take.kept)) > MAX_PICTURE_MB << 20:
                raise InputError(
                    f"that is over {MAX_PICTURE_MB} MB of pictures: ask for one take at a time"
                )
            listed.append(
                ListedTake(take, take.tracked or take.id in undoable, core.can_move(take.id))
            )
        return listed

    def check_take(self, take: str) -> list[TakeWarning]:
        core = self._autosave.core
        if not (take := take or core.memory.newest_own_take):
            raise InputError("nothing was taught here yet")
        return core.reviewer.warnings(take)

    def health_steps(self, label: str, with_takes: bool) -> list[Callable[[], object]]:
        """Short pieces of the work of `health`, so that learning can go on between them."""
        return self._autosave.core.reviewer.steps(self._classes(label), with_takes)

    def health(self, label: str, with_takes: bool) -> list[ClassHealth]:
        reviewer = self._autosave.core.reviewer
        return reviewer.health(self._classes(label), self._watcher.doubts(), with_takes)

    def trace(self, lessons: Sequence[str]) -> tuple[list[str | None], dict[str, str]]:
        """Each lesson's class: None if it was removed, and empty if it was never held.

        Also each class's oldest lesson, which is the least likely to be undone.
        """
        memory = self._autosave.core.memory

        def class_of(text: str) -> str | None:
            try:
                lesson = LessonId.parse(text)
            except ValueError:
                raise InputError(f"{text!r:.80} is not a lesson's id") from None
            if lesson in memory.lessons:
                return memory.lessons[lesson].label
            return None if lesson in memory.removed else ""

        held = memory.by_class.items()
        oldest = {label: str(oldest_first(each.values())[0].id) for label, each in held}
        return list(map(class_of, lessons)), oldest

    def next_question(self) -> Question | None:
        return self._watcher.question(self._autosave.core)

    def _classes(self, label: str) -> list[str]:
        return [self._known_class(label)] if label else list(self._autosave.core.strategy.classes)

    def _takes(self, label: str, take: str, newest: int, pictures: int) -> Iterator[Take]:
        """The robot's own come last, and `newest` counts a person's alone."""
        memory = self._autosave.core.memory
        tracked = memory.tracked_takes(take or TRACKED, label)
        lessons = list((memory.by_class.get(label, {}) if label else memory.lessons).values())
        if take and not (lessons := memory.lessons_of(take, label)) and not tracked:
            raise InputError(f"there is no take {take!r:.80}{label and f' of {label}'}")
        yield from (take_of(memory, each, pictures) for each in _newest(by_take(lessons), newest))
        yield from (tracked_take(memory, each, pictures) for each in tracked)

    def _known_class(self, label: str) -> str:
        core = self._autosave.core
        return core.known_class(class_name(label, core.strategy.classes))


def _newest(takes: list[list[Lesson]], most: int) -> list[list[Lesson]]:
    """So many of each class, still oldest first. 0 means all."""
    kept, seen = [], Counter[str]()
    for lessons in reversed(takes):
        seen[lessons[0].label] += 1
        if not most or seen[lessons[0].label] <= most:
            kept.append(lessons)
    return kept[::-1]
