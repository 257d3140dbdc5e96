"""Behind a detector, questions, lessons and the debug image are about boxes, and so are objects."""

import numpy as np
import pytest

vision = pytest.importorskip("vision_msgs.msg", reason="vision_msgs is not installed")

from cl_interfaces.msg import Label, LabelRequest, Objects
from cl_interfaces.srv import Find
from sensor_msgs.msg import CameraInfo, Image
from visualization_msgs.msg import MarkerArray

from cl_learner import Learner
from cl_learner.ros import qos
from cl_learner.ros.messages import byte_array
from cl_learner.vision.decode import decode
from harness.tiny import THINGS, pictures

RED, GREEN = THINGS[:2]
SCENES = [np.hstack(pair) for pair in zip(pictures(RED, 8), pictures(GREEN, 8), strict=True)]
BLUE_OUTLINE, GREEN_OUTLINE, AMBER_OUTLINE = (90, 170, 255), (90, 220, 120), (255, 190, 60)


def boxes(header, *centres):
    found = vision.Detection2DArray(header=header)
    for x in centres:
        detection = vision.Detection2D(header=header)
        detection.bbox.center.position.x, detection.bbox.center.position.y = float(x), 24.0
        detection.bbox.size_x = detection.bbox.size_y = 46.0
        found.detections.append(detection)
    return found


def outlines(debug):
    """The colours of the two boxes' left edges."""
    picture = decode(debug)
    return [tuple(picture[len(picture) // 2, round(x * 640 / 96)]) for x in (1, 49)]


def test_the_unknown_box_is_drawn_asked_about_and_learned(graph, tiny, tmp_path):
    def detect(scene, *centres):
        header = graph.predict(scene).header
        detector.publish(boxes(header, *centres))
        graph.until(lambda: named and named[-1].header == header)

    def drawn(*colours):
        detect(SCENES[0], 24, 72)
        graph.pause(0.1)
        return bool(debug) and outlines(debug[-1]) == list(colours)

    named = graph.listen(vision.Detection2DArray, "learner/detections")
    debug = graph.listen(Image, "learner/debug_image", 1)
    graph.plug_camera()
    learner = graph.start_learner(**tiny(), use_detections=True, ask_period=0.01)
    graph.await_camera(SCENES[0])
    graph.until(lambda: "Start the detector" in graph.statuses[-1].error)
    detector = graph.node.create_publisher(vision.Detection2DArray, "detections", 10)
    graph.until(detector.get_subscription_count)
    graph.pause(0.5)

    goal = graph.send_goal(RED, seconds=600.0)
    graph.until(lambda: graph.feedback)
    graph.until(lambda: drawn(BLUE_OUTLINE, AMBER_OUTLINE))
    for scene in SCENES:
        detect(scene, 24)
    graph.result(goal.cancel_goal_async())
    assert graph.result(goal.get_result_async()).result.frames_learned == 8
    graph.until(lambda: drawn(GREEN_OUTLINE, AMBER_OUTLINE))

    requests = graph.listen(LabelRequest, "learner/label_request")
    graph.pause(1)
    graph.until(lambda: detect(SCENES[0], 24, 72) or requests)
    shown = decode(requests[0].image)
    assert np.abs(shown - SCENES[0][1:47, 49:95].astype(int)).mean() < 8
    graph.labels.publish(Label(header=requests[0].header, label=GREEN))
    graph.until(lambda: GREEN in graph.classes())
    assert learner.stop() == 0
    assert Learner.load(tmp_path / "store").history[-1].boxes == [(46, 1, 46, 46)]


def test_known_boxes_that_come_late_are_tracked_placed_and_found(graph, tiny, tmp_path):
    def show():
        header = graph.header()
        header.stamp.sec += len(shown)
        depth.publish(Image(header=header, **wall))
        shown.append(graph.predict(SCENES[0], header).header)
        return header

    def detect(header, *centres):
        detector.publish(boxes(header, *centres))
        graph.until(lambda: objects and objects[-1].header == header)
        return objects[-1].objects

    transforms = pytest.importorskip("tf2_msgs.msg", reason="tf2_msgs is not installed")
    taught = Learner(**tiny())
    taught.learn(SCENES, [RED] * 8, [(1, 1, 46, 46)] * 8)
    taught.save(tmp_path / "store" / "red.safetensors")
    millimetres = byte_array(np.full((48, 96), 1500, np.uint16).tobytes())
    wall = {"height": 48, "width": 96, "step": 192, "encoding": "16UC1", "data": millimetres}
    lens = CameraInfo(width=96, height=48, k=np.array([100, 0, 47.5, 0, 100, 23.5, 0, 0, 1]))
    graph.node.create_publisher(CameraInfo, "camera_info", qos.LATCHED).publish(lens)
    depth, shown = graph.node.create_publisher(Image, "depth", 10), []
    detector = graph.node.create_publisher(vision.Detection2DArray, "detections", 10)
    objects = graph.listen(Objects, "learner/objects", qos.RESULTS)
    named = graph.listen(vision.Detection2DArray, "learner/detections")
    placed = graph.listen(vision.Detection3DArray, "learner/detections_3d")
    markers = graph.listen(MarkerArray, "learner/markers")
    frames = graph.listen(transforms.TFMessage, "/tf")
    graph.plug_camera()
    graph.start_learner(**tiny(), use_detections=True)
    assert graph.call("load_snapshot", name="red").success
    graph.await_camera(SCENES[0])
    graph.until(lambda: detector.get_subscription_count() and depth.get_subscription_count())
    assert "the detector sent no boxes" in graph.call("find", Find, label=RED).message

    for _ in range(40):
        show()
    detect(shown[0], 24, 72)
    (first,), (second,) = detect(shown[3], 24, 72), detect(shown[9], 72, 26)
    assert (first.id, first.label, first.roi.x_offset) == (1, RED, 1) and first.score >= 0.5
    assert (second.id, second.roi.x_offset) == (1, 3)
    assert (first.position.x, first.position.z) == pytest.approx((-0.36, 1.5), abs=0.02)
    assert not detect(shown[12], 72)
    assert [each.header for each in objects] == [shown[i] for i in (0, 3, 9, 12)]
    graph.until(lambda: len(named) == len(placed) == len(markers) == 4 and frames)
    assert [bool(each.results) for each in named[1].detections] == [True, False]
    assert placed[1].detections[0].id == "1" and markers[1].markers[-1].text == RED
    ours = f"{graph.namespace[1:]}/learner/{RED.replace(' ', '+')}"
    graph.until(lambda: any(each.transforms[0].child_frame_id == ours for each in frames))

    client = graph.node.create_client(Find, "learner/find")
    graph.until(client.service_is_ready)
    call = client.call_async(Find.Request(label=RED, timeout=60.0, need_position=True))
    graph.until(lambda: detect(show(), 24) and call.done())
    assert call.result().success and call.result().objects[0].has_position
