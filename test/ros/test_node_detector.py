"""Behind a detector, questions, lessons and the debug image are about boxes."""

import numpy as np
import pytest

vision = pytest.importorskip("vision_msgs.msg", reason="vision_msgs is not installed")

from cl_interfaces.msg import Label, LabelRequest
from sensor_msgs.msg import Image

from cl_learner import Learner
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
