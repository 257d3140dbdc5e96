import copy
import json

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner.errors import StreamError
from cl_learner.streams import check_stream, open_stream
from cl_learner.streams.papers.soda import square_crop

# date, period, time, old name, category, further fields of the annotation
VAL = [
    ("20191111", "Daytime", "120000", "v/9_1.jpg", 1, {}),
    ("2019-11-11", "Daytime", " 12:00:00", "v/10_1.jpg", 2, {}),
    ("20191111", "Daytime", "1111523", "v/1_1.jpg", 3, {}),
    ("20191111", "Daytime", "090000", "v/1_1.jpg", 4, {"area": 1023}),
    ("20191111", "Daytime", "090000", "v/1_1.jpg", 4, {"occluded": 0}),
    ("20191111", "Night", "200000", "v/1_1.jpg", 3, {}),
    ("20191117", "Daytime", "100000", "v/1_1.jpg", 4, {}),
    ("20191117", "Night", "200000", "v/1_1.jpg", 5, {}),
    ("20191120", "Daytime", "100000", "v/1_1.jpg", 6, {}),
    ("20191120", "Night", "200000", "v/1_1.jpg", 1, {}),
    ("20191121", "Night", "200000", "v/1_1.jpg", 1, {}),
    ("20191121", "Daytime", "100000", "v/1_1.jpg", 3, {}),
    ("20191015", "Night", "200000", "v/1_1.jpg", 4, {}),
]
TRAIN = [
    ("20181001", "Daytime", "10:00", "v/1_1.jpg", 6, {}),
    ("50181015", "Daytime", "152030", "v/1_1.jpg", 2, {}),
    ("20181015", "Daytime", "152031", "v/1_1.jpg", 2, {}),
    ("20181015", "Daytime", "160000", "v/1_1.jpg", 3, {}),
]


def annotations(objects):
    content = {"images": [], "annotations": [], "categories": []}
    for index, (date, period, time, old, category, fields) in enumerate(objects):
        when = {"date": date, "period": period, "time": time, "file_name_old": old}
        content["images"].append({"id": index, "file_name": "HT_000.jpg", **when})
        what = {"category_id": category, "bbox": [9, 9, 32, 32], "area": 1024, "occluded": 1}
        content["annotations"].append({"id": index, "image_id": index, **what, **fields})
    return content


@pytest.fixture
def val_json(tmp_path):
    root = tmp_path / "SSLAD-2D" / "Labeled"
    (root / "annotations").mkdir(parents=True)
    for split, objects in (("train", TRAIN), ("val", VAL)):
        (root / split).mkdir()
        PIL.Image.new("RGB", (192, 108)).save(root / split / "HT_000.jpg")
        path = root / "annotations" / f"instance_{split}.json"
        path.write_text(json.dumps(annotations(objects)), encoding="utf-8-sig")
    return path


def test_filter_order_macro_experiences_and_validation_set(tmp_path, val_json):
    stream = open_stream(tmp_path)
    assert [[sample.label for sample in session] for session in stream.sessions] == [
        ["car", "cyclist", "pedestrian"],
        *(["car"], ["truck"], ["tram"], ["tricycle"], ["pedestrian"]),
    ]
    assert [sample.label for sample in stream.test] == ["car", "truck", "tricycle", "cyclist"]
    assert stream.test[0].load().shape == (64, 64, 3)
    assert len(stream.notes) == 1


@pytest.mark.parametrize("fault", [{"date": "11/11/2019"}, {"period": ""}, {"time": "noon"}])
def test_an_unknown_date_time_or_period_is_noted(tmp_path, val_json, fault):
    content = annotations(VAL)
    content["images"][1].update(fault)
    val_json.write_text(json.dumps(content))
    assert open_stream(tmp_path).notes[-1].endswith("instance_val.json, annotation 1.")


@pytest.mark.parametrize(
    ("box", "left", "top", "side"),
    [
        ((100, 200, 41, 61), 85, 195, 70),
        ((0, 0, 40, 60), 0, 0, 70),
        ((1880, 1020, 40, 60), 1849, 1009, 70),
        ((0, 0, 1900, 1000), 411, 0, 1078),
    ],
)
def test_the_crop_is_the_challenges(box, left, top, side):
    frame = np.random.default_rng(0).integers(256, size=(1080, 1920, 3), dtype=np.uint8)
    expected = PIL.Image.fromarray(frame[top : top + side, left : left + side]).resize((64, 64))
    assert np.array_equal(square_crop(frame, box), expected)


def test_missing_time_annotations_say_where_to_get_them(tmp_path, val_json):
    content = annotations(VAL)
    for image in content["images"]:
        del image["date"], image["time"]
    val_json.write_text(json.dumps(content))
    with pytest.raises(StreamError, match=r"Download https://.*time_annotations\.zip"):
        open_stream(tmp_path)


def test_only_stream_errors_escape_from_any_annotation(tmp_path, val_json):
    intact = annotations(VAL)
    fields = [(part, key) for part in ("images", "annotations") for key in intact[part][0]]
    numbers = st.integers() | st.floats()
    values = st.none() | numbers | st.text() | st.lists(numbers, min_size=3, max_size=4)

    @settings(max_examples=150, derandomize=True, database=None, deadline=None)
    @given(st.sampled_from(fields), values, st.none() | st.integers(0, 99))
    def fuzz(field, value, cut):
        content = copy.deepcopy(intact)
        content[field[0]][0][field[1]] = value
        val_json.write_text(json.dumps(content)[:cut])
        try:
            assert check_stream(open_stream(tmp_path))
        except StreamError as error:
            assert "instance_val.json" in str(error)

    fuzz()


def test_the_pre_cropped_form(tmp_path, picture, seen):
    picture(tmp_path / "crops/a.png", 7)
    (tmp_path / "filelist").mkdir()
    for index in range(6):
        (tmp_path / f"filelist/train_exp_{index}.txt").write_text(f"crops/a.png {index}\n")
    (tmp_path / "filelist/test_set.txt").write_text("crops/a.png 2\n")
    stream = open_stream(tmp_path)
    assert [seen(stream.sessions[5]), seen(stream.test)] == [[("tricycle", 7)], [("car", 7)]]
