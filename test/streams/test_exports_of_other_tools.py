"""What makesense.ai, Label Studio, X-AnyLabeling, CVAT and TensorFlow's scripts write."""

import numpy as np
import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import open_stream
from harness.detection_sets import write

BLANK = np.zeros((80, 100, 3), np.uint8)
BOX = (10, 20, 30, 40)


def taught(root):
    loaded = (scene.load()[1] for scene in open_stream(root).scenes.train)
    return [(a.label, pytest.approx(a.box)) for each in loaded for a in each if not a.ignored]


@pytest.mark.parametrize(
    "text",
    [
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "mug,10,20,30,40,a.png,100,80",
        "file,label,left,top,right,bottom\na.png,mug,10,20,40,60",
        "file,label,left,top,width,height\na.png,mug,10,20,30,40",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,200,160,mug,20,40,80,120",
        "file,label,x1,y1,x2,y2,width,height\na.png,mug,10,20,40,60,30,40",
    ],
)
@pytest.mark.parametrize("other", ["monday", "tuesday"])
def test_a_table_of_boxes_names_its_own_classes(tmp_path, text, other):
    write(tmp_path / "monday/a.png", BLANK)
    write(tmp_path / other / "b.png", BLANK)
    write(tmp_path / "boxes.csv", text)
    assert taught(tmp_path) == [("mug", BOX)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label,x,y,w,h\na.png,mug,1,2,3,4", "cannot tell the boxes from `x`"),
        ('file,label,bbox\na.png,mug,"[1,2,3,4]"', "cannot tell the boxes from `bbox`"),
        ("file,label,xmin,ymin,xmax\na.png,mug,1,2,3", "cannot tell the boxes from `xmin`"),
        ("file,x1,y1,x2,y2\na.png,1,2,3,4", "cannot tell which column has the labels"),
        ("file,label,x1,y1,x2,y2,width,height\na.png,a,1,2,3,4,n/a,9", "size must be numbers"),
        ('image,label\na.png,"[{""x"": 1}]"', "line 2: the label is JSON"),
        (
            "file,label,x1,y1,x2,y2,width,height\na.png,a,1,2,3,4,50,40\na.png,b,1,2,3,4,99,80",
            "line 3: a.png has another size above",
        ),
    ],
)
def test_unclear_boxes_are_not_taught_as_whole_pictures(tmp_path, text, cause):
    write(tmp_path / "shots/a.png", BLANK)
    write(tmp_path / "boxes.csv", text)
    with pytest.raises(StreamError, match=cause):
        open_stream(tmp_path)


def test_label_studio_names_a_picture_by_its_address(tmp_path):
    write(tmp_path / "images/my mug.png", BLANK)
    content = {
        "images": [{"id": 0, "file_name": "/data/local-files/?d=desk%5Cmy%20mug.png"}],
        "categories": [{"id": 0, "name": "mug"}],
        "annotations": [{"image_id": 0, "category_id": 0, "bbox": BOX}],
    }
    write(tmp_path / "result.json", content)
    assert taught(tmp_path) == [("mug", BOX)]


def test_the_shapes_that_x_anylabeling_adds(tmp_path):
    write(tmp_path / "a.png", BLANK)
    points = [(10, 20), (40, 25), (40, 60), (12, 60)]
    shapes = [
        {"label": "mug", "points": points, "shape_type": "quadrilateral"},
        {"label": "pen", "points": points, "shape_type": "polygon", "difficult": True},
        {"label": "crate", "points": points * 2, "shape_type": "cuboid"},
    ]
    write(tmp_path / "a.json", {"shapes": shapes, "imagePath": "a.png"})
    assert taught(tmp_path) == [("mug", BOX)]
    notes = " ".join(open_stream(tmp_path).notes)
    assert "cuboid shapes" in notes and "difficult: 1" in notes


@pytest.mark.parametrize("suffix", [".txt", ".json"])
def test_a_folder_of_test_tubes_is_not_the_test_set(tmp_path, suffix):
    names = ["beaker", "test tube"]
    write(tmp_path / "classes.txt", "\n".join(names))
    for folder, number in {"beaker": 0, "test_tube": 1, "test/test_tube": 1}.items():
        path = write(tmp_path / folder / "a.png", BLANK)
        shape = {"label": names[number], "points": [(10, 20), (40, 60)], "shape_type": "rectangle"}
        content = {".txt": f"{number} 0.25 0.5 0.3 0.5", ".json": {"shapes": [shape]}}
        write(path.with_suffix(suffix), content[suffix])
    assert taught(tmp_path) == [("beaker", BOX), ("test tube", BOX)]
    assert [sample.label for sample in open_stream(tmp_path).test] == ["test tube"]


def test_a_skeleton_does_not_stop_the_tracks_of_a_video(tmp_path):
    write(tmp_path / "images/frame_000000.png", BLANK)
    write(
        tmp_path / "annotations.xml",
        '<annotations><track label="mug"><box frame="0" xtl="10" ytl="20" xbr="40" ybr="60"/>'
        '</track><track label="arm"><skeleton frame="0"/><track label="wrist">'
        '<points frame="0" points="1,2"/></track></track></annotations>',
    )
    assert taught(tmp_path) == [("mug", BOX)]
    assert "<skeleton>" in " ".join(open_stream(tmp_path).notes)
