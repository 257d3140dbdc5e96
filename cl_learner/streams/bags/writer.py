"""Writes a stream, or a teaching run as it happens, to a standard rosbag2."""

import json
import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cl_learner.errors import InputError, StreamError
from cl_learner.inputs import Image, check_image, check_stored_label
from cl_learner.streams.bags import messages
from cl_learner.streams.bags.formats import McapFileWriter, SqliteFileWriter, write_metadata
from cl_learner.streams.bags.messages import Record, Topic
from cl_learner.streams.stream import Sample, Stream

_STORAGES: dict[str, type[McapFileWriter | SqliteFileWriter]] = {
    "mcap": McapFileWriter,
    "sqlite3": SqliteFileWriter,
}

# A clock of our own makes stamps unique whatever the camera sent, and the bag repeatable.
_START_NS = 1_000_000_000
_MESSAGE_PERIOD_NS = 50_000_000


class BagWriter:
    """Records into a new folder. Call it from one thread at a time."""

    def __init__(self, path: str | Path, storage: str = "mcap", compressed: bool = False) -> None:
        if storage not in _STORAGES:
            raise StreamError(f"the storage must be mcap or sqlite3, not {storage!r}")
        self.path = Path(path).expanduser()
        self._storage = storage
        self._image_type = messages.COMPRESSED_IMAGE if compressed else messages.IMAGE
        self._image_bytes = messages.png_image_bytes if compressed else messages.raw_image_bytes
        self._data_file = self.path / f"{self.path.name}_0{_STORAGES[storage].suffix}"
        self._counts: Counter[Topic] = Counter()
        self._closed = False
        with self._naming_failures():
            self._file = self._create()

    def __enter__(self) -> "BagWriter":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        # A second failure while closing must not hide the first.
        with suppress(*([StreamError] if failure else [])):
            self.close()

    def begin_take(self, take_id: str) -> None:
        """The frames from here to the next `begin_take` are what `undo(take_id)` removes."""
        self._event("begin_take", take_id=str(take_id))

    def add(self, image: Image, label: str) -> None:
        self._frame(messages.IMAGES, messages.LABELS, image, check_stored_label(label))

    def add_test(self, image: Image, label: str) -> None:
        """Add to the test set. An empty label marks an object that is never taught."""
        self._frame(
            messages.TEST_IMAGES, messages.TEST_LABELS, image, label and check_stored_label(label)
        )

    def end_session(self) -> None:
        self._event("end_session")

    def undo(self, take_id: str, label: str = "") -> None:
        """An empty id means the newest take that remains. A label spares its other classes."""
        if label:
            self._event("undo_class", take_id=str(take_id), label=check_stored_label(label))
        else:
            self._event("undo", take_id=str(take_id))

    def move(self, take_id: str, old: str, new: str, part: str = "") -> None:
        """`part` is the id that the moved frames get, if they become a take of their own."""
        names = {"old": check_stored_label(old), "new": check_stored_label(new)}
        self._event("move", take_id=str(take_id), **names, **({"part": part} if part else {}))

    def forget(self, label: str) -> None:
        self._event("forget", label=check_stored_label(label))

    def rename(self, old: str, new: str) -> None:
        self._event("rename", old=check_stored_label(old), new=check_stored_label(new))

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        end = max(self._now() - _MESSAGE_PERIOD_NS, _START_NS)
        with self._naming_failures():
            self._file.close()
            write_metadata(self._data_file, self._storage, self._counts, _START_NS, end)

    def _create(self) -> McapFileWriter | SqliteFileWriter:
        if self.path.exists():
            raise StreamError(f"{self.path} already exists; a bag is never overwritten")
        self.path.mkdir(parents=True)
        try:
            return _STORAGES[self._storage](self._data_file)
        except BaseException:
            shutil.rmtree(self.path, ignore_errors=True)
            raise

    def _now(self) -> int:
        return _START_NS + self._counts.total() * _MESSAGE_PERIOD_NS

    def _frame(self, images: str, labels: str, image: Image, label: str) -> None:
        stamp = self._now()
        self._write(Topic(images, self._image_type), self._image_bytes(check_image(image), stamp))
        self._write(Topic(labels, messages.LABEL), messages.label_bytes(label, stamp))

    def _event(self, event: str, **fields: str) -> None:
        data = messages.string_bytes(json.dumps({"event": event, **fields}))
        self._write(Topic(messages.EVENTS, messages.STRING), data)

    def _write(self, topic: Topic, data: bytes) -> None:
        if self._closed:
            raise StreamError(f"the bag {self.path} is closed")
        with self._naming_failures():
            self._file.write(Record(topic, self._now(), data))
        self._counts[topic] += 1

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StreamError(f"cannot write the bag {self.path}: {error}") from error


def write_bag(
    stream: Stream,
    path: str | Path,
    storage: str = "mcap",
    compressed: bool = False,
    on_sample: Callable[[], object] | None = None,
) -> None:
    """Write the whole stream or nothing. `on_sample` is called after each picture."""
    writer = BagWriter(path, storage, compressed)
    try:
        with writer:
            for session in stream.sessions:
                _add_all(session, writer.add, on_sample)
                writer.end_session()
            _add_all(stream.test, writer.add_test, on_sample)
            _add_all(stream.unknown, lambda image, _: writer.add_test(image, ""), on_sample)
    except BaseException:
        shutil.rmtree(writer.path, ignore_errors=True)
        raise


def _add_all(
    samples: Iterable[Sample],
    add: Callable[[Image, str], None],
    on_sample: Callable[[], object] | None,
) -> None:
    for sample in samples:
        try:
            add(sample.load(), sample.label)
        except InputError as error:
            raise StreamError(f"{sample.source}: {error}") from error
        if on_sample:
            on_sample()
