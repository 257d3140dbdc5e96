"""A position is right, or it is said that there is none."""

from types import SimpleNamespace

import numpy as np
import pytest

from cl_learner.finding.position import NoPosition, Pinhole, Placement, locate
from cl_learner.live.depth_buffer import DepthBuffer
from cl_learner.vision.depth import Depth
from harness.depth import camera_info, depth_message, header, ycb_errors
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
    assert isinstance(locate(BOX, Depth(metres, 1.0), CAMERA, SIZE, earlier), NoPosition)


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
    assert isinstance(place(metres), NoPosition)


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
        if isinstance(found := place(metres), Placement):
            placed += 1
            assert found.position == pytest.approx(TRUE_POSITION, abs=0.085)
    assert placed > 240


def test_true_boxes_on_ycb():
    if not (folder := SHARED_DATA / "ycb_depth").is_dir():
        pytest.skip("ycb_depth is not in ../shared/data")
    errors = ycb_errors(folder)
    assert np.median(errors) < 0.015 and np.percentile(errors, 90) < 0.035


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
@pytest.mark.parametrize("big_endian", [False, True])
def test_both_encodings_give_metres(encoding, big_endian):
    buffer = DepthBuffer()
    buffer.add(depth_message(wall_and_object(), header(5), encoding, big_endian))
    depth = buffer.depth_for(header(5), 0, SIZE, tolerance=0.04)
    assert locate(BOX, depth, CAMERA, SIZE).position == pytest.approx(TRUE_POSITION, abs=0.005)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"header": header(4)}, "within 0.04 s"),
        ({"header": header(5, "depth_optical")}, "in the frame depth_optical"),
        ({"height": 180}, "320 x 180"),
        ({"encoding": "rgb8"}, "16UC1 or 32FC1"),
        ({"data": b"short"}, "bytes"),
    ],
)
def test_depth_that_does_not_fit_says_why(changes, cause):
    buffer = DepthBuffer()
    assert "no depth" in buffer.depth_for(header(5), 0, SIZE, 0.04).reason
    buffer.add(SimpleNamespace(**vars(depth_message(wall_and_object(), header(5))) | changes))
    assert cause in buffer.depth_for(header(5), 0, SIZE, 0.04).reason


def test_calibration_is_scaled_or_refused():
    buffer = DepthBuffer()
    assert "no CameraInfo" in buffer.camera_for(header(5), SIZE).reason
    buffer.camera_info = camera_info(Pinhole(600, 600, 319.5, 239.5), (640, 480))
    assert buffer.camera_for(header(5), SIZE) == CAMERA
    assert "640 x 480" in buffer.camera_for(header(5), (320, 180)).reason
    buffer.camera_info = camera_info(Pinhole(0, 0, 0, 0), SIZE)
    assert "not calibrated" in buffer.camera_for(header(5), SIZE).reason
