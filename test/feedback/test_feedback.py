"""Corrections, questions and the robot's own takes, through the Python API."""

import json
import time
from itertools import islice

import cv2
import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.detection import detectors
from cl_learner.detection.search import Search
from cl_learner.errors import InputError
from cl_learner.inputs import crop
from cl_learner.memory.commands import KeepViews
from cl_learner.memory.pictures import Picture
from cl_learner.memory.tracked import MOST_TRACKED_PICTURES
from cl_learner.streams.room import held_up
from cl_learner.upgrade import upgrade
from cl_learner.vision.boxes import overlap
from cl_learner.vision.files import read_image
from cl_learner.vision.outline import Outline
from harness.rooms import (
    BLUE,
    GREEN,
    QUICK,
    RED,
    halved,
    lesson,
    rightly_found,
    scene,
    with_lookalike,
)
from harness.tiny import SHARED_DATA

pytestmark = pytest.mark.slow

IMAGE, BOXES = with_lookalike()
EMPTY = scene()[0]


@pytest.fixture(scope="module", params=["analytic", "cwr"])
def snapshot(request, tmp_path_factory):
    learner = Learner(request.param, **QUICK)
    for label in (GREEN, RED):
        learner.learn(*lesson(label))
        learner.end_session()
    learner.save(path := tmp_path_factory.mktemp("feedback") / "two.cls")
    return path


@pytest.fixture
def taught(snapshot):
    return Learner.load(snapshot)


only_analytic = pytest.mark.parametrize("snapshot", ["analytic"], indirect=True)


def watch(learner, *images, count=4):
    """Each picture for a second or so, as a new video. Returns the last frame's objects."""
    frames = [image for image in images for _ in range(count)]
    return learner.track(frames, 0.3 * np.arange(len(frames)))[-1]


def on(objects, box):
    return [each for each in objects if overlap(each.box, box) > 0.5]


def everything(learner):
    return learner.find([IMAGE], min_score=0)


def keep_views(learner, label, count=3):
    frames = map(halved, islice(held_up(label, gap=0.45), 10, 10 + count))
    pictures = [Picture.of_outline(e, Outline.of_box(b[label], e.shape), True) for e, b in frames]
    learner._core.apply(KeepViews(next(iter(learner._core.memory.by_class[label])), pictures))
    return [take for take in learner.history if take.tracked]


def test_a_false_track_is_corrected_with_no_fit_and_undo_brings_it_back(taught, monkeypatch):
    before, (false,) = everything(taught), on(watch(taught, IMAGE), BOXES["lookalike"])
    monkeypatch.delattr(detectors, "fitting")
    taught.track([EMPTY], [60])
    take = taught.correct(false.id)
    assert rightly_found(watch(taught, IMAGE), BOXES) == [GREEN, RED]
    assert taught.history[-1].frames > 1 and taught.warnings(take) == []
    health = {each.label: each for each in taught.health()}
    assert (health[RED].corrections, health[GREEN].corrections) == (1, 0)
    assert "1 correction since it was last taught" in health[RED].summary
    taught.undo(take)
    assert everything(taught) == before


def test_a_track_gets_a_new_name_and_its_twin_keeps_the_old_one(taught):
    (false,) = on(watch(taught, IMAGE), BOXES["lookalike"])
    taught.correct(false.id, "orange")
    boxes = {**BOXES, "orange": BOXES["lookalike"]}
    assert rightly_found(watch(taught, IMAGE), boxes) == [GREEN, "orange", RED]


def test_a_correction_overrules_an_earlier_lesson_of_the_same_view(taught):
    image, boxes = scene(RED, BLUE)
    taught.learn([image], ["wrong"], [boxes[BLUE]])
    (mistake,) = on(watch(taught, image), boxes[BLUE])
    taught.correct(mistake.id, BLUE)
    assert rightly_found(watch(taught, image), boxes) == [BLUE, RED]
    taught.correct(on(watch(taught, image), boxes[BLUE])[0].id)
    assert rightly_found(watch(taught, image), boxes) == [RED]
    assert len(taught.health()) == 5
    taught.undo(taught.takes[-1])
    assert rightly_found(watch(taught, image), boxes) == [BLUE, RED]


