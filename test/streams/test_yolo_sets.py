"""Which pictures, names and parts a YOLO set has, by the rules of the tools that use it."""

import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import open_stream
from cl_learner.streams.detection import open_detection_set
from harness.detection_sets import write

BOX = "0.5 0.5 0.5 0.6"


@pytest.fixture
def files(tmp_path, picture):
    """Writes text files, and for a number a picture of that grey with a label file of class 0."""

    def write_all(contents):
        for name, content in contents.items():
            if isinstance(content, str):
                write(tmp_path / name, content)
            else:
                picture(tmp_path / f"{name}.png", content)
                write(tmp_path / f"{'labels/'.join(name.rsplit('images/', 1))}.txt", f"0 {BOX}")
        return tmp_path

    return write_all


@pytest.fixture
def read(seen):
    def taught_and_tested(source):
        stream = open_stream(source)
        return seen(sample for each in stream.sessions for sample in each), seen(stream.test)

    return taught_and_tested


def notes_of(source):
    return " ".join(open_stream(source).notes)


def test_the_config_that_is_given_decides(files, read):
    root = files(
        {
            "tools/images/train/0": 1,
            "drinks/images/train/0": 2,
            "tools.yaml": "path: tools\ntrain: images/train\nnames: [saw]",
            "drinks.yaml": "path: drinks\ntrain: images/train\nnames: {0: cola}",
        }
    )
    assert read(root / "tools.yaml") == ([("saw", 1)], [])
    assert read(root / "drinks.yaml") == ([("cola", 2)], [])
    with pytest.raises(StreamError, match=r"give one of them: drinks\.yaml, tools\.yaml"):
        open_stream(root)


def test_a_config_whose_set_is_gone_does_not_take_its_neighbours(files):
    configs = {"drinks.yaml": "train: images\nnames: [cola]", "images/0": 1}
    for paths in ("path: tools\ntrain: images", "train: tools/images"):
        with pytest.raises(StreamError, match="tools/images, which is missing"):
            open_stream(files(configs | {"tools.yaml": f"{paths}\nnames: [saw]"}) / "tools.yaml")


@pytest.mark.parametrize(
    ("config", "text"),
    [
        ("config/a.yaml", "path: ../set\ntrain: day1/images\nval: day2/images"),
        ("config/a.yaml", "path: set\ntrain: [day1/images]\nval: [day2/images]\ntest:"),
        ("a.yaml", "path: {root}/set\ntrain: day1\nvalidation: day2"),
        ("set/a.yaml", "train: ../day1/images\nval: ../day2/images\ntest: ../test/images"),
        ("set/a.yaml", "path: /content/moved\ntrain: day1/images\nval: day2/images"),
        ("set/a.yml", "Train: C:\\me\\day1\\images\nVal: C:\\me\\day2\\images"),
        ("set/a.yaml", "train: first.txt\nval: second.txt"),
        ("set/a.yaml", "train: [day1, day2]\nval: day2"),
    ],
)
def test_the_parts_are_where_the_config_says(files, read, config, text):
    root = files({"set/day1/images/0": 1, "set/day2/images/0": 2, "set/day3/images/0": 3})
    lists = {"set/first.txt": "./day1/images/0.png", "set/second.txt": "/old/day2/images/0.png"}
    files(lists | {config: text.format(root=root) + "\nnames: [saw]"})
    assert read(root / config) == read(root) == ([("saw", 1)], [("saw", 2)])
    assert "not listed: 1 (set/day3/images/0.png)" in notes_of(root)


def test_frames_to_teach_are_not_tested_too(files, read):
    root = files({"images/0": 1, "data.yaml": "train: images\nval: images\nnc: 1"})
    assert read(root) == ([("class_0", 1)], [])
    assert "from the val frames, as they are taught: 1" in notes_of(root)


@pytest.mark.parametrize("prefix", ["", "autosplit_"])
def test_lists_split_a_set_without_a_config(files, read, prefix):
    lists = {f"{prefix}train.txt": "./images/a/0.png", f"{prefix}val.txt": "./images/b/0.png"}
    root = files({"images/a/0": 1, "images/b/0": 2, "images/b/1": 3, "classes.txt": "saw"} | lists)
    assert read(root) == ([("saw", 1)], [("saw", 2)])
    assert "on no list such as train.txt: 1 (images/b/1.png)" in notes_of(root)


def test_darknet_as_cvat_exports_it(files, read):
    config = "classes = 1\ntrain = data/a.txt\nvalid = data/b.txt\nnames = data/obj.names"
    lists = {"a.txt": "data/obj_data/0.png\ndata/obj_data/9.png", "b.txt": "data/obj_data/1.png"}
    root = files({"obj_data/0": 1, "obj_data/1": 2, "obj.data": config, "obj.names": "saw"} | lists)
    assert read(root) == read(root / "obj.data") == ([("saw", 1)], [("saw", 2)])
    assert "lines of a.txt whose picture is missing: 1 (data/obj_data/9.png)" in notes_of(root)


def test_each_folder_has_its_own_names(files, read):
    root = files({"a/0": 1, "a/classes.txt": "saw\ncola", "b/0": 2, "b/classes.txt": "cola\nsaw"})
    files({"c/images/0": 3, "c/data.yaml": "train: images\nnames: [pen]"})
    assert sorted(read(root)[0]) == [("cola", 2), ("pen", 3), ("saw", 1)]
    with pytest.raises(StreamError, match=r"b/classes\.txt numbers the classes differently"):
        open_stream(files({"data.yaml": "train: [a, b]\nnames: [saw, cola]"}))
    assert read(root / "data.yaml")[0] == [("saw", 1), ("saw", 2)]


