"""The files of a bag: MCAP, sqlite3 or ROS 1's, maybe packed with zstd, and metadata.yaml."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import yaml
import zstandard
from mcap.exceptions import EndOfFile
from mcap.records import Channel, Message, Schema, Statistics
from mcap.stream_reader import StreamReader
from mcap.writer import Writer
from rosbags.rosbag1 import Reader, ReaderError

from cl_learner.errors import StreamError
from cl_learner.streams.bags.messages import Record, Topic, definition, from_ros1

_MCAP_MAGIC = b"\x89MCAP"

_CHUNK_BYTES = 64 * 1024
"""Small, because a crash loses the chunk in progress."""
_SQLITE_MAGIC = b"SQLite format 3\0"
# Jazzy's layout only adds to Humble's, whose reader asks for its columns by name.
_SCHEMA = """
CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);
CREATE TABLE metadata(
    id INTEGER PRIMARY KEY, metadata_version INTEGER NOT NULL, metadata TEXT NOT NULL);
CREATE TABLE topics(
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
    serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL,
    type_description_hash TEXT NOT NULL);
CREATE TABLE message_definitions(
    id INTEGER PRIMARY KEY, topic_type TEXT NOT NULL, encoding TEXT NOT NULL,
    encoded_message_definition TEXT NOT NULL, type_description_hash TEXT NOT NULL);
