"""The topics and message types that we read and write, to and from their bytes."""

from collections.abc import Collection
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from cl_learner import inputs
from cl_learner.errors import StreamError
from cl_learner.inputs import Image, Region
from cl_learner.streams.summary import listed

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
LABEL = "cl_interfaces/msg/Label"
STRING = "std_msgs/msg/String"
_LABEL_FIELDS = "std_msgs/Header header\nstring label\nsensor_msgs/RegionOfInterest roi\n"
_FRAME_ID = "camera"
IMAGES = "/image"
LABELS = "/label"
EVENTS = "/cl_learner/events"
# No learner listens here, so playing the bag cannot teach the test set.
TEST_IMAGES = "/cl_learner/test/image"
TEST_LABELS = "/cl_learner/test/label"
_TOPICS_LISTED = 12


class Topic(NamedTuple):
    name: str
    type: str


class Record(NamedTuple):
    topic: Topic
    time: int
    """When it was recorded, in nanoseconds."""
    data: bytes


@cache
def _types() -> Typestore:
    # These types are the same in every release since Humble.
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(_LABEL_FIELDS, LABEL))
    return store


def definition(type_: str) -> str:
    """Return the text that lets other tools read this type without our package."""
    return _types().generate_msgdef(type_, ros_version=2)[0]


def deserialize(record: Record) -> Any:
    try:
        return _types().deserialize_cdr(record.data, record.topic.type)
    except Exception as error:  # The generated parsers raise many types.
        raise StreamError(f"not a valid {record.topic.type}: {error}") from error


def from_ros1(data: bytes, type_: str) -> bytes:
    """The bytes that ROS 2 would have written. Empty for a type that we never read."""
    return bytes(_types().ros1_to_cdr(data, type_)) if type_ in (*IMAGE_TYPES, STRING) else b""


def region_of(label: Any) -> Region | None:
    roi = label.roi
    return inputs.region_of(roi.x_offset, roi.y_offset, roi.width, roi.height)


def raw_image_bytes(image: Image, stamp: int) -> bytes:
    height, width, _ = image.shape
    return _serialize(IMAGE, _header(stamp), height, width, "rgb8", 0, 3 * width, image.ravel())


def png_image_bytes(image: Image, stamp: int) -> bytes:
    png = np.ravel(cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1])
    return _serialize(COMPRESSED_IMAGE, _header(stamp), "bgr8; png compressed bgr8", png)


def label_bytes(label: str, stamp: int) -> bytes:
    whole_frame = _build("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    return _serialize(LABEL, _header(stamp), label, whole_frame)


def string_bytes(text: str) -> bytes:
    return _serialize(STRING, text)


def _header(stamp: int) -> Any:
    time = _build("builtin_interfaces/msg/Time", *divmod(stamp, 1_000_000_000))
    return _build("std_msgs/msg/Header", time, _FRAME_ID)


def _build(type_: str, *fields: Any) -> Any:
    return _types().types[type_](*fields)


def _serialize(type_: str, *fields: Any) -> bytes:
    return bytes(_types().serialize_cdr(_build(type_, *fields), type_, little_endian=True))


def choose_images(topics: Collection[Topic], wanted: str | None) -> str:
    usable = {topic.name for topic in topics if topic.type in IMAGE_TYPES}
    cameras = {name for name in usable - {TEST_IMAGES} if not name.endswith("/debug_image")}
    if not topics:
        raise StreamError("the bag has no messages")
    if chosen := _choose("image", wanted, usable, cameras):
        return chosen
    raise StreamError(
        f"the bag has no camera images; its topics are {_listed({topic.name for topic in topics})}"
    )


def choose_labels(topics: Collection[Topic], wanted: str | None) -> str | None:
    stamped = {topic.name for topic in topics if topic.type == LABEL}
    plain = {topic.name for topic in topics if topic.type == STRING}
    current = {name for name in plain if name.rpartition("/")[2] == "current_label"}
    return _choose("label", wanted, stamped | plain, (stamped - {TEST_LABELS}) | current)


def _choose(kind: str, wanted: str | None, usable: set[str], likely: set[str]) -> str | None:
    if wanted:
        for name in sorted(usable):
            if name.lstrip("/") == wanted.lstrip("/"):
                return name
        raise StreamError(f"no {kind}s on {wanted}; the {kind} topics are: {_listed(usable)}")
    if len(likely) > 1:
        raise StreamError(f"several {kind} topics; set {kind}_topic to one of {_listed(likely)}")
    return next(iter(likely), None)


def _listed(names: set[str]) -> str:
    return listed(sorted(names), _TOPICS_LISTED) or "none"
