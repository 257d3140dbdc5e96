"""The real learner and the map, behind a camera that slides along the drawn room."""

import math

import numpy as np
import pytest

from cl_learner import Learner, ObjectMap
from harness.rooms import GREEN, QUICK, RED, in_world, lesson, view_of
from harness.solids import MATRIX

LEFT, RIGHT, FAR = (-0.15, 0.1, 1.0), (0.25, 0.1, 1.0), (2.2, -0.1, 1.1)
HERE, AWAY = np.linspace(-0.1, 0.1, 7), np.linspace(2.1, 2.3, 7)


@pytest.fixture(scope="module")
def learner():
    taught = Learner(**QUICK)
    for label in (RED, GREEN):
        taught.learn(*lesson(label))
    return taught


@pytest.fixture
def world():
    return ObjectMap()


@pytest.fixture
def drive(learner, world):
    """Each call is a later visit, at which the tracker starts afresh."""
    visits = iter(range(0, 1000, 10))

    def past(slides, *placed, screen=None):
        images, depths, poses = zip(*(view_of(e, placed, screen) for e in slides), strict=True)
        times = 0.25 * np.arange(len(slides))
        tracked = learner.track(images, times, depths, MATRIX)
        world.restart_tracks()
        for *frame, image in zip(tracked, poses, next(visits) + times, depths, images, strict=True):
            world.update(*frame, MATRIX, image)

    return past


def assert_at(objects, *places):
    assert len(objects) == len(places)
    for each, place in zip(objects, places, strict=True):
        assert math.dist(each.position, in_world(place)) < 0.04


def test_an_object_out_of_view_stays_and_is_known_again(drive, world):
    drive(HERE, (RED, LEFT), (GREEN, RIGHT))
    (before,) = world.where(RED)
    drive(AWAY, (RED, LEFT), (GREEN, RIGHT))
    assert world.where(RED) == [before] and before.picture
    x, y, heading = before.seen_from
    assert x == 0 and abs(y) <= 0.1
    assert heading == pytest.approx(math.atan2(in_world(LEFT)[1] - y, 1), abs=0.05)
    drive(HERE[::-1], (RED, LEFT), (GREEN, RIGHT))
    assert_at(after := world.where(RED), LEFT)
    assert after[0].id == before.id and after[0].last_seen == 21.5 and len(world.where()) == 2


@pytest.mark.parametrize("visits", [(HERE, AWAY), (AWAY, HERE)], ids=["missed first", "met first"])
def test_a_moved_object_moves_with_its_id(drive, world, visits):
    drive(HERE, (RED, LEFT))
    (before,) = world.where()
    for slides in visits:
        drive(slides, (RED, FAR))
        assert_at(world.where()[:1], *[FAR] * bool(world.where()))
    assert_at(after := world.where(), FAR)
    assert after[0].id == before.id and not world.where(gone=True)


def test_a_removed_object_is_gone_once_its_place_was_seen(drive, world):
    drive(HERE, (RED, LEFT), (GREEN, RIGHT))
    drive(AWAY, (GREEN, RIGHT))
    assert_at(world.where(RED), LEFT)
    drive(HERE, (GREEN, RIGHT))
    assert_at(world.where(), RIGHT)
    assert_at(world.where(RED, gone=True), LEFT)


@pytest.mark.parametrize("screen", [600, 0], ids=["behind a screen", "no depth there"])
def test_a_hidden_object_is_not_gone(drive, world, screen):
    drive(HERE, (RED, LEFT))
    (before,) = world.where()
    drive([*HERE, *HERE[::-1]], (RED, LEFT), screen=screen)
    assert world.where() == [before]


def test_two_of_a_kind_are_two_entries(drive, world):
    drive(HERE, (RED, LEFT))
    drive(HERE, (RED, LEFT), (RED, RIGHT))
    drive(AWAY, (RED, LEFT), (RED, RIGHT), (RED, FAR))
    assert_at(sorted(world.where(RED), key=lambda each: each.id), LEFT, RIGHT, FAR)


def test_what_shows_for_a_moment_never_enters(drive, world):
    drive(HERE[:3], (RED, LEFT))
    drive(HERE)
    drive(HERE[:3], (RED, LEFT))
    assert not world.where() and not world.where(gone=True)
