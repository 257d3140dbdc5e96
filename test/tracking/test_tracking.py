"""Ids, names and positions over time. But for the last tests, a script stands in for the finder."""

import math
from itertools import islice

import cv2
import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.detections import Detection
from cl_learner.errors import InputError, SettingsError
from cl_learner.streams.room import THINGS, room_frames
from cl_learner.tracking.recorded import track_frames
from cl_learner.vision.boxes import overlap
from harness.rooms import GREEN, QUICK, RED, halved, lesson, scene

MATRIX = [[262.5, 0, 159.5], [0, 262.5, 119.5], [0, 0, 1]]
BOX = (140, 90, 40, 60)


def texture(seed, width, height, cell=10):
    noise = np.random.default_rng(seed).integers(0, 256, (height // cell, width // cell, 1), "u1")
    return cv2.resize(noise.repeat(3, 2), (width, height))


WALL, CAN, BOARD = texture(0, 900, 240), texture(1, 40, 60), texture(2, 90, 160)
PLAIN_WALL = np.full_like(WALL, 170)


class Script:
    """A finder that finds what it was last told to."""

    def __init__(self, labels=("mug", "cup")):
        self.labels, self.found, self.searches = labels, [], 0

    def search(self, image, min_score):
        self.searches += 1
        return [each for each in self.found if each.score >= min_score]


class Video:
    def __init__(self, rate=10):
        self.finder, self.tracker, self.time, self.rate = Script(), None, 0.0, rate

    def show(self, image, *found):
        self.finder.found, self.time = found, self.time + 1 / self.rate
        (objects,), self.tracker = track_frames(
            self.tracker, self.finder, [image], [self.time], None, None
        )
        return objects

    def hear(self, **scores):
        """A still picture, in which BOX gets these scores. Return each id with its name."""
        found = [detection(BOX, **scores)] if scores else []
        return [(each.id, each.label) for each in self.show(WALL[:, :320], *found)]


def detection(box, **scores):
    label = max(scores, key=scores.get)
    return Detection(tuple(box), label, scores[label], scores)


def filmed(wall, pan, *things):
    """Things are a picture, x and y on the wall, the nearest last. Also gives their boxes."""
    image, boxes = wall.copy(), []
    for picture, x, y in things:
        height, width = picture.shape[:2]
        image[y : y + height, round(x) : round(x) + width] = picture
        boxes.append((round(x) - round(pan), y, width, height))
    return image[:, round(pan) : round(pan) + 320], boxes


def id_at(objects, box):
    (seen,) = (each for each in objects if overlap(each.box, box) > 0.5)
    return seen.id


def test_objects_keep_their_ids_and_boxes_between_searches():
    video, ids = Video(rate=60), set()
    video.finder.labels = THINGS
    for number, frame in enumerate(islice(room_frames([RED, GREEN, RED]), 30)):
        found = [Detection(each.box, each.label, 0.9) for each in frame.things]
        objects = video.show(frame.image, *found[:: (-1) ** (number // 6)])
        for thing in frame.things:
            assert any(overlap(each.box, thing.box) > 0.6 for each in objects)
        ids.add(tuple(id_at(objects, thing.box) for thing in frame.things))
    assert ids == {(1, 2, 3)} and video.finder.searches == 5


@pytest.mark.parametrize(("rate", "searches"), [(3, 30), (6, 30), (10, 30), (30, 10)])
def test_the_search_rate_goes_by_the_given_times(rate, searches):
    times = 1.7e9 + np.arange(30) / rate + np.random.default_rng(0).uniform(0, 0.004, 30)
    track_frames(None, finder := Script(), [CAN] * 30, times, None, None)
    assert finder.searches == searches


def test_an_id_outlasts_a_weak_search_but_not_a_long_absence():
    video = Video()
    assert video.hear(mug=0.4) == []
    assert video.hear(mug=0.9) == video.hear(mug=0.4) == [(1, "mug")]
    assert video.hear() == []
    assert video.hear(mug=0.4) == [(1, "mug")]
    assert video.hear() == []
    video.time += 1
    assert video.hear(mug=0.4) == []
    assert video.hear(mug=0.5) == [(1, "mug")]
    assert video.hear() == []
    video.time += 2
    assert video.hear(mug=0.9) == [(2, "mug")]


def test_a_track_that_stays_weak_is_kept_even_if_something_else_is_taught():
    video = Video()
    video.hear(mug=0.9)
    assert all(video.hear(mug=0.45) == [(1, "mug")] for _ in range(50))
    video.finder = Script(("mug", "pen"))
    assert video.hear(mug=0.45) == [(1, "mug")]


def test_a_weak_box_is_reported_only_if_the_next_search_has_it_too():
    video = Video()
    assert video.hear(mug=0.55) == video.hear() == video.hear(mug=0.55) == []
    assert video.hear(mug=0.55) == [(1, "mug")]


@pytest.mark.parametrize("seed", range(3))
def test_look_alikes_do_not_flicker(seed):
    video, noise = Video(), np.random.default_rng(seed).normal(0, 0.1, (60, 2))
    said = [video.hear(mug=0.75 + a, cup=0.7 + b) for a, b in noise]
    assert {each[0][0] for each in said} == {1}
    assert len({each[0][1] for each in said[15:]}) == 1
    video = Video()
    assert {video.hear(**{name: 0.8})[0] for name in ("mug", "cup") * 10} == {(1, "mug")}


def test_a_wrong_first_name_gives_way():
    video = Video()
    assert video.hear(cup=0.7, mug=0.6) == [(1, "cup")]
    assert [video.hear(mug=0.9, cup=0.5) for _ in range(3)][-1] == [(1, "mug")]


@pytest.mark.parametrize(
    ("labels", "scores", "expected"),
    [
        (("mug", "cup"), {"cup": 0.6, "mug": 0.5}, [(1, "cup")]),
        (("beaker",), {"beaker": 0.9}, [(1, "beaker")]),
        (("mug",), {"mug": 0.45}, []),
        ((), {}, []),
    ],
    ids=["corrected", "renamed", "background", "forgotten"],
)
def test_a_lesson_shows_in_the_next_frame(labels, scores, expected):
    video = Video(rate=30)
    for _ in range(20):
        assert video.hear(mug=0.9) == [(1, "mug")]
    video.finder = Script(labels)
    assert all(video.hear(**scores) == expected for _ in range(9))


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize(
    ("wall", "pan", "speed"),
    [(PLAIN_WALL, 0, 0), (WALL, 0, 0), (WALL, 60, 0), (WALL, 0, 70), (WALL, 70, 70)],
    ids=["plain", "still", "panning", "moving", "both"],
)
def test_an_id_survives_a_passer_by(wall, pan, speed, rate):
    video, ids = Video(rate), []
    for time in np.arange(0, 2.2, 1 / rate):
        things = (CAN, 140 + speed * time, 90), (BOARD, (110 + speed) * time, 40)
        image, (can, board) = filmed(wall, pan * time, *things)
        in_sight = board[0] + 90 < can[0] + 15 or board[0] > can[0] + 25
        ids += [e.id for e in video.show(image, *[detection(can, mug=0.9)] * in_sight)] or [0]
    assert set(ids) == {0, 1} and ids[-1] == 1


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize(
    ("behind", "in_front", "pan", "rate"),
    [(0, 70, 0, 10), (70, 0, 0, 30), (-50, 50, 0, 15), (0, 70, 40, 10), (0, 12, 0, 6)],
)
def test_ids_survive_a_twin_that_crosses(behind, in_front, pan, rate, merged, seed):
    """While they overlap, the finder sees the nearer one, or one box around both."""
    video, random, ids = Video(rate), np.random.default_rng(seed), set()
    half = 80 / abs(behind - in_front)
    for time in np.arange(-half, half, 1 / rate):
        things = (CAN, 240 + behind * time, 90), (CAN, 240 + in_front * time, 94)
        image, boxes = filmed(WALL, 100 + pan * time, *things)
        found, gap = boxes, abs(boxes[0][0] - boxes[1][0])
        if gap < 25:
            found = [(min(boxes)[0], 90, 40 + gap, 64)] if merged else boxes[1:]
        jittered = random.permutation(found + random.normal(0, 1, (len(found), 4)))
        objects = video.show(image, *(detection(box, mug=0.9) for box in jittered))
        if gap > 45:
            ids.add(tuple(id_at(objects, box) for box in boxes))
    assert len(ids) == 1


def test_a_newcomer_takes_no_id_from_a_hidden_object_or_a_neighbour():
    video = Video()
    image, (hidden, shown, new) = filmed(WALL, 0, *((CAN, x, 90) for x in (100, 135, 170)))
    video.show(image, detection(hidden, mug=0.9), detection(shown, mug=0.9))
    objects = video.show(image, detection(shown, mug=0.9), detection(new, mug=0.9))
    assert (id_at(objects, shown), id_at(objects, new)) == (2, 3)
    image, (other,) = filmed(WALL, 0, (255 - CAN, 100, 90))
    assert [each.id for each in video.show(image, detection(other, cup=0.9))] == [4]


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (700, 5)])
def test_frames_may_have_any_size_and_change_it(shape):
    video, box = Video(), (0, 0, 1, 1)
    for image in [cv2.resize(WALL, shape[::-1])] * 2 + [WALL]:
        assert len(video.show(image, detection(box, mug=0.9))) == 1


FRAMES = list(islice(room_frames([RED, GREEN]), 8))
IMAGES, DEPTHS = [halved(each)[0] for each in FRAMES], [each.depth for each in FRAMES]
TIMES = [number / 15 for number in range(8)]


@pytest.fixture(scope="module")
def learner():
    learner = Learner(**QUICK)
    for label in (RED, GREEN):
        learner.learn(*lesson(label))
    return learner


def test_track_gives_ids_and_positions_however_the_frames_are_handed_over(learner):
    tracked = learner.track(iter(IMAGES), TIMES, iter(DEPTHS), MATRIX)
    assert len({(each.id, each.label) for objects in tracked for each in objects}) == 2
    for objects, frame in zip(tracked, FRAMES, strict=True):
        positions = {each.label: each.position for each in objects}
        assert all(math.dist(positions[e.label], e.position) < 0.03 for e in frame.things)
    matrix, frames = np.ravel(MATRIX), zip(IMAGES, TIMES, DEPTHS, strict=True)
    assert [learner.track([i], [t], [d], matrix)[0] for i, t, d in frames] == tracked
    (metres,) = learner.track(IMAGES[:1], [0], [np.float32(DEPTHS[0] / 1000)], MATRIX)
    assert metres[0].position == pytest.approx(tracked[0][0].position, abs=1e-4)
    assert learner.track([], []) == []


def test_track_says_why_there_is_no_position(learner):
    for depths, reason in [(None, "no depth"), ([DEPTHS[0] * 1.0], "float metres")]:
        ((first, _),) = learner.track(IMAGES[:1], [0], depths, MATRIX)
        assert first.position is None and reason in first.no_position_reason


def test_ids_go_on_through_a_rename_and_an_error_until_time_goes_back(learner):
    def ids(image, time):
        return {each.label: each.id for each in learner.track([image], [time])[0]}

    assert ids(scene(RED)[0], 0) == {RED: 1}
    with pytest.raises(InputError, match="NumPy"):
        learner.track([IMAGES[0], None], [5, 6])
    learner.rename(RED, "mug")
    assert ids(scene(RED, GREEN)[0], 0.1) == {"mug": 1, GREEN: 2}
    learner.rename("mug", RED)
    assert ids(scene(GREEN)[0], 0.1) == {GREEN: 1}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((IMAGES[:2], [0]), "2 frames and 1 times"),
        ((iter(IMAGES[:1]), [0, 1]), "1 frames and 2 times"),
        ((iter(IMAGES[:2]), [0]), "more frames"),
        ((IMAGES[0], [0]), "single one in a list"),
        (([IMAGES[0][..., 0]], [0]), "H x W x 3"),
        ((IMAGES[:2], [1, 0]), "go back at frame 1"),
        ((IMAGES[:1], [math.nan]), "finite"),
        ((IMAGES[:1], ["0"]), "numbers"),
        ((IMAGES[:1], 0), "list"),
        ((IMAGES[:1], [0], DEPTHS[:1]), "camera_matrix"),
        ((IMAGES[:1], [0], DEPTHS[:2], MATRIX), "2 depths"),
        ((IMAGES[:1], [0], iter(DEPTHS), MATRIX), "more depths"),
        ((IMAGES[:1], [0], DEPTHS[0], MATRIX), "single one in a list"),
        ((IMAGES[:1], [0], [DEPTHS[0].T], MATRIX), "aligned"),
        ((IMAGES[:1], [0], [DEPTHS[0].astype("u1")], MATRIX), "uint16"),
        ((IMAGES[:1], [0], DEPTHS[:1], np.transpose(MATRIX)), "fx, 0, cx"),
        ((IMAGES[:1], [0], DEPTHS[:1], [525, 525, 320, 240]), "9 numbers"),
    ],
)
def test_bad_input_is_refused_by_name(learner, arguments, cause):
    with pytest.raises(InputError, match=cause):
        learner.track(*arguments)


def test_a_learner_that_does_not_find_cannot_track(new):
    with pytest.raises(SettingsError, match="find=True"):
        new().track(IMAGES, TIMES)
