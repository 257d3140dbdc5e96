"""The optional vision_msgs interface: classifications out, detections in and out."""

import math

from cl_interfaces.msg import Object, Objects
from geometry_msgs.msg import Vector3
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header
from vision_msgs.msg import (
    BoundingBox2D,
    Classification,
    Detection2D,
    Detection2DArray,
    Detection3D,
    Detection3DArray,
    ObjectHypothesis,
    ObjectHypothesisWithPose,
)

from cl_learner.inputs import Region
from cl_learner.live.intake import Boxes
from cl_learner.prediction import Prediction
from cl_learner.ros import qos
from cl_learner.ros.transforms import pose_message, xyz
from cl_learner.spatial.shape import OrientedBox

_NO_BOX = (0, 0, 0, 0)


class VisionBridge:
    DETECTIONS = Detection2DArray

    def __init__(self, node: Node) -> None:
        self._classes = node.create_publisher(Classification, "~/classification", qos.RESULTS)
        self._detections = node.create_publisher(Detection2DArray, "~/detections", qos.RESULTS)
        self._placed = node.create_publisher(Detection3DArray, "~/detections_3d", qos.RESULTS)

    def publish_classification(self, prediction: Prediction, header: Header) -> None:
        if self._classes.get_subscription_count():
            self._classes.publish(Classification(header=header, results=_hypotheses(prediction)))

    def publish_detections(self, boxes: Boxes) -> None:
        for detection, named in zip(boxes.message.detections, boxes.detections, strict=True):
            pose = {"pose": detection.results[0].pose} if detection.results else {}
            detection.results = [
                ObjectHypothesisWithPose(hypothesis=hypothesis, **pose)
                for hypothesis in _hypotheses(named.prediction)
            ]
        self._detections.publish(boxes.message)

    def publish_2d(self, message: Objects) -> None:
        if self._detections.get_subscription_count():
            flat = [_detection_2d(each, message.header) for each in message.objects]
            self._detections.publish(Detection2DArray(header=message.header, detections=flat))

    @property
    def wants_3d(self) -> bool:
        return bool(self._placed.get_subscription_count())

    def publish_3d(self, message: Objects, boxes: dict[int, OrientedBox]) -> None:
        header, objects = message.header, message.objects
        placed = [
            _detection_3d(each, boxes[each.id], header) for each in objects if each.id in boxes
        ]
        self._placed.publish(Detection3DArray(header=header, detections=placed))

    @staticmethod
    def regions(message: Detection2DArray) -> list[Region]:
        return [_region(detection.bbox) for detection in message.detections]


def _detection_2d(seen: Object, header: Header) -> Detection2D:
    detection, roi = Detection2D(header=header, id=str(seen.id), results=[_result(seen)]), seen.roi
    detection.bbox.center.position.x = roi.x_offset + roi.width / 2
    detection.bbox.center.position.y = roi.y_offset + roi.height / 2
    detection.bbox.size_x, detection.bbox.size_y = float(roi.width), float(roi.height)
    return detection


def _detection_3d(seen: Object, box: OrientedBox, header: Header) -> Detection3D:
    detection = Detection3D(header=header, id=str(seen.id), results=[_result(seen)])
    pose = pose_message(box.centre, Rotation.from_matrix(box.axes))
    detection.bbox.center = detection.results[0].pose.pose = pose
    detection.bbox.size = xyz(Vector3, box.size)
    return detection


def _result(seen: Object) -> ObjectHypothesisWithPose:
    hypothesis = ObjectHypothesis(class_id=seen.label, score=seen.score)
    result = ObjectHypothesisWithPose(hypothesis=hypothesis)
    if seen.has_position:
        result.pose.pose.position = seen.position
    return result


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
