"""Finds a bag's files and reads their messages, as far as they go.

The data files alone are trusted, and the metadata only checks them. The reader in `rosbags`
needs intact metadata and indexes, and yields nothing for a topic whose QoS the two spell apart.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from cl_learner.errors import StreamError
from cl_learner.streams.bags.formats import (
    METADATA_FILE,
    METADATA_KEY,
    Metadata,
    read_file,
    read_metadata,
    unpack_message,
)
from cl_learner.streams.bags.messages import IMAGE_TYPES, Record, Topic, choose_images, deserialize
from cl_learner.vision.files import is_picture, natural_order

_SUFFIXES = (".mcap", ".db3", ".zstd", ".bag")


def is_bag(path: str | Path) -> bool:
    """Whether this is a bag's folder, or one of its data files."""
    path = Path(path)
    try:
        if not path.is_dir():
            return _is_data_file(path)
        return (
            bool(_data_files(path)) or METADATA_KEY.encode() in (path / METADATA_FILE).read_bytes()
        )
    except OSError:
        return False


class Bag:
    """Each fault that reading survives is passed to `on_note`, once."""

    def __init__(self, path: Path, on_note: Callable[[str], object] | None = None) -> None:
        self.notes: list[str] = []
        self.metadata: Metadata | None = None
        self._on_note = on_note
        try:
            self._files = self._files_in(path) if path.is_dir() else [_single_file(path)]
        except OSError as error:
            raise StreamError(error.strerror or str(error)) from error

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            if self._on_note:
                self._on_note(text)

    def records(self) -> Iterator[Record]:
        """Yield every message, in the order of writing."""
        counts: Counter[Topic] = Counter()
        for file in self._files:
            before = counts.total()
            try:
                for record in read_file(file):
                    counts[record.topic] += 1
                    yield record._replace(data=unpack_message(record.data))
            except OSError as error:
                raise StreamError(f"cannot read {file.name}: {error.strerror or error}") from error
            except Exception as error:  # Damaged bytes make the libraries raise anything.
                self.note(
                    f"{file.name} is cut short or damaged ({str(error) or type(error).__name__}); "
                    f"it was read as far as it goes, {counts.total() - before} messages."
                )
        self._compare_with_metadata(counts)

    def _files_in(self, folder: Path) -> list[Path]:
        present = _data_files(folder)
        try:
            is_ros1 = present and all(map(_is_ros1, present))
            self.metadata = None if is_ros1 else read_metadata(folder)
        except StreamError as error:
            self.note(f"{error}, so the bag may be incomplete.")
        listed = self.metadata.file_names if self.metadata else []
        # Playing a compressed bag leaves an unpacked twin beside each file.
        present.sort(key=lambda file: (file.name in listed, file.suffix != ".zstd"))
        files = {file.name.removesuffix(".zstd"): file for file in present}
        if not files:
            raise StreamError("the folder has no .mcap, .db3 or .zstd file")
        for name in listed:
            if name.removesuffix(".zstd") not in files:
                self.note(f"{name} is listed in {METADATA_FILE}, but is missing.")
        return [files[name] for name in sorted(files, key=lambda name: natural_order(Path(name)))]

    def _compare_with_metadata(self, counts: Counter[Topic]) -> None:
        if self.metadata and counts != Counter(self.metadata.counts):
            listed = Counter(self.metadata.counts)
            topic = min((listed - counts) or (counts - listed) or listed)
            self.note(
                f"{counts.total()} messages were read, but {METADATA_FILE} lists {listed.total()} "
                f"(on {topic.name}: {counts[topic]} of {listed[topic]})."
            )


def _data_files(folder: Path) -> list[Path]:
    """ROS 1 bags count only in a folder of their own, as they often lie beside other data."""
    entries = list(folder.iterdir())
    files = list(filter(_is_data_file, entries))
    if ros2 := [file for file in files if not _is_ros1(file)]:
        return ros2
    return [] if any(entry.is_dir() or is_picture(entry) for entry in entries) else files


def _is_ros1(path: Path) -> bool:
    return path.suffix.lower() == ".bag"


def _is_data_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith("._") and path.is_file()


def _single_file(path: Path) -> Path:
    if not path.exists():
        raise StreamError("no such file or folder")
    if not _is_data_file(path):
        raise StreamError("not a bag's folder, nor a .mcap, .db3, .zstd or .bag file")
    return path


class Faults:
    """Sums up the messages that had to be left out, in one note for each kind."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, kind: str, detail: str = "") -> None:
        self._counts[kind] += 1
        self._first.setdefault(kind, f" The first: {detail}." if detail else "")

    def notes(self) -> list[str]:
        return [
            f"Left out, {kind}: {count}.{self._first[kind]}" for kind, count in self._counts.items()
        ]


def bag_frames(
    path: str | Path,
    image_topic: str | None = None,
    on_note: Callable[[str], object] | None = None,
) -> Iterator[tuple[float, Any]]:
    """As a camera: yield the seconds since the first frame, which never fall, and each message.

    Nothing is decoded. `on_note` hears of each fault that playing survives, such as a cut file.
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
