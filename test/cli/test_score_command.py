import json
import shutil

import pytest

from cl_learner import Learner, LearnerError
from cl_learner.streams.bags import write_bag
from cl_learner.streams.synthetic import synthetic_stream
from harness.cli import assignments, photos, run
from harness.compare import teach
from harness.detection_sets import coco
from harness.rooms import QUICK
from harness.tiny import THINGS

RED, GREEN, BLUE = THINGS[:3]


def scored(snapshot, source, out):
    before = snapshot.read_bytes()
    printed = run("score", snapshot, source, "--out", out)
    assert snapshot.read_bytes() == before
    return printed, json.loads((out / "results.json").read_text("utf-8"))


@pytest.fixture
def snapshot(new, tmp_path):
    learner = new()
    teach(learner, RED, 12, seed=1)
    teach(learner, GREEN, 12, seed=1, label="<i>box")
    learner.save(path := tmp_path / "model.safetensors")
    return path


def test_a_folder_is_scored_whole_as_predict_would(snapshot, tmp_path):
    folder = photos(tmp_path / "photos", RED, GREEN, BLUE)
    (folder / GREEN).rename(folder / "<i>box")
    (folder / RED).rename(folder / RED.upper())
    shutil.move(folder / "<i>box" / "0.JPG", folder / RED.upper() / "stray.JPG")
    printed, results = scored(snapshot, folder, tmp_path / "out")
    lines = [
        line.split("\t") for line in run("predict", snapshot, folder / RED.upper()).splitlines()
    ]
    right = sum(label == RED for _, label, *_ in lines)
    assert right < 9 and results["per_class"][RED] == pytest.approx(100 * right / 9)
    assert sum(results["said_of_unknown"].values()) == 8
    assert f"letter case: {RED.upper()}." in printed and f"is wrong: {BLUE}." in printed
    assert "flatters" not in printed
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "stray.JPG" in page and "&lt;i&gt;box" in page and "<i>box" not in page
    assert scored(snapshot, folder, tmp_path / "out")[1] == results


def test_a_bag_scores_as_bench_scored_it(tiny, tmp_path):
    write_bag(synthetic_stream(classes=4, sessions=2), bag := tmp_path / "bag")
    run("teach", bag, "--snapshot", tmp_path / "model", *assignments(tiny()))
    run("bench", bag, "--out", tmp_path / "bench", *assignments(tiny()))
    benched = json.loads((tmp_path / "bench" / "results.json").read_text())
    _, results = scored(tmp_path / "model", bag, tmp_path / "out")
    for name in ("final_accuracy", "top1", "right_and_known", "known_rejected"):
        assert results[name] == pytest.approx(benched[name])


def test_pictures_that_were_taught_are_pointed_out(tiny, tmp_path):
    folder = photos(tmp_path / "photos", RED, GREEN)
    run("teach", folder, "--snapshot", tmp_path / "model", *assignments(tiny()))
    assert "it was taught 16 of these" in scored(tmp_path / "model", folder, tmp_path / "out")[0]


def test_a_detection_set_is_searched_by_a_learner_that_finds(tmp_path):
    scenes = coco(tmp_path / "set")
    run("teach", scenes, "--snapshot", tmp_path / "model", "--config=find", *assignments(QUICK))
    printed, results = scored(tmp_path / "model", scenes, tmp_path / "out")
    assert results["ap50"] == results["recall"] == 100 and results["learn_seconds"] is None
    assert "Scored on 2 frames." in printed and "Teaching" not in printed
    learner = Learner.load(tmp_path / "model")
    learner.forget("<b>ring</b>")
    learner.save(tmp_path / "model")
    printed, results = scored(tmp_path / "model", scenes, tmp_path / "out")
    assert results["ap50"] == 100 and "is wrong: <b>ring</b>." in printed


def test_what_cannot_be_scored_says_why_and_writes_nothing(snapshot, tmp_path):
    with pytest.raises(LearnerError, match=f"knows none of these classes .{BLUE}"):
        run("score", snapshot, photos(tmp_path / "other", BLUE), "--out", tmp_path / "out")
    folder = photos(tmp_path / "photos", RED)
    (folder / RED / "3.JPG").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(LearnerError, match=r"3\.JPG"):
        run("score", snapshot, folder, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    (tmp_path / "results.csv").write_text("my own")
    with pytest.raises(LearnerError, match="would be overwritten"):
        run("score", snapshot, folder, "--out", tmp_path)
