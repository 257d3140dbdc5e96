"""A position is right, or it is said that there is none."""

from contextlib import suppress

import numpy as np
import pytest

from cl_learner.errors import PositionError
from cl_learner.segmentation.segmenter import Segmenter
from cl_learner.spatial.camera import Pinhole
from cl_learner.spatial.depth import Depth
from cl_learner.spatial.position import locate
from harness.depth import PENS, pen_errors, real_backgrounds, wall_at, ycb_errors
from harness.tiny import SHARED_DATA

SIZE, CAMERA, BOX = (320, 240), Pinhole(300, 300, 159.5, 119.5), (190, 60, 60, 60)
TRUE_POSITION = (0.2, -0.1, 1.0)


def wall_and_object():
    metres = np.full(SIZE[::-1], 2.0, np.float32)
    metres[60:120, 190:250] = 1.0
    return metres


def place(metres):
    return locate(BOX, Depth(metres, 1.0), CAMERA, SIZE)


def test_position_and_size_at_any_scale_of_depth():
    for metres in (wall_and_object(), wall_and_object()[::2, ::2]):
        assert place(metres).position == pytest.approx(TRUE_POSITION, abs=0.005)
        assert place(metres).size == pytest.approx((0.2, 0.2, 0), abs=0.005)


def test_an_earlier_placement_is_used_only_while_it_fits():
    earlier, metres = place(wall_and_object()), wall_and_object()
    metres[60:120, 190:250] = 1.01
    assert locate(BOX, Depth(metres, 1.0), CAMERA, SIZE, earlier) == place(metres)
    metres[60:120, 190:250] = 0
    with pytest.raises(PositionError):
        locate(BOX, Depth(metres, 1.0), CAMERA, SIZE, earlier)


def test_a_loose_box_does_not_make_the_object_larger():
    found = locate((184, 54, 72, 72), Depth(wall_and_object(), 1.0), CAMERA, SIZE)
    assert found.size == pytest.approx((0.2, 0.2, 0), abs=0.01)


def test_a_ring_is_not_placed_at_the_wall_behind_it():
    metres = wall_and_object()
    metres[70:110, 200:240] = 2.0
    assert place(metres).position == pytest.approx(TRUE_POSITION, abs=0.02)


def test_a_flat_thing_lies_on_its_wall():
    assert place(np.full(SIZE[::-1], 1.0)).position == pytest.approx(TRUE_POSITION, abs=0.005)


@pytest.mark.parametrize("nothing", [0, np.nan, np.inf, -1])
def test_an_object_without_readings_has_no_position(nothing):
    metres = wall_and_object()
    metres[60:120, 190:250] = nothing
    with pytest.raises(PositionError, match="too little depth"):
        place(metres)


def test_holes_and_occluders_never_give_a_wrong_position():
    random, placed = np.random.default_rng(0), 0
    for _ in range(300):
        metres = wall_and_object()
        width, height = random.integers(5, 45), random.integers(5, 200)
        if random.random() < 0.5:
            width, height = height, width
        x, y = random.integers((190, 60), (250, 120)) - (width // 2, height // 2)
        metres[max(y, 0) : y + height, x : x + width] = random.choice([0, random.uniform(0.3, 0.8)])
        metres[random.random(metres.shape) < random.uniform(0, 0.4)] = 0
        with suppress(PositionError):
            assert place(metres).position == pytest.approx(TRUE_POSITION, abs=0.085)
            placed += 1
    assert placed > 240


def test_true_boxes_on_ycb():
    if not (folder := SHARED_DATA / "ycb_depth").is_dir():
        pytest.skip("ycb_depth is not in ../shared/data")
    errors = ycb_errors(folder)
    assert np.median(errors) < 0.015 and np.percentile(errors, 90) < 0.035


@pytest.mark.parametrize("how", PENS)
def test_a_pen_is_never_placed_at_the_wall_behind_it(how):
    errors = pen_errors(wall_at(2000), how, count=60)
    assert not (errors > 0.05).any()
    assert how != "alone" or (errors < 0.005).all()


def test_an_outline_places_a_pen_in_a_hand_where_its_box_does_not():
    boxed, outlined = (
        pen_errors(wall_at(2000), "in a hand", count=10, segmenter=each)
        for each in (None, Segmenter(threads=1))
    )
    assert (outlined < 0.02).sum() >= 8 and np.isnan(boxed).sum() >= 5


def test_a_pen_in_front_of_a_real_kitchen():
    if not (folder := SHARED_DATA / "walk").is_dir():
        pytest.skip("walk is not in ../shared/data")
    kitchen = real_backgrounds(folder)
    assert (pen_errors(kitchen, "alone", count=60) < 0.005).mean() > 0.95
    assert (pen_errors(kitchen, "in a hand", count=60) > 0.05).mean() < 0.05


def test_a_pen_in_front_of_a_larger_object_does_not_take_its_position():
    metres = np.full(SIZE[::-1], 1.5)
    metres[63:117, 218:222] = 1.0
    with pytest.raises(PositionError, match="something thin lies in front"):
        place(metres)
    metres = wall_and_object()
    metres[63:117, 218:222] = 0.8
    assert place(metres).position == pytest.approx(TRUE_POSITION, abs=0.02)


def test_a_pen_that_lies_on_a_table_is_placed_there():
    errors = pen_errors(wall_at(410), "alone", 30, (0.4, 0.4))
    assert (errors < 0.011).all()
