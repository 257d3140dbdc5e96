"""Nothing in a folder is skipped or guessed without a word."""

import base64

import cv2
import numpy as np
import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import StreamOptions, open_stream
from cl_learner.streams.layouts.folders import MAX_FRAMES
from cl_learner.streams.summary import describe

# 32 x 16 pixels of (200, 40, 40), stored on its side as a phone does, and so 16 x 32 when upright.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAcdtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAAB6wABAAAAAAAAADcAAgAAAAACIgABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAABBmlwcnAAAADl"
    "aXBjbwAAAHVodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAp"
    "QgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqrprm4CGgwIAAAAyAAAADAIRiAAEABkQBwXPBiQAAABNjb2xybmNseAABAA0A"
    "BoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAAChjbGFwAAAAIAAAAAEAAAAQAAAAAf///+AAAAAC////0AAAAAIAAAAQcGl4"
    "aQAAAAADCAgIAAAACWlyb3QDAAAAGWlwbWEAAAAAAAAAAQABBoECAwWEhgAAABppcmVmAAAAAAAAAA5jZHNjAAIAAQAB"
    "AAAAY21kYXQAAAAzKAGvBjIWhzSJIPC/p0///71v9l+yTazWyeuEfoBjx+S3kJGe9F97GFLlPHQg9JxTuc2AAAAABkV4"
    "aWYAAE1NACoAAAAIAAEBEgADAAAAAQAGAAAAAAAA"
)


def film(path, frames):
    """Its frames grow brighter."""
    path.parent.mkdir(parents=True, exist_ok=True)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (32, 24))
    for value in np.linspace(0, 250, frames):
        video.write(np.full((24, 32, 3), value, np.uint8))
    video.release()


def labels(samples):
    return [sample.label for sample in samples]


@pytest.mark.parametrize(
    ("train", "held"),
    [
        ("train", "valid"),
        ("Training", "Validation"),
        ("training_set", "test_set"),
        ("train2017", "val2017"),
        ("seg_train", "seg_test"),
        ("trainset", "dev"),
    ],
)
def test_the_usual_names_of_the_parts(tmp_path, picture, seen, train, held):
    picture(tmp_path / train / "mug/a.png", 1)
    picture(tmp_path / held / "mug/a.png", 2)
    stream = open_stream(tmp_path)
    assert (seen(stream.sessions[0]), seen(stream.test)) == ([("mug", 1)], [("mug", 2)])
    assert not stream.notes


def test_all_that_is_skipped_is_counted_and_named(tmp_path, picture):
    for name in ("train/mug/a", "test/mug/a", "valid/mug/a", "extra/pen/a", "train/loose"):
        picture(tmp_path / f"{name}.png")
    for name in ("raw/1.CR2", "raw/2.CR2", "mug/cut.mp4", "mug/a.MOV"):
        (tmp_path / "train" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "train" / name).write_text("not a picture")
    (tmp_path / "train/empty").mkdir()
    (tmp_path / "train/gone").symlink_to(tmp_path / "nowhere")
    stream = open_stream(tmp_path)
    assert labels(stream.sessions[0]) == ["mug"]
    assert {note.partition(": ")[2] for note in stream.notes} == {
        "2 (train/raw/1.CR2, train/raw/2.CR2).",
        "2 (train/empty, train/raw).",
        *(f"1 (train/{name})." for name in ("mug/cut.mp4", "mug/a.MOV", "gone", "loose.png")),
        "1 (valid).",
        "1 (extra).",
    }


def test_a_phone_photo_is_read_upright(tmp_path):
    (tmp_path / "mug").mkdir()
    (tmp_path / "mug/IMG_0001.HEIC").write_bytes(HEIC)
    image = open_stream(tmp_path).sessions[0][0].load()
    assert image.shape == (32, 16, 3) and np.abs(image - np.array([200, 40, 40])).max() < 8


def test_a_video_is_a_lesson_of_frames_from_all_along_it(tmp_path, picture, seen):
    film(tmp_path / "mug/long.MP4", 900)
    picture(tmp_path / "pen/a.png")
    stream = open_stream(tmp_path)
    *values, _ = (value for _, value in seen(stream.sessions[0]))
    assert MAX_FRAMES / 2 <= len(values) <= MAX_FRAMES
    assert values == sorted(values) and values[0] < 10 and values[-1] > 230
    assert stream.notes == [f"1 video gave {len(values)} evenly spaced frames."]


def test_videos_alone_are_classes(tmp_path):
    for name in ("mug", "pen"):
        film(tmp_path / f"{name}.mp4", 12)
    assert labels(open_stream(tmp_path).sessions[0]) == ["mug", "mug", "pen", "pen"]
    assert labels(open_stream(tmp_path / "pen.mp4").sessions[0]) == ["pen", "pen"]


