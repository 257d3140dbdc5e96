"""Colour, depth and CameraInfo between real processes, from teaching to a position."""

import importlib.util
import math
from itertools import islice

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_interfaces.msg import Objects
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from cl_learner.ros import qos
from cl_learner.streams.room import room_frames
from cl_learner.vision.decode import decode
from cl_learner.vision.drawing import colour_of
from harness.rooms import QUICK, RED

PATH = [frame.things for frame in islice(room_frames([RED], gap=0.25), 300)]


def check_optional_outputs(graph, seen):
    """Each is checked where its package exists."""
    if importlib.util.find_spec("vision_msgs"):
        from vision_msgs.msg import Detection2DArray, Detection3DArray

        flat = graph.listen(Detection2DArray, "learner/detections", qos.RESULTS)
        placed = graph.listen(Detection3DArray, "learner/detections_3d", qos.RESULTS)
        graph.until(lambda: flat and placed and flat[-1].detections and placed[-1].detections)
        assert flat[-1].detections[0].results[0].hypothesis.class_id == RED
        assert placed[-1].detections[0].bbox.center.position.z == pytest.approx(seen.position.z)
    if importlib.util.find_spec("tf2_msgs"):
        from tf2_msgs.msg import TFMessage

        transforms = graph.listen(TFMessage, "/tf")
        graph.until(lambda: transforms)
        transform, numbered = transforms[-1].transforms
        assert transform.child_frame_id == f"{graph.namespace[1:]}/learner/red+ring"
        assert numbered.child_frame_id == f"{transform.child_frame_id}/1"
        assert transform.transform.translation.z == pytest.approx(seen.position.z)


def test_from_teaching_to_a_position(graph):
    objects = graph.listen(Objects, "learner/objects", qos.RESULTS)
    graph.start_learner(**QUICK)
    camera = graph.start("camera_node", source=f"synthetic:room/{RED}", reliable=True)
    graph.until(lambda: len(objects) > 5)
    assert graph.result(graph.send_goal(RED, frames=12).get_result_async()).result.success
    camera.stop()

    room = graph.start("camera_node", source="synthetic:room", reliable=True, frame_id="room")
    graph.until(lambda: objects[-1].header.frame_id == "room")
    answer = graph.call("find", label=RED, timeout=30.0, need_position=True)
    assert answer.success and answer.header.frame_id == "room", answer.message
    (seen,) = answer.objects
    at = seen.position.x, seen.position.y, seen.position.z
    assert min(math.dist(at, thing.position) for (thing,) in PATH) < 0.03
    assert seen.position.z == pytest.approx(0.95, abs=0.002)
    assert (seen.size.x, seen.size.y) == pytest.approx((0.2, 0.2), abs=0.05)

    objects.clear()
    markers = graph.listen(MarkerArray, "learner/markers")
    pictures = graph.listen(Image, "learner/debug_image", 1)
    graph.until(lambda: len(objects) > 15 and pictures and markers and len(markers[-1].markers) > 1)
    assert {each.id for message in objects for each in message.objects} == {seen.id}
    assert {message.searched for message in objects} == {True, False}
    name = markers[-1].markers[-1]
    assert name.text == RED and 0 < name.scale.x < name.scale.z
    assert (decode(pictures[-1]) == colour_of(RED)).all(2).sum() > 500
    check_optional_outputs(graph, seen)
    console = graph.start("teach_console", ["find", RED])
    assert console.wait(60) == 0 and "z 0.95 m" in console.output

    room.stop()
    graph.pause(0.5)
    missing = graph.call("find", label=RED, timeout=0.3)
    assert not missing.success and missing.message == "no frame arrived"
