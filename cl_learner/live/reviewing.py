"""Answers questions about what was taught. On the trainer's thread."""

from collections import Counter
from dataclasses import dataclass

from cl_learner.errors import InputError
from cl_learner.inputs import class_name
from cl_learner.live.autosave import Autosave
from cl_learner.memory.history import Take, take_of
from cl_learner.memory.lessons import Lesson, by_take
from cl_learner.review import ClassHealth, LeftOutTake, TakeWarning

MAX_PICTURE_MB = 8


@dataclass(frozen=True)
class ListedTake:
    take: Take
    can_undo: bool
    can_move: bool


class Reviewing:
    def __init__(self, autosave: Autosave) -> None:
        self._autosave = autosave

    def list_takes(self, label: str, take_id: str, newest: int, pictures: int) -> list[ListedTake]:
        core, listed, size = self._autosave.core, [], 0
        undoable = set(core.strategy.takes)
        for lessons in _newest(by_take(self._lessons(label, take_id)), newest):
            take = take_of(core.memory, lessons, pictures)
            if (size := size + sum(len(each.jpeg) for each in take.kept)) > MAX_PICTURE_MB << 20:
                raise InputError(
                    f"that is over {MAX_PICTURE_MB} MB of pictures: ask for one take at a time"
                )
            listed.append(ListedTake(take, take.id in undoable, core.can_move(take.id)))
        return listed

    def check_take(self, take: str) -> list[TakeWarning]:
        core = self._autosave.core
        if not (take := take or core.memory.newest_own_take):
            raise InputError("nothing was taught here yet")
        return core.reviewer.warnings(take)

    def takes_to_try(self, label: str) -> dict[str, list[str]]:
        core = self._autosave.core
        labels = [self._known_class(label)] if label else core.strategy.classes
        return {each: core.reviewer.takes_to_try(each) for each in labels}

    def try_take(self, take: str, label: str) -> LeftOutTake:
        return self._autosave.core.reviewer.trial(take, label)

    def sum_up(self, trials: dict[str, list[LeftOutTake]]) -> list[ClassHealth]:
        core = self._autosave.core
        remaining = filter(core.strategy.classes.__contains__, trials)
        return [core.reviewer.health_from(label, trials[label]) for label in remaining]

    def _lessons(self, label: str, take: str) -> list[Lesson]:
        memory, label = self._autosave.core.memory, label and self._known_class(label)
        if not take:
            return list((memory.by_class.get(label, {}) if label else memory.lessons).values())
        if not (lessons := memory.lessons_of(take, label)):
            raise InputError(f"there is no take {take!r:.80}{label and f' of {label}'}")
        return lessons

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
