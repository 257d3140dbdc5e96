"""Boxes that stay on an object: while it is taught, and between two searches."""

from itertools import islice

import numpy as np
import pytest

from cl_learner.detections import Detection
from cl_learner.spatial.depth import Depth
from cl_learner.spatial.middle import box_by_depth, box_near_middle
from cl_learner.streams.room import THINGS, held_up, room_frames
from cl_learner.tracking.shown_object import ShownObject
from cl_learner.tracking.tracker import Tracker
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


def test_objects_keep_their_ids_and_boxes_between_searches():
    tracker, labels, ids = Tracker(), [THINGS[0], THINGS[1], THINGS[0]], set()
    for number, frame in enumerate(islice(room_frames(labels), 30)):
        tracker.advance(frame.image, labels)
        if number % 6 == 0:
            found = [Detection(each.box, each.label, 0.9) for each in frame.things]
            tracker.correct(found[:: (-1) ** (number // 6)], 0.5, number / 15)
        visible = tracker.visible()
        ids.add(
            tuple(
                next(key for key, seen in visible.items() if overlap(seen.box, thing.box) > 0.6)
                for thing in frame.things
            )
        )
    assert ids == {(1, 2, 3)}


def test_an_id_outlasts_a_weak_search_but_not_a_long_absence_or_forgetting():
    tracker, image, box = Tracker(), next(room_frames()).image, (100, 100, 60, 60)

    def ids_after(score, now, labels=("mug",)):
        tracker.advance(image, labels)
        tracker.correct([Detection(box, "mug", score)] if score else [], 0.5, now)
        return list(tracker.visible())

    assert ids_after(0.4, 0) == []
    assert ids_after(0.9, 1) == ids_after(0.4, 1.1) == [1]
    assert ids_after(0, 1.2) == []
    assert ids_after(0.9, 1.3) == [1]
    assert ids_after(0, 9) == []
    assert ids_after(0.9, 10) == [2]
    tracker.advance(image, ())
    assert tracker.visible() == {}
