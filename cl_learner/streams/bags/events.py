"""The events of a teaching run, and which labelled frames remain after them."""

import json
from dataclasses import dataclass
from itertools import groupby

from cl_learner.errors import InputError
from cl_learner.inputs import Region, check_stored_label


def event_text(event: str, **fields: str) -> str:
    return json.dumps({"event": event, **fields})


@dataclass(slots=True, eq=False)
class LabelledMessage:
    position: int
    """Which of the bag's messages has the picture."""
    label: str
    region: Region | None
    session: int = 0
    take: str | None = None


class TeachingRun:
    def __init__(self) -> None:
        self.kept: list[LabelledMessage] = []
        self._session = 0
        self._take: str | None = None

    def add(self, position: int, label: str, region: Region | None) -> None:
        self.kept.append(LabelledMessage(position, label, region, self._session, self._take))

    def apply(self, text: str) -> None:
        """Apply what `event_text` wrote, or raise InputError."""
        match _parse(text):
            case {"event": "begin_take", "take_id": str(take)}:
                self._take = take
            case {"event": "end_session"}:
                self._session += 1
            case {"event": "undo", "take_id": str(take)}:
                self._undo(take)
            case {"event": "undo_class", "take_id": str(take), "label": label}:
                part = take, check_stored_label(label)
                self.kept = [each for each in self.kept if (each.take, each.label) != part]
            case {"event": "move", "take_id": str(take), "old": old, "new": new}:
                moved = [message for message in self.kept if message.take == take]
                _rename(moved, check_stored_label(old), check_stored_label(new))
            case {"event": "forget", "label": label}:
                label = check_stored_label(label)
                self.kept = [message for message in self.kept if message.label != label]
            case {"event": "rename", "old": old, "new": new}:
                _rename(self.kept, check_stored_label(old), check_stored_label(new))
            case _:
                raise InputError(f"{text[:80]!r} is no known event")

    def sessions(self) -> list[list[LabelledMessage]]:
        return [list(group) for _, group in groupby(self.kept, lambda message: message.session)]

    def _undo(self, take: str) -> None:
        if not take:
            take = next((message.take for message in reversed(self.kept) if message.take), "")
        self.kept = [message for message in self.kept if message.take != take]


def _rename(messages: list[LabelledMessage], old: str, new: str) -> None:
    for message in messages:
        if message.label == old:
            message.label = new


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
