"""The optional vision_msgs interface: classifications out, detections in and out."""

import math

from rclpy.node import Node
from std_msgs.msg import Header
from vision_msgs.msg import (
    BoundingBox2D,
    Classification,
    Detection2DArray,
    ObjectHypothesis,
    ObjectHypothesisWithPose,
)

from cl_learner.inputs import Region
from cl_learner.live.perception import Boxes
from cl_learner.prediction import Prediction
from cl_learner.ros import qos

_NO_BOX = (0, 0, 0, 0)


class VisionBridge:
    DETECTIONS = Detection2DArray

    def __init__(self, node: Node) -> None:
        self._classes = node.create_publisher(Classification, "~/classification", qos.RESULTS)
        self._detections = node.create_publisher(Detection2DArray, "~/detections", qos.RESULTS)

    def publish_classification(self, prediction: Prediction, header: Header) -> None:
        if self._classes.get_subscription_count():
            self._classes.publish(Classification(header=header, results=_hypotheses(prediction)))

    def publish_detections(self, boxes: Boxes, predictions: list[Prediction | None]) -> None:
        for detection, prediction in zip(boxes.message.detections, predictions, strict=True):
            pose = {"pose": detection.results[0].pose} if detection.results else {}
            detection.results = [
                ObjectHypothesisWithPose(hypothesis=hypothesis, **pose)
                for hypothesis in _hypotheses(prediction)
            ]
        self._detections.publish(boxes.message)

    @staticmethod
    def regions(message: Detection2DArray) -> list[Region]:
        return [_region(detection.bbox) for detection in message.detections]


def _hypotheses(prediction: Prediction | None) -> list[ObjectHypothesis]:
    """vision_msgs has no word for unknown, so an unknown object gets no hypothesis."""
    top = prediction.top if prediction and prediction.known else ()
    return [ObjectHypothesis(class_id=label, score=score) for label, score in top]


def _region(box: BoundingBox2D) -> Region:
    """The upright rectangle around the box."""
    centre, theta = box.center.position, box.center.theta
    values = (centre.x, centre.y, theta, box.size_x, box.size_y)
    if not all(abs(value) < 1e9 for value in values) or min(box.size_x, box.size_y) <= 0:
        return _NO_BOX
    cos, sin = abs(math.cos(theta)), abs(math.sin(theta))
    width, height = box.size_x * cos + box.size_y * sin, box.size_x * sin + box.size_y * cos
    return round(centre.x - width / 2), round(centre.y - height / 2), round(width), round(height)
