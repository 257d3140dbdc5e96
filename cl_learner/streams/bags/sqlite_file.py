"""One sqlite3 file of a bag."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.streams.bags.messages import definition
from cl_learner.streams.bags.metadata import DEFAULT_QOS
from cl_learner.streams.bags.records import Record, Topic

MAGIC = b"SQLite format 3\0"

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


def read_sqlite(path: Path) -> Iterator[Record]:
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
            "INSERT INTO topics VALUES (?, ?, ?, 'cdr', ?, '')", (id_, *topic, DEFAULT_QOS)
        )
        self._ids[topic] = id_
