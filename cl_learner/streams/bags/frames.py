"""Any bag's images, for playing it as a camera."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from cl_learner.errors import StreamError
from cl_learner.streams.bags.bag import Bag
from cl_learner.streams.bags.faults import Faults
from cl_learner.streams.bags.messages import IMAGE_TYPES, deserialize
from cl_learner.streams.bags.records import Topic
from cl_learner.streams.bags.topics import choose_images


def bag_frames(
    path: str | Path,
    image_topic: str | None = None,
    on_note: Callable[[str], object] | None = None,
) -> Iterator[tuple[float, Any]]:
    """Yield the seconds since the first frame, which never fall, and each undecoded message.

    `on_note` hears of each fault that playing survives, such as a file that is cut short.
    """
    bag = None
    try:
        bag = Bag(Path(path).expanduser(), on_note)
        yield from _frames(bag, choose_images(_topics(bag), image_topic))
    except StreamError as error:
        raise StreamError(" ".join([f"{path}: {error}.", *(bag.notes if bag else [])])) from error


def _topics(bag: Bag) -> Collection[Topic]:
    """Ask the metadata first, so that a big bag starts playing at once."""
    listed = [topic for topic, n in bag.metadata.counts.items() if n] if bag.metadata else []
    if any(topic.type in IMAGE_TYPES for topic in listed):
        return listed
    return {record.topic for record in bag.records()}


def _frames(bag: Bag, name: str) -> Iterator[tuple[float, Any]]:
    faults = Faults()
    elapsed, previous = 0, None
    for record in bag.records():
        if record.topic.name != name or record.topic.type not in IMAGE_TYPES:
            continue
        try:
            message = deserialize(record)
        except StreamError as error:
            faults.add(f"unusable messages on {name}", str(error))
            continue
        if previous is not None:
            elapsed += max(record.time - previous, 0)
        previous = record.time
        yield elapsed / 1e9, message
    for note in faults.notes():
        bag.note(note)
    if previous is None:
        raise StreamError(f"no image on {name} can be read")