@only_analytic
def test_a_correction_outlasts_a_rename_and_a_restart_and_reaches_a_peer(taught, tmp_path):
    peer = Learner.restore(taught.snapshot(), taught.settings)
    taught.correct(on(watch(taught, IMAGE), BOXES["lookalike"])[0].id, " ")
    peer.absorb(taught.share(peer.inventory()), "the robot")
    assert rightly_found(peer.find([IMAGE])[0], BOXES) == [GREEN, RED]
    taught.rename(RED, "ring")
    taught.save(tmp_path / "corrected.cls")
    again = Learner.load(tmp_path / "corrected.cls")
    assert {each.label: each.corrections for each in again.health()}["ring"] == 1
    again.learn(lesson(RED)[0][:2], ["ring"] * 2, lesson(RED)[2][:2])
    assert {each.label: each.corrections for each in again.health()}["ring"] == 0


@only_analytic
def test_what_cannot_be_corrected_changes_nothing(taught):
    (seen, *_), takes = watch(taught, IMAGE), taught.takes
    for given in (0, -1, 99, "1", 1.5):
        with pytest.raises(InputError, match="id"):
            taught.correct(given)
    with pytest.raises(InputError, match="label"):
        taught.correct(seen.id, 7)
    taught.track([EMPTY] * 2, [200, 201])
    with pytest.raises(InputError, match="last 120 seconds"):
        taught.correct(seen.id)
    with pytest.raises(InputError, match="what `ask` gives"):
        taught.answer(None, RED)
    assert taught.takes == takes


@only_analytic
def test_a_single_box_costs_a_fit_only_if_it_is_missed_and_order_does_not_matter(
    taught, monkeypatch
):
    other, before = Learner.restore(taught.snapshot(), taught.settings), everything(taught)
    proposed, missed = ([IMAGE], [RED], [BOXES["lookalike"]]), [part[:1] for part in lesson(BLUE)]
    missed[1], blue_image, blue_boxes = [GREEN], *scene(RED, GREEN, BLUE)
    with monkeypatch.context() as no_fit:
        no_fit.delattr(detectors, "fitting")
        takes = [taught.learn(*proposed)]
        assert everything(taught) != before
    assert not on(taught.find([blue_image])[0], blue_boxes[BLUE])
    takes.append(taught.learn(*missed))
    assert [each.label for each in on(taught.find(missed[0])[0], missed[2][0])] == [GREEN]
    other.learn(*missed)
    other.learn(*proposed)
    assert everything(other) == everything(taught)
    for take in takes:
        taught.undo(take)
    assert everything(taught) == before


def test_a_new_thing_that_is_held_up_is_asked_about_once_and_the_answer_teaches_it(taught):
    source, boxes = halved(next(held_up(BLUE)))
    shown = EMPTY.copy()
    is_blue = crop(source, boxes[BLUE])[..., 2] > 1.5 * crop(source, boxes[BLUE])[..., 0]
    crop(shown, boxes[BLUE])[is_blue] = crop(source, boxes[BLUE])[is_blue]
    watch(taught, EMPTY, shown, count=5)
    question = taught.ask()
    assert question.reason == "new" and overlap(question.box, boxes[BLUE]) > 0.7
    assert question.picture.shape[1] < 2 * boxes[BLUE][2]
    watch(taught, EMPTY, shown, count=5)
    assert taught.ask() is None
    taught.answer(question, BLUE)
    assert rightly_found(taught.find([shown])[0], boxes) == [BLUE]


@only_analytic
def test_it_is_silent_about_what_it_knows_and_about_a_gap(taught):
    known, ring = halved(next(held_up(RED)))[0], EMPTY.copy()
    ring[80:160, 120:200] = known[80:160, 120:200]
    gone = EMPTY.copy()
    gone[80:160, 120:200] = (20, 20, 220)
    for before, after in ((EMPTY, ring), (gone, EMPTY)):
        watch(taught, before, after, count=5)
        assert taught.ask() is None


@only_analytic
def test_two_close_names_are_asked_about_and_counted_as_a_doubt(taught):
    images, _, boxes = lesson(GREEN)
    taught.learn(images, ["tile"] * len(images), boxes)
    image, places = scene(RED, GREEN)
    watch(taught, image)
    question = taught.ask()
    assert question.reason == "two_names" and overlap(question.box, places[GREEN]) > 0.5
    assert {name for name, _ in question.guesses[:2]} == {GREEN, "tile"}
    assert sum(each.doubts for each in taught.health()) == 1
    watch(taught, image)
    assert taught.ask() is None


@only_analytic
def test_health_tells_which_class_a_search_misnames_and_gives_no_share(taught):
    images, _, boxes = lesson(GREEN)
    taught.learn(images[:2], [RED] * 2, boxes[:2])
    taught.learn(*lesson(BLUE))
    health = {each.label: each for each in taught.health()}
    assert health[BLUE].missed == 0 < health[RED].missed and GREEN in health[RED].confused_with
    assert f"taken for {GREEN}" in health[RED].summary
    assert {each.recognised for each in health.values()} == {None}


