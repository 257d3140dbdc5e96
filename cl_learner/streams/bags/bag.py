"""Finds a bag's files and reads their messages, as far as they go.

The data files alone are trusted, and the metadata only checks them. The reader in `rosbags`
needs intact metadata and indexes, and yields nothing for a topic whose QoS the two spell apart.
"""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.streams.bags import mcap_file, ros1_file, sqlite_file, zstd
from cl_learner.streams.bags.metadata import FILE_NAME, ROOT_KEY, Metadata, read_metadata
from cl_learner.streams.bags.records import Record, Topic
from cl_learner.vision.files import is_picture

_SUFFIXES = (".mcap", ".db3", ".zstd", ".bag")


def is_bag(path: str | Path) -> bool:
    """Whether this is a bag's folder, or one of its data files."""
    path = Path(path)
    try:
        if not path.is_dir():
            return _is_data_file(path)
        return bool(_data_files(path)) or ROOT_KEY.encode() in (path / FILE_NAME).read_bytes()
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
                for record in _read_file(file):
                    counts[record.topic] += 1
                    yield record._replace(data=zstd.unpack_message(record.data))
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
                self.note(f"{name} is listed in {FILE_NAME}, but is missing.")
        return [files[name] for name in sorted(files, key=_natural_order)]

    def _compare_with_metadata(self, counts: Counter[Topic]) -> None:
        if self.metadata and counts != Counter(self.metadata.counts):
            listed = Counter(self.metadata.counts)
            topic = min((listed - counts) or (counts - listed) or listed)
            self.note(
                f"{counts.total()} messages were read, but {FILE_NAME} lists {listed.total()} "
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


def _natural_order(name: str) -> list[int | str]:
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _read_file(path: Path) -> Iterator[Record]:
    if path.suffix.lower() != ".zstd":
        yield from _read_plain_file(path)
        return
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = Path(scratch) / "unpacked"
        intact = zstd.unpack_file(path, unpacked)
        yield from _read_plain_file(unpacked)
    if not intact:
        raise StreamError("it does not unpack whole")


def _read_plain_file(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(mcap_file.MAGIC):
        return mcap_file.read_mcap(path)
    if start.startswith(sqlite_file.MAGIC):
        return sqlite_file.read_sqlite(path)
    if start.startswith(ros1_file.MAGIC):
        return ros1_file.read_ros1(path)
    raise StreamError("it is neither MCAP nor sqlite3, nor a ROS 1 bag" if start else "it is empty")
