"""A bag as a stream: one pass to find the labelled frames, and one to fetch their pictures."""

import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.inputs import MAX_LABEL_LENGTH, Image, Region, crop, trimmed
from cl_learner.streams.bags.bag import Bag, Faults
from cl_learner.streams.bags.messages import (
    TEST_IMAGES,
    TEST_LABELS,
    Record,
    choose_images,
    choose_labels,
    deserialize,
)
from cl_learner.streams.bags.replay import LabelledMessage, read_timeline, replay
from cl_learner.streams.sources import lazy_sample
from cl_learner.streams.stream import Sample, Stream
from cl_learner.vision.decode import decode


class UnlabelledBagError(StreamError):
    """The bag has images but no labels. It can still be played as a camera."""


def read_bag(
    path: str | Path, image_topic: str | None = None, label_topic: str | None = None
) -> Stream:
    """Return what the bag teaches, with its corrections applied, and its test set."""
    path, faults = Path(path).expanduser(), Faults()
    notes: list[str] = []
    try:
        bag = Bag(path, notes.append)
        sessions, tests = _find_lessons(bag, path, image_topic, label_topic, faults)
        tested, *taught = _fetch(bag, path, [tests, *sessions], faults)
        if not any(taught):
            raise StreamError("no labelled picture is left to learn")
    except StreamError as error:
        raise type(error)(" ".join([f"{path}: {error}.", *notes, *faults.notes()])) from error
    return Stream(
        name=path.resolve().name,
        sessions=[session for session in taught if session],
        test=[sample for sample in tested if sample.label],
        unknown=[sample for sample in tested if not sample.label],
        notes=(*notes, *faults.notes()),
    )


def _find_lessons(
    bag: Bag, path: Path, image_topic: str | None, label_topic: str | None, faults: Faults
) -> tuple[list[list[LabelledMessage]], list[LabelledMessage]]:
    topics, entries = read_timeline(bag.records(), label_topic)
    images = choose_images(topics, image_topic)
    labels = choose_labels(topics, label_topic)
    if labels is None:
        raise UnlabelledBagError(
            f"the bag has images on {images}, but no labels. Play it as a camera with "
            f"`ros2 run cl_learner camera --ros-args -p source:={path}`, and teach from that"
        )
    taught = replay(entries, images, labels, faults)
    tests = replay(entries, TEST_IMAGES, TEST_LABELS, faults)
    return taught.sessions(), tests.kept


def _fetch(
    bag: Bag, path: Path, groups: list[list[LabelledMessage]], faults: Faults
) -> list[list[Sample]]:
    messages = [message for group in groups for message in group]
    try:
        samples = _spool(bag.records(), path, messages, faults)
    except OSError as error:
        raise StreamError(
            f"cannot copy its pictures to {tempfile.gettempdir()} ({error.strerror}); "
            "set TMPDIR to a folder with room"
        ) from error
    return [[samples[message] for message in group if message in samples] for group in groups]


def _spool(
    records: Iterable[Record], path: Path, messages: list[LabelledMessage], faults: Faults
) -> dict[LabelledMessage, Sample]:
    """Leave out a bad picture, as the node does: a user cannot easily take it out of a bag."""
    by_position = defaultdict(list)
    for message in messages:
        by_position[message.position].append(message)
    spool, samples = _Spool(), {}
    for position, record in enumerate(records):
        if position not in by_position:
            continue
        read = spool.keep(record)
        source = f"{path}, message {position + 1} on {record.topic.name}"
        for message in by_position[position]:
            load = partial(_picture, read, message.region)
            sample = lazy_sample(_class_name(message.label), load, source)
            try:
                sample.load()
            except StreamError as error:
                faults.add("unusable pictures", str(error))
            else:
                samples[message] = sample
    return samples


def _class_name(recorded: str) -> str:
    """Only now, as its corrections may tell "mug " from "mug". An invisible one is spelled out."""
    return trimmed(recorded) or recorded.encode("unicode_escape").decode()[:MAX_LABEL_LENGTH]


def _picture(read: Callable[[], Record], region: Region | None) -> Image:
    return crop(decode(deserialize(read())), region).copy()


class _Spool:
    """Keeps pictures in an anonymous file, to be read in any order. It goes with its readers."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, record: Record) -> Callable[[], Record]:
        """Return a function that reads the record back, from any thread."""
        offset = self._file.tell()
        self._file.write(record.data)
        self._file.flush()
        return partial(self._read, record._replace(data=b""), offset, len(record.data))

    def _read(self, record: Record, offset: int, length: int) -> Record:
        try:
            return record._replace(data=os.pread(self._file.fileno(), length, offset))
        except OSError as error:
            raise StreamError(f"cannot read a bag's temporary copy: {error}") from error
