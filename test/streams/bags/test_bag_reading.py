"""Users' own recordings, written here by the rosbags library."""

import tracemalloc

import numpy as np
import pytest
from bag_samples import REPO, contents, image, label, labelled, picture, png, record, string

from cl_learner.errors import StreamError
from cl_learner.streams.bags import BagWriter, UnlabelledBagError, bag_frames, is_bag, read_bag
from cl_learner.streams.bags.bag import Bag
from cl_learner.vision.decode import decode

FOREIGN = REPO.parent / "shared/data/bags"
needs_foreign = pytest.mark.skipif(not FOREIGN.is_dir(), reason=f"{FOREIGN} is absent")


def mugs(numbers):
    return [[(number, "mug") for number in numbers]]


@pytest.mark.parametrize("version", [8, 9])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_every_storage_from_its_folder_or_its_file(tmp_path, storage, compression, version):
    folder = record(tmp_path / "bag", labelled(range(3)), storage, compression, version)
    for path in (folder, next(folder.glob("bag*"))):
        stream = read_bag(path)
        assert is_bag(path)
        assert (contents(stream), stream.notes) == (mugs(range(3)), ())


def test_splits_are_read_in_natural_order_and_strays_ignored(tmp_path):
    (tmp_path / "bag").mkdir()
    for n in (10, 2, 1):
        part = record(tmp_path / f"part{n}", labelled([n]))
        next(part.glob("*.mcap")).rename(tmp_path / f"bag/bag_{n}.mcap")
    (tmp_path / "bag/._bag_1.mcap").write_bytes(b"resource fork")
    (tmp_path / "bag/bag_1.mcap.zstd").write_bytes(b"compression was interrupted")
    assert [m.header.stamp.sec for _, m in bag_frames(tmp_path / "bag")] == [1, 2, 10]
    (note,) = read_bag(tmp_path / "bag").notes
    assert "metadata.yaml is missing" in note


def test_labels_pair_by_header_and_regions_are_cropped(tmp_path):
    entries = [
        (1, "/label", label(1, "early")),
        (2, "/cam/compressed", png(1)),
        (3, "/cam/compressed", png(2)),
        (4, "/cam/compressed", png(3)),
        (5, "/label", label(2, "part", x=1, y=2, width=3, height=4)),
        (6, "/label", label(9, "lost")),
    ]
    stream = read_bag(record(tmp_path / "bag", entries))
    assert contents(stream) == [[(1, "early"), (2, "part")]]
    assert np.array_equal(stream.sessions[0][1].load(), picture(2)[2:6, 1:4])
    assert stream.notes == ("Left out, labels_unmatched: 1.",)


def test_topics_written_one_after_another_are_merged_by_time(tmp_path):
    entries = sorted(labelled(range(9)), key=lambda entry: entry[1], reverse=True)
    assert contents(read_bag(record(tmp_path / "bag", entries))) == mugs(range(9))


def test_a_recording_of_a_loop_keeps_both_passes(tmp_path):
    path = record(tmp_path / "bag", labelled([1, 2, 3] * 2))
    assert contents(read_bag(path)) == mugs([1, 2, 3] * 2)
    assert [seconds for seconds, _ in bag_frames(path)] == [0, 1, 2, 2, 3, 4]


def test_current_label_lasts_until_emptied_or_for_ten_seconds(tmp_path):
    texts = {1.5: "mug", 3.5: "", 4.5: "pen", 20.5: "cup", 21.5: "bad\nlabel"}
    entries = [(n, "/cam", image(n, stamp=0)) for n in (1, 2, 3, 4, 5, 14, 15, 21, 22)]
    entries += [(time, "/learner/current_label", string(text)) for time, text in texts.items()]
    stream = read_bag(record(tmp_path / "bag", sorted(entries, key=lambda entry: entry[0])))
    assert contents(stream) == [[(2, "mug"), (3, "mug"), (5, "pen"), (14, "pen"), (21, "cup")]]
    assert "control character" in stream.notes[0]


