import cv2
import numpy as np
import pytest
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore

from cl_learner.errors import StreamError
from cl_learner.streams import open_stream
from cl_learner.streams.bags import bag_frames
from cl_learner.vision.decode import decode

NOETIC = get_typestore(Stores.ROS1_NOETIC)


def build(name, *fields):
    return NOETIC.types[name.replace("/", "/msg/")](*fields)


def frame(value, compressed):
    header = build("std_msgs/Header", 7, build("builtin_interfaces/Time", value, 0), "camera")
    pixels = np.full((3, 5, 3), value, np.uint8)
    if compressed:
        return build(
            "sensor_msgs/CompressedImage", header, "png", cv2.imencode(".png", pixels)[1].ravel()
        )
    return build("sensor_msgs/Image", header, 3, 5, "bgr8", 0, 15, pixels.ravel())


def record(path, compressed=False, compression=None):
    messages = [
        ("/learner/current_label", build("std_msgs/String", "mug")),
        ("camera/image", frame(1, compressed)),
        ("/speed", build("std_msgs/Float32", 0.5)),
        ("/learner/current_label", build("std_msgs/String", "pen")),
        ("camera/image", frame(2, compressed)),
    ]
    writer = Writer(path)
    if compression:
        writer.set_compression(Writer.CompressionFormat[compression])
    with writer:
        types = {topic: message.__msgtype__ for topic, message in messages}
        topics = {t: writer.add_connection(t, kind, typestore=NOETIC) for t, kind in types.items()}
        for second, (topic, message) in enumerate(messages, 1):
            writer.write(
                topics[topic], second * 10**9, NOETIC.serialize_ros1(message, types[topic])
            )
    return path


@pytest.mark.parametrize(
    ("compressed", "compression"), [(False, None), (True, "BZ2"), (False, "LZ4")]
)
def test_it_teaches_and_plays_like_any_bag(tmp_path, compressed, compression):
    bag = record(tmp_path / "old.bag", compressed, compression)
    for source in (bag, tmp_path):
        stream = open_stream(source)
        assert [(s.label, s.load()[2, 4, 0]) for s in stream.sessions[0]] == [
            ("mug", 1),
            ("pen", 2),
        ]
        assert not stream.notes
    assert [(t, decode(message)[0, 0, 0]) for t, message in bag_frames(bag)] == [(0, 1), (3, 2)]


def test_a_cut_one_names_the_remedy(tmp_path):
    bag = record(tmp_path / "old.bag")
    bag.write_bytes(bag.read_bytes()[:-900])
    with pytest.raises(StreamError, match="rosbag reindex"):
        open_stream(bag)


def test_one_beside_class_folders_is_only_named(tmp_path):
    record(tmp_path / "old.bag")
    (tmp_path / "cup").mkdir()
    cv2.imwrite(str(tmp_path / "cup/a.png"), np.zeros((3, 3), np.uint8))
    stream = open_stream(tmp_path)
    assert stream.sessions[0][0].label == "cup" and "old.bag" in stream.notes[0]