def test_links_are_followed_but_not_in_circles(tmp_path, picture, seen):
    picture(tmp_path / "elsewhere/mugs/a.png", 1)
    picture(tmp_path / "elsewhere/more/b.png", 2)
    (tmp_path / "set").mkdir()
    (tmp_path / "set/mug").symlink_to(tmp_path / "elsewhere/mugs")
    (tmp_path / "set/mug/more").symlink_to(tmp_path / "elsewhere/more")
    (tmp_path / "set/mug/more/back").symlink_to(tmp_path / "elsewhere/mugs")
    (tmp_path / "set/itself").symlink_to(tmp_path / "set")
    assert seen(open_stream(tmp_path / "set").sessions[0]) == [("mug", 1), ("mug", 2)]


def test_numbered_folders_are_said_to_be_sessions_and_can_be_classes(tmp_path, picture):
    for name in ("1001/front", "1003/side"):
        picture(tmp_path / "parts" / name / "a.png")
    guessed = open_stream(tmp_path / "parts")
    assert describe(guessed) == [
        "Read parts as a folder of classes: 2 pictures of 2 classes to teach, in 2 sessions.",
        "Classes: front 1, side 1.",
    ]
    assert "--top-folders classes" in guessed.notes[0]
    told = open_stream(tmp_path / "parts", StreamOptions(top_folders="classes"))
    assert labels(told.sessions[0]) == ["1001", "1003"] and not told.notes


@pytest.mark.parametrize(
    "folders", [["images"], ["train", "valid"], ["train/images", "test/images"]]
)
def test_an_export_in_an_unknown_format_is_refused(tmp_path, picture, folders):
    for folder in folders:
        picture(tmp_path / folder / "a.png").with_suffix(".json").write_text('{"shapes": []}')
    with pytest.raises(StreamError, match=r"the labels seem to be in files such as .*a\.json"):
        open_stream(tmp_path)
    assert open_stream(tmp_path, StreamOptions(top_folders="classes")).sessions


@pytest.mark.parametrize(
    "strays",
    [
        {"notes.json": '{"by": "René"}'.encode("cp1252"), "camera.yaml": b"# \xe9\nfx: 500"},
        {name: "{}".encode("utf-16") for name in ("camera.yaml", "labels.csv")},
        {"labels.csv": "mug/a.png,café".encode("cp1252"), "imu.data": bytes(range(99))},
        {"data.yaml": b"train: .\nnc: 2\nnames: [mug, pen]"},
        {"robot.yaml": b"joints:\n  names: [a, b]\n---\n"},
        {"mug/a.txt": b"2 mugs", "classes.txt": b"mug\npen", "dataset.yaml": b"title: desk"},
        {"index.json": b'{"images": [{"file_name": "mug/a.png"}]}'},
        {"about.json": b'{"images": 2, "categories": ["mug", "pen"]}'},
        {"mug/a.json": b'{"imageData": {"iso": 100}}', "mug/a.xml": b"<xmpmeta/>"},
    ],
)
def test_files_that_are_no_annotations_do_not_stop_a_folder(tmp_path, picture, seen, strays):
    picture(tmp_path / "mug/a.png", 1)
    picture(tmp_path / "pen/b.png", 2)
    for name, content in strays.items():
        (tmp_path / name).write_bytes(content)
    stream = open_stream(tmp_path)
    assert seen(stream.sessions[0]) == [("mug", 1), ("pen", 2)]
    assert all(name in " ".join(stream.notes) for name in strays)


def test_json_that_may_hold_the_labels_is_not_passed_over(tmp_path, picture):
    names = [picture(tmp_path / "pics" / name).name for name in ("a.png", "b.png")]
    (file := tmp_path / "export.json").write_text(str([{"image": name} for name in names]))
    with pytest.raises(StreamError, match=r"the classes would be pics.*export\.json"):
        open_stream(tmp_path)
    picture(tmp_path / "more/c.png")
    file.write_text(file.read_text(), "utf-16")
    with pytest.raises(StreamError, match=r"export\.json is not UTF-8"):
        open_stream(tmp_path)
    assert open_stream(tmp_path, StreamOptions(top_folders="classes")).sessions


def test_annotations_in_a_windows_code_page_are_still_refused(tmp_path, picture):
    picture(tmp_path / "monday/a.png")
    picture(tmp_path / "tuesday/b.png")
    coco = '{"images": [], "annotations": [], "categories": [{"id": 1, "name": "café"}]}'
    (tmp_path / "boxes.json").write_text(coco, "cp1252")
    with pytest.raises(StreamError, match=r"boxes\.json is not UTF-8"):
        open_stream(tmp_path)
