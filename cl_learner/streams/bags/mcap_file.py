"""One MCAP file of a bag."""

from collections.abc import Iterator
from pathlib import Path

from mcap.exceptions import EndOfFile
from mcap.records import Channel, Message, Schema, Statistics
from mcap.stream_reader import StreamReader
from mcap.writer import Writer

from cl_learner.errors import StreamError
from cl_learner.streams.bags.messages import definition
from cl_learner.streams.bags.metadata import DEFAULT_QOS
from cl_learner.streams.bags.records import Record, Topic

MAGIC = b"\x89MCAP"

_CHUNK_BYTES = 64 * 1024
"""Small, because a crash loses the chunk in progress."""


def read_mcap(path: Path) -> Iterator[Record]:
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
        qos = {"offered_qos_profiles": DEFAULT_QOS}
        return int(self._writer.register_channel(topic.name, "cdr", schema, qos))
