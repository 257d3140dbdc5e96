"""A box that stays on an object while it is taught."""

from itertools import islice

import numpy as np
import pytest

from cl_learner.spatial.depth import Depth
from cl_learner.spatial.middle import box_by_depth, box_near_middle
from cl_learner.streams.room import THINGS, held_up
from cl_learner.tracking.shown_object import ShownObject
from cl_learner.vision.boxes import overlap


@pytest.mark.parametrize("label", THINGS)
def test_the_box_follows_an_object_that_is_moved_and_turned(label):
    first, *rest = islice(held_up(label), 45)
    shown = ShownObject(first.image, first.things[0].box)
    overlaps = [overlap(shown.follow(each.image), each.things[0].box) for each in rest]
    assert min(overlaps) > 0.5 and np.mean(overlaps) > 0.75


def test_depth_keeps_the_box_tight_but_cannot_move_it_to_another_thing():
    first, *rest = islice(held_up(THINGS[0]), 30)
    shown = ShownObject(first.image, first.things[0].box)
    for each in rest:
        box = shown.follow(each.image, box_by_depth(each.image, Depth(each.depth, 0.001)))
        assert overlap(box, each.things[0].box) > 0.8
    assert overlap(shown.follow(rest[-1].image, (0, 0, 100, 100)), box) > 0.7


def test_an_object_out_of_sight_has_no_box_until_it_returns():
    frame = next(held_up(THINGS[0]))
    shown = ShownObject(frame.image, frame.things[0].box)
    assert shown.follow(np.full_like(frame.image, 120)) is None
    assert shown.follow(frame.image[:100]) is None
    assert overlap(shown.follow(frame.image), frame.things[0].box) > 0.7


@pytest.mark.parametrize("label", THINGS)
def test_the_object_near_the_middle_gets_its_box(label):
    frames = list(islice(held_up(label, gap=0.9), 3))
    assert np.median([overlap(box_near_middle(f.image), f.things[0].box) for f in frames]) > 0.6
    for frame in frames:
        # Depth needs no colour at all.
        grey = np.full_like(frame.image, 99)
        assert overlap(box_near_middle(grey, Depth(frame.depth, 0.001)), frame.things[0].box) > 0.75
