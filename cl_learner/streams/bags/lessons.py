"""The events of a teaching run, and which labelled frames remain after them."""

import json
from dataclasses import dataclass
from itertools import groupby

from cl_learner.errors import InputError
from cl_learner.inputs import Region, check_label


def event_text(event: str, **fields: str) -> str:
    return json.dumps({"event": event, **fields})


@dataclass(slots=True, eq=False)
class Lesson:
    position: int
    """Which of the bag's messages has the picture."""
    label: str
    region: Region | None
    session: int = 0
    take: str | None = None


class Lessons:
    def __init__(self) -> None:
        self.kept: list[Lesson] = []
        self._session = 0
        self._take: str | None = None

    def add(self, position: int, label: str, region: Region | None) -> None:
        self.kept.append(Lesson(position, label, region, self._session, self._take))

    def apply(self, text: str) -> None:
        """Apply what `event_text` wrote, or raise InputError."""
        match _parse(text):
            case {"event": "begin_take", "take_id": str(take)}:
                self._take = take
            case {"event": "end_session"}:
                self._session += 1
            case {"event": "undo", "take_id": str(take)}:
                self._undo(take)
            case {"event": "forget", "label": label}:
                label = check_label(label)
                self.kept = [lesson for lesson in self.kept if lesson.label != label]
            case {"event": "rename", "old": old, "new": new}:
                self._rename(check_label(old), check_label(new))
            case _:
                raise InputError(f"{text[:80]!r} is no known event")

    def sessions(self) -> list[list[Lesson]]:
        return [list(group) for _, group in groupby(self.kept, lambda lesson: lesson.session)]

    def _undo(self, take: str) -> None:
        if not take:
            take = next((lesson.take for lesson in reversed(self.kept) if lesson.take), "")
        self.kept = [lesson for lesson in self.kept if lesson.take != take]

    def _rename(self, old: str, new: str) -> None:
        for lesson in self.kept:
            if lesson.label == old:
                lesson.label = new


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
