import json

import PIL.Image
import pytest

from cl_learner.detections import Detection
from cl_learner.errors import LearnerError
from cl_learner.evaluation.finding import score
from cl_learner.streams.detection import Annotation
from cl_learner.vision.boxes import overlap
from harness.cli import assignments, run
from harness.detection_sets import NAMES, PARTS, coco, voc, zipped
from harness.rooms import QUICK, RED, scene


def test_scores_of_a_case_worked_out_by_hand():
    first, second, crowd = (0, 0, 10, 10), (50, 50, 10, 10), (100, 100, 40, 40)
    truths = [[Annotation("a", first), Annotation("a", crowd, True)], [Annotation("a", second)]]
    found = [
        [
            Detection(first, "a", 0.9),
            Detection(second, "a", 0.8),
            Detection((110, 110, 9, 9), "a", 0.95),
        ],
        [Detection(second, "a", 0.3), Detection(second, "b", 0.2)],
    ]
    scores = score(truths, found)
    # Precision is 1 at 51 of COCO's recall points, and 2/3 at the other 50.
    assert (scores.ap50, scores.ap) == pytest.approx([100 * (51 + 50 * 2 / 3) / 101] * 2)
    assert (scores.recall, scores.false_boxes_per_frame) == (50, 0.5)
    assert score(truths, [[], []]).ap50 == 0


def test_bench_scores_and_reports(tmp_path):
    out, negatives = tmp_path / "out", tmp_path / "negatives"
    negatives.mkdir()
    # The second is no true negative, so that there is a box to count.
    for name, things in (("empty.png", ()), ("ring.png", (RED,))):
        PIL.Image.fromarray(scene(*things)[0]).save(negatives / name)
    options = ["--config=find", *assignments(QUICK), "--negatives", negatives, "--out", out]
    printed = run("bench", zipped(coco(tmp_path / "set")), *options)
    results = json.loads((out / "results.json").read_text("utf-8"))
    assert "Read as COCO: 2 classes, 3 frames to teach and 2 to test." in printed
    assert results["ap50"] == results["recall"] == results["first_class_ap50_alone"] == 100
    assert 50 < results["ap"] < 100 and results["false_boxes_per_frame"] == 0
    assert results["false_boxes_per_negative"] == 0.5
    page = (out / "report.html").read_text("utf-8")
    assert page.count("<img") == 2 and "&lt;b&gt;ring" in page and "<b>ring" not in page


@pytest.mark.parametrize(("config", "cause"), [("find", "no pictures"), ("ncm", "finds objects")])
def test_negatives_that_cannot_be_counted_are_refused(config, cause, tmp_path):
    (negatives := tmp_path / "negatives").mkdir()
    options = ["--config", config, "--negatives", negatives, "--out", tmp_path / "out"]
    with pytest.raises(LearnerError, match=cause):
        run("bench", coco(tmp_path / "set"), *options)


def test_teach_then_predict_prints_and_draws_boxes(tmp_path):
    snapshot, picture = tmp_path / "room.cls", tmp_path / "set" / "JPEGImages" / "test0.png"
    run("teach", voc(tmp_path / "set"), "--snapshot", snapshot, *assignments(QUICK))
    lines = run("predict", snapshot, picture, "--draw", tmp_path / "drawn").splitlines()
    boxes = {fields[1]: fields[4:] for fields in (line.split("\t") for line in lines)}
    assert boxes.keys() == set(NAMES.values())
    for label, name in NAMES.items():
        assert overlap(list(map(int, boxes[name])), PARTS["test"][0][1][label]) > 0.5
    drawn = PIL.Image.open(tmp_path / "drawn" / "0001-test0.png")
    assert drawn.size == (320, 240) and drawn.tobytes() != PIL.Image.open(picture).tobytes()