@only_analytic
def test_health_needs_no_search_even_after_a_restart(taught, monkeypatch):
    taught.find([])
    restarted = Learner.restore(taught.snapshot(), taught.settings)
    monkeypatch.delattr(Search, "propose")
    assert {each.missed for each in restarted.health()} == {0}


def test_its_own_takes_are_marked_and_undone_without_touching_a_persons(taught, tmp_path):
    before, classes, takes = everything(taught), taught.classes, taught.takes
    keep_views(taught, RED)
    own = keep_views(taught, GREEN)
    assert {(each.label, each.frames) for each in own} == {(RED, 3), (GREEN, 3)}
    assert (taught.classes, taught.takes) == (classes, [*takes, *(each.id for each in own)])
    assert everything(taught) != before
    taught.save(tmp_path / "own.cls")
    again = Learner.load(tmp_path / "own.cls")
    assert again.history == taught.history and everything(again) == everything(taught)
    again.undo(own[0].id)
    assert [each for each in again.history if each.tracked] == own[1:]
    taught.undo("tracked")
    assert everything(taught) == before and taught.takes == takes
    assert len(taught._core.store.ids("pictures")) == 8
    with pytest.raises(InputError, match="no such takes"):
        taught.undo("tracked")


@only_analytic
def test_its_own_takes_go_with_their_lesson_and_stay_on_the_robot(taught):
    (own,), peer = keep_views(taught, RED), Learner(**QUICK)
    peer.absorb(taught.share(peer.inventory(), pictures=True), "the robot")
    assert peer.digest() == taught.digest() and not any(each.tracked for each in peer.history)
    taught.move(taught.takes[1], "ring")
    assert taught.history[-1].label == "ring"
    unchanged = taught.settings.changed({"find": False})
    assert upgrade(taught.snapshot(), unchanged, print).core.memory.tracked_takes()[0].id == own.id
    taught.undo(taught.takes[1])
    assert not any(own.id in name for _, name in dict(taught._core.store.sizes()))


@only_analytic
def test_its_own_takes_are_bounded_and_only_old_ones_give_way(taught, monkeypatch):
    for _ in range(5):
        own = keep_views(taught, RED, 6)
    assert sum(each.frames for each in own) == MOST_TRACKED_PICTURES
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 7200)
    later = keep_views(taught, RED, 6)
    assert later[-1] not in own and sum(each.frames for each in later) <= MOST_TRACKED_PICTURES


@only_analytic
def test_a_false_box_vouches_for_nothing_and_a_snapshot_does_not_turn_it_on(snapshot, tmp_path):
    learner, lookalike = Learner.load(snapshot, learn_from_tracks=True), EMPTY.copy()
    crop(lookalike, BOXES["lookalike"])[:] = crop(IMAGE, BOXES["lookalike"])
    greyer = [(lookalike * (1 - e) + lookalike.mean(2, keepdims=True) * e) for e in (0.5, 0.9, 0)]
    assert watch(learner, lookalike, *(each.astype(np.uint8) for each in greyer), count=3)
    assert not any(take.tracked for take in learner.history)
    learner.save(tmp_path / "on.cls")
    assert not Learner.load(tmp_path / "on.cls").settings.learn_from_tracks


@pytest.mark.skipif(not (SHARED_DATA / "clips").is_dir(), reason="../shared/data has no clips")
def test_it_learns_the_views_of_a_real_can_that_it_missed():
    images = list(map(read_image, sorted((SHARED_DATA / "clips/can").glob("*.jpg"))))
    truths = json.loads((SHARED_DATA / "clips/can/boxes.json").read_text())
    learner = Learner(find=True, learn_from_tracks=True)
    learner.learn(images[:1], ["can"], truths[:1])

    def missed():
        return sum(
            not on(e, t) for e, t in zip(learner.find(images[73::4]), truths[73::4], strict=True)
        )

    before = missed()
    learner.track(images[:73:2], np.arange(37) / 7.5)
    (own,) = (take for take in learner.history if take.tracked)
    for picture, box in zip(own.pictures, own.boxes, strict=True):
        frame = np.argmin([cv2.norm(each, picture, cv2.NORM_L1) for each in images])
        assert overlap(box, truths[frame]) > 0.5
    assert missed() <= 2 / 3 * before
