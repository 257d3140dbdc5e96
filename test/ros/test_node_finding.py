"""Colour, depth and CameraInfo between real processes, from teaching to a position."""

import importlib.util
import math
from itertools import islice

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_interfaces.msg import Label, LabelRequest, Objects
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from cl_learner import Learner
from cl_learner.ros import qos
from cl_learner.ros.messages import region_from
from cl_learner.streams.room import room_frames
from cl_learner.vision.boxes import overlap
from cl_learner.vision.decode import decode
from cl_learner.vision.drawing import colour_of
from harness.rooms import GREEN, QUICK, RED, lesson, with_lookalike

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
    graph.start_learner(**QUICK, search_rate=10)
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


def test_a_question_shows_one_box_and_the_console_corrects_an_object(graph, tmp_path):
    def names():
        graph.show(image)
        graph.pause(0.1)
        return sorted(each.label for each in objects[-1].objects) if objects else []

    image, boxes = with_lookalike()
    taught = Learner(**QUICK)
    for label in (RED, GREEN):
        taught.learn(*lesson(label))
    taught.save(tmp_path / "store/red.safetensors")
    objects = graph.listen(Objects, "learner/objects", qos.RESULTS)
    graph.plug_camera()
    graph.start_learner(**QUICK, ask_period=0.01, ask_below_score=1.0)
    assert graph.call("load_snapshot", name="red").success
    graph.until(lambda: names() == [GREEN, RED, RED])
    assert "id 99" in graph.call("correct", id=99).message

    (false,) = (e for e in objects[-1].objects if overlap(region_from(e.roi), boxes["lookalike"]))
    console = graph.start("teach_console", ["correct", f"#{false.id}"])
    graph.until(lambda: names() and console.popen.poll() is not None)
    assert console.wait(5) == 0 and "no taught object" in console.output
    graph.until(lambda: names() == [GREEN, RED])
    assert graph.call("undo", take_id=console.output.split()[-1]).success
    graph.until(lambda: names() == [GREEN, RED, RED])

    requests = graph.listen(LabelRequest, "learner/label_request")
    graph.until(lambda: names() and requests)
    assert decode(requests[0].image).shape[1] < 2 * boxes[GREEN][2]
    assert requests[0].prediction.top[0].label == GREEN
    graph.labels.publish(Label(header=requests[0].header, label=GREEN))
    graph.until(lambda: graph.classes()[GREEN] > 4)
