"""Gives frames their labels, as the learner node would have while the bag was recorded."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from cl_learner.errors import InputError, StreamError
from cl_learner.inputs import Region, check_stored_label
from cl_learner.memory.ids import whole_take
from cl_learner.pairing import Key, Pair, Pairer, key_of
from cl_learner.streams.bags.bag import Faults
from cl_learner.streams.bags.messages import (
    EVENTS,
    IMAGE_TYPES,
    LABEL,
    STRING,
    TEST_LABELS,
    Record,
    Topic,
    deserialize,
    region_of,
)

_CURRENT_LABEL_SECONDS = 10.0
_LABEL_LEAD_SECONDS = 5.0
_LABEL_LAG_FRAMES = 1000


class Entry(NamedTuple):
    topic: Topic
    position: int
    seconds: float
    key: Key = (0, "")
    text: str = ""
    region: Region | None = None
    fault: str = ""
    """Why the message cannot be parsed, if so."""


def read_timeline(
    records: Iterable[Record], label_topic: str | None
) -> tuple[set[Topic], list[Entry]]:
    """The bag's topics, and its frames, labels and events in order, without the pixels."""
    topics, entries = set(), []
    latest: dict[Topic, int] = {}
    clock_went_back = False
    for position, record in enumerate(records):
        topics.add(record.topic)
        if _may_matter(record.topic, label_topic):
            entries.append(_entry(record, position))
            clock_went_back |= record.time < latest.get(record.topic, record.time)
            latest[record.topic] = record.time
    # Scripts may write one topic after another. But sorting would mix the passes of a loop.
    if not clock_went_back:
        entries.sort(key=lambda entry: entry.seconds)
    return topics, entries


def _may_matter(topic: Topic, label_topic: str | None) -> bool:
    if topic.type == STRING:
        return topic.name.endswith((EVENTS, (label_topic or "current_label").lstrip("/")))
    return topic.type in (*IMAGE_TYPES, LABEL)


def _entry(record: Record, position: int) -> Entry:
    entry = Entry(record.topic, position, record.time / 1e9)
    try:
        message = deserialize(record)
    except StreamError as error:
        return entry._replace(fault=str(error))
    if record.topic.type == STRING:
        return entry._replace(text=message.data)
    if record.topic.type == LABEL:
        region = region_of(message)
        return entry._replace(key=key_of(message.header), text=message.label, region=region)
    return entry._replace(key=key_of(message.header))


@dataclass(slots=True, eq=False)
class LabelledMessage:
    position: int
    """Which of the bag's messages has the picture."""
    label: str
    region: Region | None
    session: int = 0
    take: str | None = None

    def is_of(self, take: str) -> bool:
        return self.take is not None and take in (self.take, whole_take(self.take))


class TeachingRun:
    """The labelled frames that remain after the events so far."""

    def __init__(self) -> None:
        self.kept: list[LabelledMessage] = []
        self._session = 0
        self._take: str | None = None

    def add(self, position: int, label: str, region: Region | None) -> None:
        self.kept.append(LabelledMessage(position, label, region, self._session, self._take))

    def apply(self, text: str) -> None:
        """Apply an event that BagWriter wrote, or raise InputError."""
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
            case {"event": "move", "take_id": str(take), "old": old, "new": new, **rest}:
                old, new = check_stored_label(old), check_stored_label(new)
                for message in self.kept:
                    if (message.take, message.label) == (take, old):
                        message.take, message.label = str(rest.get("part", take)), new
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
        self.kept = [message for message in self.kept if not message.is_of(take)]


def _rename(messages: list[LabelledMessage], old: str, new: str) -> None:
    for message in messages:
        if message.label == old:
            message.label = new


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def replay(entries: Iterable[Entry], images: str, labels: str, faults: Faults) -> TeachingRun:
    """The events apply to what was taught, and never to the test set."""
    names = {images, labels} if labels == TEST_LABELS else {images, labels, EVENTS}
    player = _Player(images, labels, faults)
    for entry in entries:
        if entry.topic.name not in names:
            continue
        try:
            player.play(entry)
        except InputError as error:
            faults.add(f"unusable messages on {entry.topic.name}", str(error))
    player.pairer.clear()
    return player.run


class _Player:
    def __init__(self, images: str, labels: str, faults: Faults) -> None:
        self.run = TeachingRun()
        self.pairer: Pairer[int] = Pairer(faults.add, _LABEL_LAG_FRAMES, 0, _LABEL_LEAD_SECONDS)
        self._images, self._labels = images, labels
        self._current_label = ""
        self._current_since = -math.inf

    def play(self, entry: Entry) -> None:
        name, type_ = entry.topic
        if name == self._labels:
            # Even a label that cannot be read ends the one before it.
            self._current_label = ""
        if entry.fault:
            raise InputError(entry.fault)
        if name == self._images and type_ in IMAGE_TYPES:
            self._on_frame(entry)
        elif name == self._labels and type_ == LABEL:
            self._on_label(entry)
        elif name == self._labels and type_ == STRING and entry.text.strip():
            self._current_label, self._current_since = check_stored_label(entry.text), entry.seconds
        elif name == EVENTS:
            self.run.apply(entry.text)

    def _on_frame(self, entry: Entry) -> None:
        age = entry.seconds - self._current_since
        if self._current_label and 0 <= age <= _CURRENT_LABEL_SECONDS:
            self.run.add(entry.position, self._current_label, None)
        else:
            self._keep(self.pairer.add_frame(entry.key, entry.position, 0, entry.seconds))

    def _on_label(self, entry: Entry) -> None:
        never_taught = self._labels == TEST_LABELS and not entry.text
        label = "" if never_taught else check_stored_label(entry.text)
        self._keep(self.pairer.add_label(entry.key, label, entry.region, entry.seconds))

    def _keep(self, pairs: list[Pair[int]]) -> None:
        for pair in pairs:
            self.run.add(pair.frame, pair.label, pair.region)
