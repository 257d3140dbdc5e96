import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import open_stream
from cl_learner.streams.detection import open_detection_set
from harness.detection_sets import NAMES, PARTS, coco, voc, yolo

EXPECTED = [
    [[(NAMES[label], boxes[label]) for label in NAMES] for _, boxes in frames]
    for frames in PARTS.values()
]
COCO_FILE, YOLO_FILE = "annotations/instances_train2017.json", "labels/train/train0.txt"
VOC_FILE = "Annotations/train0.xml"


def boxes_in(root):
    scenes = open_detection_set(root)
    assert scenes.labels == list(NAMES.values())
    return [
        [[(each.label, each.region) for each in scene.load()[1]] for scene in part]
        for part in (scenes.train, scenes.test)
    ]


def edit(path, change):
    path.write_bytes(change(path.read_text("utf-8")).encode())


@pytest.mark.parametrize("layout", [coco, yolo, voc])
def test_every_layout_gives_the_same_set_however_it_was_saved(tmp_path, layout):
    assert boxes_in(layout(tmp_path)) == EXPECTED
    for path in tmp_path.rglob("*"):
        if path.suffix in (".json", ".txt", ".yaml", ".xml"):
            edit(path, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"))
    assert boxes_in(tmp_path) == EXPECTED


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", ","),
        lambda text: text.replace(" ", ";").replace(".", ","),
        lambda text: "class x y width height\n" + text,
    ],
)
def test_yolo_lines_as_people_type_them(tmp_path, change):
    edit(yolo(tmp_path) / YOLO_FILE, change)
    assert boxes_in(tmp_path) == EXPECTED


@pytest.mark.parametrize(
    ("layout", "file", "change", "cause"),
    [
        (coco, COCO_FILE, lambda text: text[:-30], "not in COCO's format"),
        (coco, COCO_FILE, lambda text: text.replace("train1.png", "gone.png"), "gone.png"),
        (coco, COCO_FILE, lambda text: text.replace('_id": 2,', '_id": 7,'), "no category 7"),
        (coco, COCO_FILE, lambda text: text.replace(": 240", ": 320"), "drawn on 320 x 320"),
        (coco, COCO_FILE, lambda _: "", "not in COCO's format"),
        (yolo, YOLO_FILE, lambda _: "0 120 80 40 40", "shares of the picture"),
        (yolo, YOLO_FILE, lambda _: "5 0.5 0.5 0.1 0.1", "class 5 has no name"),
        (yolo, YOLO_FILE, lambda _: "0 0.5 0.5", "line 1: expected"),
        (voc, VOC_FILE, lambda text: text[:-5], "not valid XML"),
        (voc, VOC_FILE, lambda text: text.replace("<xmin>", "<xmin>px"), "must be a number"),
        (voc, VOC_FILE, lambda text: text.replace("<xmin>", "<xmin>9"), "is not a box"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, layout, file, change, cause):
    edit(layout(tmp_path) / file, change)
    with pytest.raises(StreamError, match=cause):
        boxes_in(tmp_path)


def test_names_that_differ_only_in_case_are_pointed_out(tmp_path):
    edit(voc(tmp_path) / VOC_FILE, lambda text: text.replace(" Box", "\N{NO-BREAK SPACE}box"))
    assert open_detection_set(tmp_path).notes[-1].endswith("classes: =grüne box, =grüne Box.")


def test_without_find_each_box_is_a_picture_to_name(tmp_path):
    stream = open_stream(yolo(tmp_path))
    assert [[each.label for each in part] for part in stream.sessions] == [
        [name] * 3 for name in NAMES.values()
    ]
    assert stream.test[0].load().shape[1::-1] == EXPECTED[1][0][0][1][2:]
