"""Teaching and finding through the Python API."""

from itertools import islice

import cv2
import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.detection import detectors
from cl_learner.errors import InputError, SettingsError
from cl_learner.streams.room import room_frames
from cl_learner.vision.boxes import overlap
from harness.rooms import BLUE, GREEN, QUICK, RED, YELLOW, halved, lesson, rightly_found, scene

IMAGE, BOXES = scene(RED, GREEN, BLUE, YELLOW)


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    learner = Learner(**QUICK)
    for label in (RED, GREEN):
        learner.learn(*lesson(label))
    learner.save(path := tmp_path_factory.mktemp("finding") / "two.cls")
    return path


@pytest.fixture
def taught(snapshot):
    return Learner.load(snapshot)


def everything(learner):
    return learner.find([IMAGE], min_score=0)


def test_taught_objects_are_found_elsewhere_and_nothing_else_is(taught):
    found, in_empty_room, in_the_dark = taught.find([IMAGE, scene()[0], np.zeros_like(IMAGE)])
    assert rightly_found(found, BOXES) == [GREEN, RED]
    assert found[0].score >= found[1].score >= 0.5
    assert in_empty_room == in_the_dark == []


def test_several_of_one_class_are_found(taught):
    frame = next(room_frames([RED, GREEN, RED]))
    (found,) = taught.find([frame.image])
    assert len(found) == 3
    for thing in frame.things:
        assert any(e.label == thing.label and overlap(e.box, thing.box) > 0.5 for e in found)


def test_an_object_that_is_near_or_partly_hidden_is_found(taught):
    x, y, width, height = BOXES[RED]
    near = cv2.resize(IMAGE[y - 10 : y + height + 10, x - 20 : x + width + 20], (320, 240))
    hidden = IMAGE.copy()
    hidden[y : y + height, x : x + width // 4] = 90
    assert [each.label for each in taught.find([near])[0]] == [RED]
    assert rightly_found(taught.find([hidden])[0], BOXES) == [GREEN, RED]


def test_a_lesson_without_boxes_and_its_undo(taught):
    before = everything(taught)
    images, labels, _ = lesson(BLUE)
    take = taught.learn(images, labels)
    assert rightly_found(taught.find([IMAGE])[0], BOXES) == [BLUE, GREEN, RED]
    taught.undo(take)
    assert everything(taught) == before


def test_an_unlabelled_neighbour_is_not_unlearned(taught):
    frames = [halved(each) for each in islice(room_frames([RED, GREEN, BLUE], gap=1), 3)]
    taught.learn([image for image, _ in frames], [BLUE] * 3, [boxes[BLUE] for _, boxes in frames])
    assert rightly_found(taught.find([IMAGE])[0], BOXES) == [BLUE, GREEN, RED]


def test_background_removes_a_false_box(taught):
    taught.forget(GREEN)
    lookalike, _ = scene("red disc", "red square")
    best_before = taught.find([lookalike], 0)[0][0].score
    taught.learn([lookalike], ["Background"])
    assert best_before > 0.1
    assert taught.find([lookalike], min(0.5, best_before / 3)) == [[]]
    assert rightly_found(taught.find([IMAGE])[0], BOXES) == [RED]


def test_look_alikes_are_told_apart_once_both_are_taught(taught):
    taught.learn(*lesson("green disc"))
    image, boxes = scene(GREEN, "green disc")
    assert rightly_found(taught.find([image])[0], boxes) == ["green disc", GREEN]


def test_a_take_keeps_more_pictures_and_whole_frames(new):
    learner = new(**QUICK)
    learner.learn(*lesson(RED, 30))
    assert [each.shape for each in learner.history[0].pictures] == [IMAGE.shape] * 24


def test_restart_rename_and_forget_fit_nothing(snapshot, tmp_path, monkeypatch):
    monkeypatch.delattr(detectors, "fitting")
    learner = Learner.load(snapshot)
    learner.rename(RED, "mug")
    assert rightly_found(learner.find([IMAGE])[0], {**BOXES, "mug": BOXES[RED]}) == [GREEN, "mug"]
    learner.forget(GREEN)
    learner.save(tmp_path / "one.cls")
    assert everything(Learner.load(tmp_path / "one.cls")) == everything(learner)
    assert {each.label for each in everything(learner)[0]} == {"mug"}
    assert (tmp_path / "one.cls").stat().st_size < 0.7 * snapshot.stat().st_size


def test_a_fleet_finds_the_same_as_one_robot(taught):
    first, second = Learner(**QUICK), Learner(**QUICK)
    first.learn(*lesson(GREEN))
    second.learn(*lesson(RED))
    first.merge(second)
    assert everything(first) == everything(taught)


def test_a_class_without_pictures_is_named_in_a_warning(taught, caplog):
    learner = Learner(**QUICK)
    learner.merge(taught, pictures=False)
    assert learner.find([IMAGE]) == [[]]
    assert "cannot be found" in caplog.text and RED in caplog.text


def test_find_can_be_turned_off_and_on_again(snapshot, tmp_path):
    plain = Learner.load(snapshot, find=False)
    with pytest.raises(SettingsError, match="find=True"):
        plain.find([IMAGE])
    plain.forget(GREEN)
    plain.save(tmp_path / "plain.cls")
    again = Learner.load(tmp_path / "plain.cls", **QUICK)
    assert rightly_found(again.find([IMAGE])[0], BOXES) == [RED]


def test_the_torch_engine_finds_with_detectors_fitted_in_int8(snapshot):
    found = Learner.load(snapshot, engine="torch").find([IMAGE])[0]
    assert rightly_found(found, BOXES) == [GREEN, RED]


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (700, 5), (1500, 2000)])
def test_boxes_lie_inside_a_frame_of_any_shape(taught, shape):
    (found,) = taught.find([cv2.resize(IMAGE, shape[::-1])], min_score=0)
    for x, y, width, height in (each.box for each in found):
        assert 0 <= x < x + width <= shape[1] + 1e-6 and 0 <= y < y + height <= shape[0] + 1e-6


def test_odd_lessons_give_a_detector(new):
    learner = new(**QUICK)
    images = [IMAGE[:1, :1], IMAGE, IMAGE, IMAGE, np.zeros_like(IMAGE)]
    boxes = [None, (319, 239, 1, 1), (0, 100, 320, 2), (0, 0, 320, 240), (10, 10, 50, 50)]
    learner.learn(images, ["odd"] * len(images), boxes)
    learner.learn([IMAGE[:2, :3]], ["background"])
    scores = [each.score for each in everything(learner)[0]]
    assert scores and all(0 < score <= 1 for score in scores)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"strategy": "cwr"}, "cwr"),
        ({"strategy": "ncm"}, "ncm"),
        ({"keep_pictures": False}, "keep_"),
    ],
)
def test_what_cannot_find_refuses_by_name(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        Learner(find=True, **settings)


@pytest.mark.parametrize("line", [-0.1, 2, float("nan"), "high"])
def test_a_bad_line_is_refused(new, line):
    with pytest.raises(InputError, match="min_score"):
        new(**QUICK).find([IMAGE], line)
