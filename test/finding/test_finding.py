"""Teaching and finding through the Python API."""

from itertools import islice

import cv2
import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.detection import detectors
from cl_learner.errors import InputError, SettingsError
from cl_learner.inputs import crop
from cl_learner.streams.room import room_frames
from cl_learner.vision.boxes import overlap
from harness.rooms import (
    BLUE,
    GREEN,
    QUICK,
    RED,
    YELLOW,
    halved,
    lesson,
    rightly_found,
    scene,
    with_lookalike,
)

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
    image, boxes = with_lookalike()
    lookalike = scene()[0].copy()
    crop(lookalike, boxes["lookalike"])[:] = crop(image, boxes["lookalike"])
    best_before = taught.find([lookalike], 0)[0][0].score
    taught.learn([lookalike], ["Background"])
    assert best_before > 0.1
    assert taught.find([lookalike], min(0.5, best_before / 3)) == [[]]
    assert rightly_found(taught.find([IMAGE])[0], BOXES) == [RED]


def test_a_box_taught_as_background_is_gone_and_lower_on_a_peer_with_no_fit(taught, monkeypatch):
    image, boxes = with_lookalike()

    def score_on_the_lookalike(learner):
        found = learner.find([image], 0)[0]
        return max((e.score for e in found if overlap(e.box, boxes["lookalike"]) > 0.5), default=0)

    before, peer = everything(taught), Learner.restore(taught.snapshot(), taught.settings)
    assert (false_score := score_on_the_lookalike(taught)) > 0.5
    monkeypatch.delattr(detectors, "fitting")
    take = taught.learn([image], ["background"], [boxes["lookalike"]])
    peer.absorb(taught.share(peer.inventory()), "the teacher")
    assert not any(each.pictures for each in peer.history if each.label == "background")
    assert score_on_the_lookalike(taught) < false_score / 4
    assert score_on_the_lookalike(peer) < false_score - 0.1
    assert rightly_found(taught.find([image])[0], boxes) == [GREEN, RED]
    taught.undo(take)
    assert everything(taught) == before


def test_an_object_has_one_name_at_the_threshold_however_alike_two_classes_are(taught):
    taught.learn(*lesson(RED)[:1], ["same again"] * 4, lesson(RED)[2])
    on_the_ring = [e for e in everything(taught)[0] if overlap(e.box, BOXES[RED]) > 0.5]
    assert {RED, "same again"} <= {each.label for each in on_the_ring}
    assert sum(each.score >= 0.5 for each in on_the_ring) <= 1


def test_an_unlabelled_twin_in_the_lesson_is_not_unlearned():
    frames = list(islice(room_frames([RED, GREEN, RED], gap=1), 4))
    (learner := Learner(**QUICK)).learn(
        [frame.image for frame in frames[1:]], [RED] * 3, [f.things[-1].box for f in frames[1:]]
    )
    assert [each.label for each in learner.find([frames[0].image])[0]] == [RED, RED]


@pytest.mark.parametrize("strategy", ["cwr", "bocl", "ncm"])
def test_other_strategies_find_what_was_taught_with_a_box_or_without(strategy):
    learner = Learner(strategy, **QUICK)
    for images, labels, boxes in (lesson(RED), lesson(GREEN), (*lesson(BLUE)[:2], None)):
        learner.learn(images, labels, boxes)
        learner.end_session()
    assert rightly_found(learner.find([IMAGE])[0], BOXES) == [BLUE, GREEN, RED]
    assert learner._finder().classifier.trained == {RED, GREEN}


def test_accurate_finds_with_the_cells_of_its_resnet():
    (learner := Learner(config="accurate", **QUICK)).learn(*lesson(RED))
    assert rightly_found(learner.find([IMAGE])[0], BOXES) == [RED]


def test_a_trained_head_decides_between_classes_with_the_same_examples():
    learner, (images, _, boxes) = Learner("cwr", **QUICK), lesson(RED)
    for label in ("first", "second"):
        learner.learn(images, [label] * len(images), boxes)
    head = learner.strategy.model.head.data
    direction = head[:2].mean(0) / head[:2].mean(0).norm()
    for row, label in enumerate(("first", "second")):
        head[row], head[1 - row], learner.strategy._classifier = direction, -direction, None
        assert learner.find([IMAGE], 0)[0][0].label == label


def test_the_class_that_was_taught_last_is_fitted_first():
    peer, learner = Learner(**QUICK), Learner(**{**QUICK, "find_scenes": 8})
    for label in (RED, GREEN):
        peer.learn(*lesson(label))
    learner.merge(peer)
    learner.learn(*lesson(BLUE))
    finding = learner._core.finding
    assert [task[:2] for task in finding.due()] == [("outlines", e) for e in (BLUE, GREEN, RED)]
    for task in finding.due():
        finding.run(task, print)
    tasks = [(task.kind, task.label) for task in finding.due()]
    assert tasks[:3] == [("examples", BLUE), ("draft", BLUE), ("examples", GREEN)]
    assert tasks[-3:] == [("final", BLUE), ("final", GREEN), ("final", RED)]


def test_two_pens_side_by_side_are_two():
    def draw(image, x, y, degrees):
        along = 100 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
        tip, cap, end = ((np.array([x, y]) + share * along).astype(int) for share in (-1, 0.6, 1))
        cv2.line(image, tip, cap, (20, 70, 180), 12)
        cv2.line(image, cap, end, (230, 230, 60), 12)
        return (*np.minimum(tip, end) - 6, *abs(end - tip) + 12)

    tables = [np.full((320, 400, 3), (190, 165 + n, 140), np.uint8) for n in range(7)]
    boxes = [draw(table, 200, 160, 30 * n + 10) for n, table in enumerate(tables[1:])]
    (learner := Learner(find=True, find_scenes=20)).learn(tables[1:], ["pen"] * 6, boxes)
    pens = [draw(tables[0], 200 + side, 160 - side, 45) for side in (-24, 24)]
    found = learner.find(tables[:1])[0]
    assert sorted(np.argmax([overlap(e.box, pen) for pen in pens]) for e in found) == [0, 1]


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
    assert learner._finder().detectable == ["odd"] and all(0 < score <= 1 for score in scores)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"strategy": "cwr", "frozen_features": False}, "frozen_features"),
        ({"keep_pictures": False}, "keep_"),
    ],
)
def test_what_cannot_find_refuses_by_name(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        Learner(find=True, **settings)


@pytest.mark.parametrize("threshold", [-0.1, 2, float("nan"), "high"])
def test_a_bad_threshold_is_refused(new, threshold):
    with pytest.raises(InputError, match="min_score"):
        new(**QUICK).find([IMAGE], threshold)