CREATE TABLE messages(
    id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
INSERT INTO schema VALUES (4, '');
"""
_ROS1_MAGIC = b"#ROSBAG"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
"""No serialized message starts like this, so the metadata need not be asked."""
_MAX_MESSAGE_BYTES = 2**29
_BLOCK_BYTES = 2**16
METADATA_FILE = "metadata.yaml"
METADATA_KEY = "rosbag2_bagfile_information"
_DEFAULT_QOS = ""
"""Releases spell a QoS profile differently, but all play an empty one as reliable."""


def read_file(path: Path) -> Iterator[Record]:
    """Its messages as far as they go. After the last, a damaged file raises."""
    if path.suffix.lower() != ".zstd":
        yield from _read_plain_file(path)
        return
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = Path(scratch) / "unpacked"
        intact = _unpack_file(path, unpacked)
        yield from _read_plain_file(unpacked)
    if not intact:
        raise StreamError("it does not unpack whole")


def _read_plain_file(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(_MCAP_MAGIC):
        return _read_mcap(path)
    if start.startswith(_SQLITE_MAGIC):
        return _read_sqlite(path)
    if start.startswith(_ROS1_MAGIC):
        return _read_ros1(path)
    raise StreamError("it is neither MCAP nor sqlite3, nor a ROS 1 bag" if start else "it is empty")


def _read_mcap(path: Path) -> Iterator[Record]:
    """Read from the front and ignore the index, which a cut file lacks."""
    types: dict[int, str] = {}
    topics: dict[int, Topic] = {}
    count = 0
    with path.open("rb") as file:
        try:
            for item in StreamReader(file, validate_crcs=True).records:
                if isinstance(item, Message):
                    count += 1
                    yield Record(topics[item.channel_id], item.log_time, item.data)
                elif isinstance(item, Schema):
                    types[item.id] = item.name
                elif isinstance(item, Channel):
                    topics[item.id] = Topic(item.topic, types.get(item.schema_id, ""))
                elif isinstance(item, Statistics) and item.message_count > count:
                    raise StreamError(f"its summary counts {item.message_count} messages")
        except EndOfFile as error:
            raise StreamError("it ends too early") from error


class McapFileWriter:
    suffix = ".mcap"

    def __init__(self, path: Path) -> None:
        self._file = path.open("xb")
        self._writer = Writer(self._file, chunk_size=_CHUNK_BYTES)
        self._writer.start(profile="ros2")
        self._channels: dict[Topic, int] = {}

    def write(self, record: Record) -> None:
        if record.topic not in self._channels:
            self._channels[record.topic] = self._add_topic(record.topic)
        self._writer.add_message(
            self._channels[record.topic], record.time, record.data, publish_time=record.time
        )
        self._file.flush()

    def close(self) -> None:
        with self._file:
            self._writer.finish()

    def _add_topic(self, topic: Topic) -> int:
        schema = self._writer.register_schema(
            topic.type, "ros2msg", definition(topic.type).encode()
        )
        qos = {"offered_qos_profiles": _DEFAULT_QOS}
        return int(self._writer.register_channel(topic.name, "cdr", schema, qos))


def _read_sqlite(path: Path) -> Iterator[Record]:
    with ExitStack() as cleanup:
        database = cleanup.enter_context(closing(_open_untouched(path, cleanup)))
        # Without this, SQLite refuses a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        (page_size,) = database.execute("PRAGMA page_size").fetchone()
        # SQLite pads a cut page with zeros, so a row is trusted only once its successor is read.
        previous = None
        for record in _rows(database):
            if previous:
                yield previous
            previous = record
        if path.stat().st_size % page_size:
            raise StreamError("it ends too early")
        if previous:
            yield previous


def _rows(database: sqlite3.Connection) -> Iterator[Record]:
    topics = {
        id_: Topic(str(name), str(type_))
        for id_, name, type_ in database.execute("SELECT id, name, type FROM topics")
    }
    # By id, since the index of times may be the part that is lost.
    for id_, time, data in database.execute(
        "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
    ):
        if id_ not in topics or not isinstance(time, int) or not isinstance(data, bytes):
            raise StreamError("a row makes no sense")
        yield Record(topics[id_], time, data)


def _open_untouched(path: Path, cleanup: ExitStack) -> sqlite3.Connection:
    """Open without writing to the bag's folder, which may be read-only."""
    logs = [path.with_name(path.name + ending) for ending in ("-wal", "-journal")]
    logs = [log for log in logs if log.is_file() and log.stat().st_size]
    if not logs:
        address = f"{path.resolve().as_uri()}?immutable=1"
        return sqlite3.connect(address, uri=True, check_same_thread=False)
    # A recorder that crashed left messages in its log, and recovering them changes the files.
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    for file in (path, *logs):
        shutil.copyfile(file, scratch / file.name)
    return sqlite3.connect(scratch / path.name, check_same_thread=False)


class SqliteFileWriter:
    suffix = ".db3"

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        # Each message is committed without waiting for the disk, and a power cut breaks nothing.
        self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        self._database.executescript(_SCHEMA)
        self._ids: dict[Topic, int] = {}

    def write(self, record: Record) -> None:
        if record.topic not in self._ids:
            self._add_topic(record.topic)
        self._database.execute(
            "INSERT INTO messages VALUES (NULL, ?, ?, ?)",
            (self._ids[record.topic], record.time, record.data),
        )

    def close(self) -> None:
        with closing(self._database):
            # Leaves one plain file, which opens from a read-only folder too.
            self._database.execute("PRAGMA journal_mode = DELETE")

    def _add_topic(self, topic: Topic) -> None:
        if all(known.type != topic.type for known in self._ids):
            self._database.execute(
                "INSERT INTO message_definitions VALUES (NULL, ?, 'ros2msg', ?, '')",
                (topic.type, definition(topic.type)),
            )
        id_ = len(self._ids) + 1
        self._database.execute(
            "INSERT INTO topics VALUES (?, ?, ?, 'cdr', ?, '')", (id_, *topic, _DEFAULT_QOS)
        )
        self._ids[topic] = id_


def _read_ros1(path: Path) -> Iterator[Record]:
    """As if ROS 2 had recorded it."""
    try:
        with Reader(path) as reader:
            for connection, time, data in reader.messages():
                topic = Topic("/" + connection.topic.lstrip("/"), connection.msgtype)
                yield Record(topic, time, from_ros1(data, topic.type))
    except ReaderError as error:
        raise StreamError(f"{error} `rosbag reindex` mends a recording that was cut") from error


def _unpack_file(packed: Path, target: Path) -> bool:
    """Unpack as much as can be, and return whether no damage was found."""
    with packed.open("rb") as source, target.open("wb") as output:
        try:
            zstandard.ZstdDecompressor().copy_stream(source, output, read_size=_BLOCK_BYTES)
        except zstandard.ZstdError:
            return False
    return True


def unpack_message(data: bytes) -> bytes:
    """Return a damaged message as it is: parsing it then fails, and that is reported."""
    if data.startswith(_ZSTD_MAGIC):
        with suppress(zstandard.ZstdError):
            if zstandard.frame_content_size(data) <= _MAX_MESSAGE_BYTES:
                return zstandard.decompress(data, _MAX_MESSAGE_BYTES)
    return data


@dataclass(frozen=True)
class Metadata:
    file_names: list[str]
    counts: dict[Topic, int]


def read_metadata(folder: Path) -> Metadata:
    try:
        info = yaml.safe_load((folder / METADATA_FILE).read_bytes())[METADATA_KEY]
        counts: dict[Topic, int] = {}
        for entry in info["topics_with_message_count"]:
            topic = Topic(*(str(entry["topic_metadata"][key]) for key in ("name", "type")))
            counts[topic] = counts.get(topic, 0) + int(entry["message_count"])
        # Old versions put the folder's name first. This splits at both kinds of slash.
        names = [PureWindowsPath(path).name for path in info["relative_file_paths"]]
    except FileNotFoundError as error:
        raise StreamError(f"{METADATA_FILE} is missing, as after a power cut") from error
    except Exception as error:  # Any value may have any type.
        raise StreamError(f"{METADATA_FILE} cannot be read ({type(error).__name__})") from error
    return Metadata(names, counts)


def write_metadata(
    data_file: Path, storage: str, counts: Mapping[Topic, int], start: int, end: int
) -> None:
    """In version 5, which Humble writes and later releases read."""

    def extent() -> dict[str, object]:
        return {
            "starting_time": {"nanoseconds_since_epoch": start},
            "duration": {"nanoseconds": end - start},
            "message_count": sum(counts.values()),
        }

    info = {
        "version": 5,
        "storage_identifier": storage,
        **extent(),
        "topics_with_message_count": [
            {"topic_metadata": _describe(topic), "message_count": count}
            for topic, count in counts.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [data_file.name],
        "files": [{"path": data_file.name, **extent()}],
    }
    text = yaml.safe_dump({METADATA_KEY: info}, sort_keys=False)
    data_file.with_name(METADATA_FILE).write_text(text, encoding="utf-8")


def _describe(topic: Topic) -> dict[str, str]:
    return {
        "name": topic.name,
        "type": topic.type,
        "serialization_format": "cdr",
        "offered_qos_profiles": _DEFAULT_QOS,
    }
