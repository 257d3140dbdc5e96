"""The takes that a robot made by itself, from its tracks.

They are pictures and no lessons, so they reach no strategy and no peer, and take no room from what
a person taught. Each belongs to the lesson that vouched for it: it has that lesson's class, and
goes when that does.
"""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from cl_learner.memory.ids import LessonId
from cl_learner.memory.pictures import Picture
from cl_learner.memory.store import Store

TRACKED = "tracked"
"""Each one's id begins so, and `undo` takes it for all of them."""
MOST_TRACKED_PICTURES = 24
"""Of one class. A single taught picture gives it more examples than that."""

_NAME = re.compile(rf"([^/]+)/({TRACKED}-[0-9a-f]{{8}})/(\d{{1,10}})/\d\d")


@dataclass(frozen=True)
class TrackedTake:
    id: str
    lesson: LessonId
    time: int
    pictures: list[str] = field(default_factory=list)
    """Their names in the store."""


class TrackedTakes:
    def __init__(self, store: Store) -> None:
        self.takes: dict[str, TrackedTake] = {}
        self._store = store
        for name in sorted(store.ids("pictures")):
            self._list(name)

    def add(self, lesson: LessonId, pictures: Sequence[Picture], time: float) -> None:
        take = f"{TRACKED}-{secrets.token_hex(4)}"
        for number, picture in enumerate(pictures):
            name = f"{lesson}/{take}/{max(int(time), 0)}/{number:02}"
            self.put(name, picture)

    def put(self, name: str, picture: Picture) -> None:
        self._store.put("pictures", name, picture.record())
        self._list(name)

    def remove(self, take: TrackedTake) -> None:
        for name in self.takes.pop(take.id).pictures:
            self._store.delete("pictures", name)

    def erase(self, lesson: LessonId) -> None:
        for take in [each for each in self.takes.values() if each.lesson == lesson]:
            self.remove(take)

    def _list(self, name: str) -> None:
        if parts := _NAME.fullmatch(name):
            take = TrackedTake(parts[2], LessonId.parse(parts[1]), int(parts[3]))
            self.takes.setdefault(take.id, take).pictures.append(name)


def is_tracked(picture_name: str) -> bool:
    return bool(_NAME.fullmatch(picture_name))


def undoes(asked: str, take: str) -> bool:
    """Whether an undo of the first id removes the take with the second."""
    return asked == take or (asked == TRACKED and take.startswith(f"{TRACKED}-"))
