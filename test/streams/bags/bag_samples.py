"""Small streams, and bags as other tools write them."""

from pathlib import Path

import cv2
import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from cl_learner.streams.stream import Sample, Stream

REPO = Path(__file__).resolve().parents[3]
LABEL = "cl_interfaces/msg/Label"
LABEL_MSG = (REPO / "cl_interfaces/msg/Label.msg").read_text()
TYPES = get_typestore(Stores.ROS2_JAZZY)
TYPES.register(get_types_from_msg(LABEL_MSG, LABEL))


def picture(number, size=8):
    """Noise that `number_of` recognises."""
    image = np.random.default_rng(number).integers(0, 256, (size, size + 2, 3), np.uint8)
    image[..., 0] = number
    return image


def number_of(sample):
    return int(sample.load()[0, 0, 0])


def contents(stream):
    return [[(number_of(s), s.label) for s in session] for session in stream.sessions]


def small_stream():
    def samples(*labels):
        return [
            Sample(label, lambda n=number: picture(n), f"sample {number}")
            for label, number in zip(labels, numbers, strict=False)
        ]

    numbers = iter(range(99))
    sessions = [samples("mug", "mug", "café crème"), samples("../<b>", "=1+1", "007", "杯子")]
    return Stream("small", sessions, samples("mug", "007"), samples(""))


def build(type_, *fields):
    return TYPES.types[type_](*fields)


def header(seconds):
    return build("std_msgs/msg/Header", build("builtin_interfaces/msg/Time", seconds, 0), "eye")


def image(number, stamp=None, encoding="bgr8"):
    stamp, data = number if stamp is None else stamp, picture(number)[..., ::-1].ravel()
    return build("sensor_msgs/msg/Image", header(stamp), 8, 10, encoding, 0, 30, data)


def png(number):
    data = np.ravel(cv2.imencode(".png", picture(number)[..., ::-1])[1])
    return build("sensor_msgs/msg/CompressedImage", header(number), "png", data)


def label(stamp, text, x=0, y=0, width=0, height=0):
    roi = build("sensor_msgs/msg/RegionOfInterest", x, y, height, width, False)
    return build(LABEL, header(stamp), text, roi)


def string(text):
    return build("std_msgs/msg/String", text)


def record(path, entries, storage="MCAP", compression=None, version=9):
    """Write (seconds, topic, message) entries with the rosbags library."""
    writer = Writer(path, version=version, storage_plugin=StoragePlugin[storage])
    if compression:
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for seconds, topic, message in entries:
            type_ = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type_, typestore=TYPES)
            writer.write(
                connections[topic], int(seconds * 1e9), TYPES.serialize_cdr(message, type_)
            )
    return path


def labelled(numbers):
    for n in numbers:
        yield from [(n, "/cam", image(n)), (n, "/robot/label", label(n, "mug"))]