def test_several_topics_are_listed_and_can_be_chosen(tmp_path):
    entries = [(0, "/said", string("pen")), (0, "/other", label(1, "cup")), *labelled([1])]
    entries += [(2, "/rear", image(2)), (2, "/learner/debug_image", image(3))]
    path = record(tmp_path / "bag", entries)
    with pytest.raises(StreamError, match=r"image_topic to one of /cam, /rear\."):
        read_bag(path)
    with pytest.raises(StreamError, match="label_topic to one of /other, /robot/label"):
        read_bag(path, "/cam")
    with pytest.raises(StreamError, match=r"no images on /front.*/cam"):
        next(bag_frames(path, "/front"))
    assert contents(read_bag(path, "cam", "/other")) == [[(1, "cup")]]
    assert contents(read_bag(path, "/rear", "said")) == [[(2, "pen")]]


def test_malformed_messages_are_named_and_left_out(tmp_path):
    entries = [*labelled([1]), (2, "/cam", image(2, encoding="32FC1"))]
    entries += [(3, "/robot/label", label(2, "mug")), (4, "/cl_learner/events", string("[1"))]
    stream = read_bag(record(tmp_path / "bag", entries))
    assert contents(stream) == mugs([1])
    assert all(word in " ".join(stream.notes) for word in ("message 3 on /cam", "32FC1", "'[1'"))


def test_a_bag_without_labels_is_still_a_camera(tmp_path):
    path = record(tmp_path / "bag", [(5, "/cam", image(1)), (5.5, "/cam", image(2))])
    with pytest.raises(UnlabelledBagError, match="as a camera"):
        read_bag(path)
    assert [(t, decode(message)[0, 0, 0]) for t, message in bag_frames(path)] == [(0, 1), (0.5, 2)]


def test_what_is_no_bag_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("a bag")
    (tmp_path / "metadata.yaml").write_text("author: someone")
    for name, cause in [
        ("notes.txt", "nor a .mcap"),
        ("gone.mcap", "no such file"),
        ("", "has no .mcap"),
    ]:
        assert not is_bag(tmp_path / name)
        with pytest.raises(StreamError, match=cause):
            read_bag(tmp_path / name)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_memory_does_not_grow_with_the_pictures(tmp_path, storage):
    frame = picture(0, size=256)
    with BagWriter(tmp_path / "bag", storage) as bag:
        for _ in range(100):
            bag.add(frame, "mug")
    tracemalloc.start()
    try:
        stream = read_bag(tmp_path / "bag")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(stream.sessions[0]) == 100
    assert peak < 20 * frame.nbytes


@needs_foreign
@pytest.mark.parametrize(
    ("name", "count", "cause"),
    [
        ("ait_images_db3", 3, "no labels"),
        ("alltypes_mcap", 188, "several image topics"),
        ("bagel_db3_zstd", 6, "no camera images"),
        ("bagel_mcap_zstd", 6, "no camera images"),
        ("rosbag2_empty_db3", 0, "no messages"),
        ("rosbag2_nometa_mcap", 3177, "metadata.yaml is missing"),
        ("rosbag2_split_mcap", 6074, "no camera images"),
        ("rosbag2_talker_db3", 20, "no camera images"),
    ],
)
def test_bags_from_other_tools_are_read_whole(name, count, cause):
    bag = Bag(FOREIGN / name)
    assert sum(1 for _ in bag.records()) == count
    assert len(bag.notes) == ("nometa" in name)
    with pytest.raises(StreamError, match=cause):
        read_bag(FOREIGN / name)


@needs_foreign
def test_a_bag_from_another_tool_plays_as_a_camera():
    frames = [(t, decode(message).shape) for t, message in bag_frames(FOREIGN / "ait_images_db3")]
    assert frames == [(seconds, (2, 2, 3)) for seconds in range(3)]
