"""A bag's frames, labels and events in order, without the pixels."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from cl_learner.errors import StreamError
from cl_learner.inputs import Region
from cl_learner.pairing import Key, key_of
from cl_learner.streams.bags import messages
from cl_learner.streams.bags.records import Record, Topic
from cl_learner.streams.bags.topics import EVENTS


class Entry(NamedTuple):
    topic: Topic
    position: int
    seconds: float
    key: Key = (0, "")
    text: str = ""
    region: Region | None = None
    fault: str = ""
    """Why the message cannot be parsed, if so."""


@dataclass
class Timeline:
    topics: set[Topic] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)


def read_timeline(records: Iterable[Record], label_topic: str | None) -> Timeline:
    timeline = Timeline()
    latest: dict[Topic, int] = {}
    clock_went_back = False
    for position, record in enumerate(records):
        timeline.topics.add(record.topic)
        if _may_matter(record.topic, label_topic):
            timeline.entries.append(_entry(record, position))
            clock_went_back |= record.time < latest.get(record.topic, record.time)
            latest[record.topic] = record.time
    # Scripts may write one topic after another. But sorting would mix the passes of a loop.
    if not clock_went_back:
        timeline.entries.sort(key=lambda entry: entry.seconds)
    return timeline


def _may_matter(topic: Topic, label_topic: str | None) -> bool:
    if topic.type == messages.STRING:
        return topic.name.endswith((EVENTS, (label_topic or "current_label").lstrip("/")))
    return topic.type in (*messages.IMAGE_TYPES, messages.LABEL)


def _entry(record: Record, position: int) -> Entry:
    entry = Entry(record.topic, position, record.time / 1e9)
    try:
        message = messages.deserialize(record)
    except StreamError as error:
        return entry._replace(fault=str(error))
    if record.topic.type == messages.STRING:
        return entry._replace(text=message.data)
    if record.topic.type == messages.LABEL:
        region = messages.region_of(message)
        return entry._replace(key=key_of(message.header), text=message.label, region=region)
    return entry._replace(key=key_of(message.header))
