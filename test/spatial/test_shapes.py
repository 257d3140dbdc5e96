"""Oriented boxes and points, on drawn solids of known size."""

import cv2
import numpy as np
import pytest

from cl_learner.errors import PositionError
from cl_learner.spatial.depth import Depth
from cl_learner.spatial.position import locate
from cl_learner.spatial.shape import shape_in_box, shape_in_outline
from cl_learner.streams.room import CAMERA
from cl_learner.vision.outline import Outline
from harness.solids import Solid, box_errors, drawn, looking_at, random_view

BLOCK = Solid("block", (0.16, 0.06, 0.1), yaw=35)
ABOVE = looking_at(BLOCK.centre, 0.7, 40)


def outline_of(mask):
    return Outline.of_mask(mask, (0, 0, 640, 480), mask.shape)


def assert_fits(solid, pose, box):
    metres, degrees = box_errors(solid, pose, box.centre, box.axes, box.size)
    assert metres < 0.01 and degrees < 10
    assert np.linalg.det(box.axes) == pytest.approx(1) and box.size[0] >= box.size[1]
    assert box.axes[:, 2] @ pose[2, :3] > 0.98 or solid.kind == "ball"


@pytest.mark.parametrize("kind", ["block", "can", "lying can", "ball"])
def test_a_box_holds_the_whole_solid_within_a_centimetre_and_ten_degrees(kind):
    random = np.random.default_rng(5)
    for _ in range(4):
        solid, pose = random_view(kind, random)
        _, millimetres, (mask,) = drawn([solid], pose, noise=0.002)
        box, depth = cv2.boundingRect(mask.astype(np.uint8)), Depth(millimetres, 0.001)
        placement = locate(box, depth, CAMERA, (640, 480))
        for up in (pose[2, :3], None):
            assert_fits(solid, pose, shape_in_outline(outline_of(mask), depth, CAMERA, up)[1])
            assert_fits(solid, pose, shape_in_box(box, placement, depth, CAMERA, (640, 480), up))


def test_an_outline_that_is_too_wide_takes_in_no_table():
    _, millimetres, (mask,) = drawn([BLOCK], ABOVE)
    wide = outline_of(cv2.dilate(mask.astype(np.uint8), np.ones((7, 7))) > 0)
    points, box = shape_in_outline(wide, Depth(millimetres, 0.001), CAMERA, ABOVE[2, :3])
    assert_fits(BLOCK, ABOVE, box)
    own = (points @ ABOVE[:3, :3].T + ABOVE[:3, 3] - BLOCK.centre) @ BLOCK.axes
    assert len(points) > 0.9 * mask.sum() and (np.abs(own) < np.divide(BLOCK.size, 2) + 0.003).all()


def test_specks_behind_it_do_not_stretch_the_box():
    crumbs = Solid("block", (0.3, 0.02, 0.02), (0, 0.14))
    _, millimetres, (mask, behind) = drawn([BLOCK, crumbs], ABOVE)
    wide = cv2.dilate(mask.astype(np.uint8), np.ones((13, 13))) > 0
    assert (wide & behind).sum() > 0.01 * mask.sum()
    found = shape_in_outline(outline_of(wide), Depth(millimetres, 0.001), CAMERA, ABOVE[2, :3])
    assert_fits(BLOCK, ABOVE, found[1])


def test_from_straight_above_the_table_tells_the_height():
    pose = looking_at(BLOCK.centre, 0.7, 90)
    _, millimetres, (mask,) = drawn([BLOCK], pose)
    found = shape_in_outline(outline_of(mask), Depth(millimetres, 0.001), CAMERA, pose[2, :3])
    assert_fits(BLOCK, pose, found[1])


def test_an_object_without_depth_has_no_box():
    _, millimetres, (mask,) = drawn([BLOCK], ABOVE)
    millimetres[mask] = 0
    with pytest.raises(PositionError, match="too little depth"):
        shape_in_outline(outline_of(mask), Depth(millimetres, 0.001), CAMERA, None)