def test_a_folder_without_names_takes_those_of_its_own_set_only(files, read):
    root = files({"images/train/0": 1, "images/val/0": 2, "labels/train/classes.txt": "saw"})
    assert read(root) == ([("saw", 1)], [("saw", 2)])
    with pytest.raises(StreamError, match="other: cannot tell whether"):
        open_stream(files({"other/0": 3}))


@pytest.mark.parametrize(("names", "cause"), [("", "is empty"), ("My classes\nsaw", "is a title")])
def test_a_list_that_would_misname_every_class_is_refused(files, names, cause):
    with pytest.raises(StreamError, match=cause):
        open_stream(files({"images/0": 1, "classes.txt": names}))


def test_what_lacks_its_other_half_is_counted_and_named(files, picture):
    root = files({"images/0": 1, "labels/0.txt": f"0 {BOX}\n" * 2, "labels/2.txt": f"0 {BOX}"})
    picture(root / "images/1.png")
    assert open_stream(root).notes == [
        "Read as YOLO: 1 classes, 2 frames to teach and 0 to test.",
        "No data.yaml or classes.txt names the classes, so numbers do.",
        "Taken as empty, for lack of a label file: 1 (images/1.png).",
        "Left out, lines that repeat another: 1 (labels/0.txt, line 2).",
        "Left out, label files whose picture is missing or not listed: 1 (labels/2.txt).",
    ]


@pytest.mark.parametrize(
    ("config", "numbers", "outlined"),
    [
        ("kpt_shape: [1, 2]", f"{BOX} 0.4 0.4", False),
        ("kpt_shape: [2, 2]", f"{BOX} 0.4 0.4 0.6 0.6 0.93", False),
        ("kpt_shape: [2, 3]", f"{BOX} 0.4 0.4 2 0 0 0", False),
        (None, f"{BOX} 0.4 0.4 2 0.6 0.6 1", False),
        (None, f"{BOX} 0.4 0.4 1", False),
        (None, f"{BOX} 0.93", False),
        (None, "0.25 0.2 0.75 0.2 0.5 0.8", True),
        (None, "0.25 0.2 0.75 0.2 0.5 0.8 0.93", True),
        (None, "0.5 0.2 0.75 0.5 0.5 0.8 0.25 0.5", True),
    ],
)
def test_poses_outlines_and_predictions_give_their_box(files, config, numbers, outlined):
    named = {"data.yaml": f"names: [saw]\n{config}"} if config else {}
    root = files({"images/0": 1, "labels/0.txt": f"0 {numbers}"} | named)
    ((saw,),) = (scene.annotations for scene in open_detection_set(root).train)
    assert saw.box == pytest.approx((0.25, 0.2, 0.5, 0.6)) and bool(saw.outline) == outlined


def test_keypoints_that_could_be_an_outline_need_a_config(files):
    root = files({"images/0": 1, "labels/0.txt": f"0 {BOX} 0.4 0.4 0.6 0.3"})
    with pytest.raises(StreamError, match="line 1 could be an outline, or a box with keypoints"):
        open_stream(root)
    with pytest.raises(StreamError, match="by `kpt_shape`, a line has 11 numbers"):
        open_stream(files({"data.yaml": "names: [saw]\nkpt_shape: [2, 3]"}))


@pytest.mark.parametrize(
    "names",
    [
        {"labels.txt": "mug\npen"},
        {"export/classes.txt": "mug\npen"},
        {"obj.data": "names = obj.names\ntrain = t.txt", "obj.names": "mug\npen"},
        {"data.yaml": "train: shots\nnames: [mug, pen]", "notes.json": "{}"},
    ],
)
def test_label_files_in_a_folder_of_any_name(files, read, picture, names):
    listed = {"t.txt": "data/export/a.png\ndata/export/b.png"}
    root = files({"export/a.txt": f"1 {BOX}", "export/b.txt": f"0 {BOX}", **listed, **names})
    picture(root / "shots/a.png", 1)
    picture(root / "shots/b.png", 2)
    assert read(root) == ([("mug", 2), ("pen", 1)], [])
    files({"again/a.txt": f"0 {BOX}"})
    with pytest.raises(StreamError, match=r"could both be for .*a\.png"):
        open_stream(root)


def test_label_studio_states_its_numbers_in_its_notes(files, read):
    root = files({"images/a": 1, "labels/a.txt": f"1 {BOX}", "classes.txt": "mug\npen"})
    categories = [{"id": 1, "name": "mug"}, {"id": 0, "name": "pen"}]
    write(root / "notes.json", {"categories": categories, "info": {"contributor": "Label Studio"}})
    assert read(root) == ([("mug", 1)], [])
    with pytest.raises(StreamError, match=r"notes\.json and .* differ in their names"):
        read(files({"classes.txt": "pen\nmug"}))


def test_a_config_may_list_the_pictures_themselves(files, read):
    config = "train: [images/a.png]\nval: [images/b.png]\nnames: [mug]"
    root = files({"images/a": 1, "images/b": 2, "data.yaml": config})
    assert read(root) == ([("mug", 1)], [("mug", 2)])
