"""From a found box to a position, through lenses, crops, turns and sparse depth."""

import math
from itertools import count, islice

import cv2
import numpy as np
import pytest

from cl_learner.memory.history import history_of
from cl_learner.streams.room import held_up, room_frames
from cl_learner.vision.boxes import overlap
from cl_learner.vision.rotation import Rotation
from harness.depth import PLAIN, WEBCAM, depth_message, header
from harness.rig import Rig, message, wait_for
from harness.rooms import GREEN, QUICK

pytestmark = pytest.mark.slow

ROOM = next(room_frames([GREEN]))
_seconds = count(1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Taught by a camera on its side."""
    frames, back = list(islice(held_up(GREEN, gap=0.7), 4)), Rotation(90).back
    with Rig(folder := tmp_path_factory.mktemp("taught"), QUICK, rotation=90) as rig:
        for stamp, frame in enumerate(frames, 1):
            rig.add_label((stamp, "camera"), GREEN, back.box(frame.things[0].box, (480, 640)))
            rig.add_frame(message(back.image(frame.image), stamp))
        rig.end_session().result(60)
        # A node that still has fitting to do searches only once a second.
        wait_for(lambda: rig.core.finding._due == [])
        rig.save("").result(60)
        kept = history_of(rig.core.memory)[0].kept
    assert {each.frame_size for each in kept} == {(640, 480)}
    assert {each.box for each in kept} == {each.things[0].box for each in frames}
    return folder


def show(rig, image, millimetres=None):
    sent = message(np.ascontiguousarray(image))
    sent.header = header(next(_seconds))
    if millimetres is not None:
        rig.context.depths.add(depth_message(millimetres / 1000, sent.header, "32FC1"))
    rig.add_frame(sent)
    wait_for(lambda: rig.tracked and rig.tracked[-1].frame.message is sent)
    return rig.tracked[-1].objects


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("rectified", [False, True])
def test_a_position_through_a_lens_cropped_and_turned(folder, rectified, degrees):
    """The sensor is turned about its axis, and then sees through the lens."""
    x, y, z = ROOM.things[0].position
    turn = cv2.getRotationMatrix2D((319.5, 239.5), degrees, 1)
    truth = (*turn[:, :2] @ (x, y), z)
    turned = (cv2.warpAffine(e, turn, (640, 480), None, 0, 1) for e in (ROOM.image, ROOM.depth))
    image, depth = (WEBCAM.film(each, rectified) for each in turned)
    assert turn[:, :2] @ (0, -1) == pytest.approx(Rotation(degrees).up)
    with Rig(folder, {}, rotation=degrees, rectified=rectified, search_rate=0) as rig:
        for left, top, width, height in [(0, 0, 640, 480), (60, 20, 520, 450)]:
            rig.context.depths.add_camera_info(WEBCAM.info(roi=(left, top, width, height)))
            window = np.s_[top : top + height, left : left + width]
            (seen,) = show(rig, image[window], depth[window])
            assert math.dist(seen.placement.position, truth) < 0.01
            on_object = np.uint8(depth[window] == ROOM.depth.min())
            assert overlap(seen.box, cv2.boundingRect(on_object)) > 0.5


def test_only_a_still_object_keeps_its_position_between_depth_images(folder, monkeypatch):
    monkeypatch.setattr("cl_learner.live.depth_buffer._PATIENCE", 0)
    with Rig(folder, {}, search_rate=0) as rig:
        rig.context.depths.add_camera_info(PLAIN.info())
        for number in range(6):
            (seen,) = show(rig, ROOM.image, None if number % 3 else ROOM.depth)
            assert math.dist(seen.placement.position, ROOM.things[0].position) < 0.01
        assert not rig.diagnostics.counts()["frames_without_depth"]
        nearer = cv2.getRotationMatrix2D((182, 355), 0, 1.06)
        for motion in (np.float32([[1, 0, 8], [0, 1, 0]]), nearer):
            assert show(rig, ROOM.image, ROOM.depth)[0].placement
            (seen,) = show(rig, cv2.warpAffine(ROOM.image, motion, (640, 480)))
            assert not seen.placement and "depth_tolerance" in seen.no_position_reason
        assert "depth_tolerance" in rig.diagnostics.warning()


def test_the_status_names_a_wrong_set_up_with_nothing_in_view(folder):
    empty = next(room_frames([]))
    with Rig(folder, {}) as rig:
        rig.context.depths.add_camera_info(PLAIN.info())
        assert show(rig, empty.image, empty.depth * 1000.0) == []
        assert "depth_unit" in rig.diagnostics.warning()


def test_the_status_names_an_object_that_stays_without_a_position(folder):
    with Rig(folder, {}) as rig:
        rig.context.depths.add_camera_info(PLAIN.info())
        glass = np.where(ROOM.depth == ROOM.depth.min(), 0, ROOM.depth)
        assert not show(rig, ROOM.image, glass)[0].placement and not rig.diagnostics.warning()
        wait_for(lambda: show(rig, ROOM.image, glass) and rig.diagnostics.warning())
        assert f"{GREEN} has no position: the box has too little depth" in rig.diagnostics.warning()
