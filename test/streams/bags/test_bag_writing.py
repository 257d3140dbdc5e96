import dataclasses
import gc
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import yaml
from bag_samples import LABEL, LABEL_MSG, TYPES, contents, picture, small_stream
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from rosbags.typesys import get_types_from_msg

from cl_learner.errors import InputError, StreamError
from cl_learner.streams.bags import BagWriter, bag_frames, is_bag, read_bag, write_bag
from cl_learner.streams.stream import Sample

each_storage = pytest.mark.parametrize("storage", ["mcap", "sqlite3"])


def open_independently(folder):
    """Return each message as (topic, type, definition, time, data), in order of time."""
    for path in folder.glob("*.mcap"):
        with path.open("rb") as file:
            return [
                (channel.topic, schema.name, schema.data.decode(), message.log_time, message.data)
                for schema, channel, message in make_reader(file, True).iter_messages()
            ]
    with closing(sqlite3.connect(next(folder.glob("*.db3")))) as database:
        return database.execute(
            "SELECT name, type, encoded_message_definition, timestamp, data FROM messages"
            " JOIN topics ON topic_id = topics.id JOIN message_definitions ON topic_type = type"
            " ORDER BY timestamp"
        ).fetchall()


@each_storage
@pytest.mark.parametrize("compressed", [False, True])
def test_a_stream_comes_back_unchanged(tmp_path, storage, compressed):
    stream, ticks, path = small_stream(), [], tmp_path / "odd name?#%20"
    write_bag(stream, path, storage, compressed, on_sample=lambda: ticks.append(1))
    back = read_bag(path)
    gc.collect()
    parts = [[*each.sessions, each.test, each.unknown] for each in (stream, back)]
    for written, read in zip(*parts, strict=True):
        assert [sample.label for sample in read] == [sample.label for sample in written]
        assert np.array_equal([s.load() for s in read], [s.load() for s in written])
    assert is_bag(path)
    assert (back.notes, len(ticks), len(list(path.iterdir()))) == ((), 10, 2)
    assert len(list(bag_frames(path))) == 7


@each_storage
def test_other_readers_open_it(tmp_path, storage):
    write_bag(small_stream(), tmp_path / "bag", storage)
    rows = open_independently(tmp_path / "bag")

    def on(topic):
        return [TYPES.deserialize_cdr(row[4], row[1]) for row in rows if row[0] == topic]

    stamps = [(m.header.stamp.sec, m.header.stamp.nanosec) for m in on("/image")]
    assert stamps == sorted(set(stamps))
    assert [m.header for m in on("/label")] == [m.header for m in on("/image")]
    assert [m.label for m in on("/label")] == [s.label for x in small_stream().sessions for s in x]
    assert on("/image")[0].data.tobytes() == picture(0).tobytes()
    assert [json.loads(m.data) for m in on("/cl_learner/events")] == [{"event": "end_session"}] * 2
    (embedded,) = {row[2] for row in rows if row[1] == LABEL}
    assert get_types_from_msg(embedded, LABEL)[LABEL] == get_types_from_msg(LABEL_MSG, LABEL)[LABEL]
    with AnyReader([tmp_path / "bag"]) as reader:
        parsed = [reader.deserialize(data, link.msgtype) for link, _, data in reader.messages()]
    assert len(parsed) == len(rows) == 22


@each_storage
def test_the_metadata_has_what_humble_asks_for(tmp_path, storage):
    write_bag(small_stream(), tmp_path / "bag", storage)
    times = [row[3] for row in open_independently(tmp_path / "bag")]
    text = (tmp_path / "bag/metadata.yaml").read_text()
    info = yaml.safe_load(text)["rosbag2_bagfile_information"]
    extent = {
        "starting_time": {"nanoseconds_since_epoch": times[0]},
        "duration": {"nanoseconds": times[-1] - times[0]},
        "message_count": len(times),
    }
    name = "bag_0.mcap" if storage == "mcap" else "bag_0.db3"
    topics = info.pop("topics_with_message_count")
    assert info == extent | {
        "version": 5,
        "storage_identifier": storage,
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [name],
        "files": [{"path": name, **extent}],
    }
    assert {topic["topic_metadata"]["offered_qos_profiles"] for topic in topics} == {""}


@each_storage
def test_corrections_apply_to_what_came_before_them(tmp_path, storage):
    with BagWriter(tmp_path / "bag", storage) as bag:
        bag.add_test(picture(50), "cup")
        for number, label in enumerate(["cup", "wrong", "pen", "mug"]):
            bag.begin_take(f"take {number}")
            bag.add(picture(number), label)
        bag.end_session()
        bag.end_session()
        bag.rename("wrong", "mug")
        bag.undo("take 1")
        bag.rename("cup", "mug")
        bag.forget("pen")
        for number, label in enumerate(["pen", "cup", "slip"], start=4):
            bag.begin_take(f"take {number}")
            bag.add(picture(number), label)
        bag.undo("")
    stream = read_bag(tmp_path / "bag")
    assert contents(stream) == [[(0, "mug"), (3, "mug")], [(4, "pen"), (5, "cup")]]
    assert [sample.label for sample in stream.test] == ["cup"]


def test_refusals(tmp_path):
    with pytest.raises(StreamError, match="already exists"):
        write_bag(small_stream(), tmp_path)
    with pytest.raises(StreamError, match="mcap or sqlite3"):
        BagWriter(tmp_path / "bag", "db3")
    with BagWriter(tmp_path / "bag") as bag:
        with pytest.raises(InputError):
            bag.add(picture(0), " ")
        with pytest.raises(InputError):
            bag.add(picture(0)[..., 0], "mug")
    with pytest.raises(StreamError, match="closed"):
        bag.end_session()
    with pytest.raises(StreamError, match="no messages"):
        read_bag(tmp_path / "bag")
    with pytest.raises(StreamError, match="cannot write"):
        BagWriter(tmp_path / "bag/metadata.yaml/below")


@each_storage
@pytest.mark.parametrize("failure", [StreamError, KeyboardInterrupt])
def test_a_failed_write_leaves_nothing(tmp_path, storage, failure):
    def fail():
        raise failure

    stream = dataclasses.replace(small_stream(), test=[Sample("mug", fail, "line 3")])
    with pytest.raises(failure):
        write_bag(stream, tmp_path / "bag", storage)
    assert not list(tmp_path.iterdir())
