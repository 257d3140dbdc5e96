"""A detector's boxes, and cameras that share a topic, in the pipeline without ROS."""

import numpy as np
import pytest

from cl_learner.errors import InputError
from cl_learner.live.intake import Cameras
from cl_learner.live.takes import LiveTake
from cl_learner.memory.commands import Rename
from harness.rig import Rig, message, wait_for
from harness.rooms import QUICK
from harness.tiny import THINGS, pictures

IMAGES = pictures(THINGS[0], 8)
BOX = (4, 4, 30, 30)


@pytest.fixture
def rig(tiny, tmp_path):
    with Rig(tmp_path, tiny(), use_detections=True) as rig:
        yield rig


def show(rig, stamp, frame_id="camera"):
    (frame := message(IMAGES[stamp % 8], stamp)).header.frame_id = frame_id
    rig.add_frame(frame)


def failure(rig, done):
    rig.finish_take()
    with pytest.raises(InputError, match="nothing was learned") as caught:
        done.result(60)
    return str(caught.value)


def test_a_goal_learns_no_box_of_a_frame_from_before_it(rig):
    show(rig, 1)
    done = rig.start_goal(LiveTake("mug"))
    rig.add_boxes((1, "camera"), [BOX], None)
    assert "earlier frames" in failure(rig, done)
    done = rig.start_goal(LiveTake("mug", frames=1))
    show(rig, 2)
    for stamp in (1, 2):
        rig.add_boxes((stamp, "camera"), [BOX], None)
    learned, warning = done.result(60).split("\n")
    assert learned == "Learned 1 frame of mug." and "only one view" in warning


@pytest.mark.parametrize("boxes_first", [False, True])
def test_a_detectors_own_frame_id_pairs_by_a_unique_stamp(rig, boxes_first):
    done = rig.start_goal(LiveTake("mug", frames=3))
    for stamp in (1, 2, 3):
        if not boxes_first:
            show(rig, stamp)
        rig.add_boxes((stamp, "yolo"), [BOX], None)
        if boxes_first:
            show(rig, stamp)
    assert done.result(60) == "Learned 3 frames of mug."
    assert sum("'yolo'" in warning for warning in rig.warnings) == 1


@pytest.mark.parametrize(
    ("key", "boxes", "cause"),
    [
        (None, [], "frames arrived, but no boxes from the detector"),
        ((1, "camera"), [], "no usable box"),
        ((1, "camera"), [(0, 0, 1, 1)], "no usable box"),
        ((30_000_001, "camera"), [BOX], "differs from the nearest frame's by 0.03 s"),
        ((0, "yolo"), [BOX], "the stamp is 0"),
    ],
)
def test_a_goal_without_boxes_names_the_cause(rig, key, boxes, cause):
    done = rig.start_goal(LiveTake("mug"))
    show(rig, 1)
    for _ in range(2 if key else 0):
        rig.add_boxes(key, boxes, None)
    assert cause in failure(rig, done)


@pytest.mark.parametrize(
    ("box", "cause"), [((0, 0, 1, 1), "from 0 to 1"), ((40, 40, 200, 200), "at another size")]
)
def test_boxes_that_are_plainly_not_in_pixels(rig, box, cause):
    show(rig, 1)
    rig.add_boxes((1, "camera"), [BOX, box], None)
    wait_for(lambda: cause in rig.diagnostics.warning())
    assert rig.diagnostics.counts()["boxes_not_in_pixels"] == 1


def test_known_boxes_are_tracked_in_any_order_and_background_is_not(tiny, tmp_path):
    def detect(stamp, *boxes):
        count = len(rig.tracked)
        rig.add_boxes((stamp, "camera"), boxes, None)
        wait_for(lambda: len(rig.tracked) > count)
        return [(each.id, each.label, each.box) for each in rig.tracked[-1].objects]

    left, right, others = (0, 0, 48, 48), (48, 0, 48, 48), pictures(THINGS[1], 8)
    with Rig(tmp_path, tiny()) as rig:
        rig.teach("mug", IMAGES)
        rig.teach("background", others)
    with Rig(tmp_path, tiny(), use_detections=True) as rig:
        for stamp in range(1, 5):
            rig.add_frame(message(np.hstack([IMAGES[0], others[0]]), stamp))
        detect(2, left, right)
        assert detect(3, right, (0, 0, 0, 0), left) == [(1, "mug", left)]
        assert detect(1, (-(10**8), 0, 10**8 + 48, 10**8)) == [(1, "mug", left)]
        rig.ask(Rename("mug", "cup"))
        assert detect(4, left, right) == [(1, "cup", left)]
        assert not detect(4) and not rig.error


def test_with_find_a_detectors_boxes_are_named_and_not_tracked(tmp_path):
    with Rig(tmp_path, QUICK, use_detections=True) as rig:
        named = []
        rig.on_boxes = lambda _, boxes, picture: named.append(boxes)
        show(rig, 1)
        rig.add_boxes((1, "camera"), [BOX], None)
        wait_for(lambda: named)
        rig.predict(IMAGES[0])
        rig.search(IMAGES[0])
        assert named[0].detections[0].prediction
        assert len({each.frame for each in rig.tracked}) == len(rig.tracked)


def test_a_label_with_another_frame_id_names_both(tiny, tmp_path):
    with Rig(tmp_path, tiny(), label_timeout=0.01) as rig:
        show(rig, 1)
        rig.add_label((1, "labeller"), "mug", None)
        wait_for(lambda: rig.tick() or rig.diagnostics.warning())
        assert "is 'labeller', and the camera's is 'camera'" in rig.diagnostics.warning()


def test_a_take_keeps_to_one_of_two_cameras(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        done = rig.start_goal(LiveTake("mug", frames=4))
        for stamp in range(7):
            show(rig, stamp, ("left", "right")[stamp % 2])
        assert "Learned 4 frames" in done.result(60) and "second camera" in done.result()
        assert {lesson.camera for lesson in rig.core.memory.lessons.values()} == {"left"}
        assert rig.diagnostics.counts()["frames_other_camera"] == 3
        assert "its own topic" in rig.diagnostics.warning()


def test_a_frame_counter_is_one_camera_and_two_numbers_in_turn_are_two():
    counting, alternating = Cameras(), Cameras()
    assert {counting.identify(str(number)) for number in range(50)} == {("0", None)}
    named = Cameras()
    assert {*[named.identify(f"frame_{n}") for n in range(50)][3:]} == {("frame_0", None)}
    assert [alternating.identify(name) for name in "010101"][-2:] == [("0", "1"), ("1", "0")]


def test_lifting_max_rate_takes_effect_at_once(tiny, tmp_path):
    with Rig(tmp_path, tiny(), max_rate=0.001) as rig:
        rig.predict(IMAGES[0])
        rig.add_frame(waiting := message(IMAGES[1]))
        rig.context.options = rig.context.options.changed({"max_rate": 0})
        wait_for(lambda: rig.latest[0] is waiting)
        assert rig.diagnostics.counts()["frames_predicted"] == 2
