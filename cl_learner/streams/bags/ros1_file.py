"""A ROS 1 bag, as if ROS 2 had recorded it."""

from collections.abc import Iterator
from pathlib import Path

from rosbags.rosbag1 import Reader, ReaderError

from cl_learner.errors import StreamError
from cl_learner.streams.bags.messages import from_ros1
from cl_learner.streams.bags.records import Record, Topic

MAGIC = b"#ROSBAG"


def read_ros1(path: Path) -> Iterator[Record]:
    try:
        with Reader(path) as reader:
            for connection, time, data in reader.messages():
                topic = Topic("/" + connection.topic.lstrip("/"), connection.msgtype)
                yield Record(topic, time, from_ros1(data, topic.type))
    except ReaderError as error:
        raise StreamError(f"{error} `rosbag reindex` mends a recording that was cut") from error
