"""Detection sets: frames with named boxes, in the COCO, YOLO, VOC or CSV layout."""

from cl_learner.streams.detection.layouts import is_detection_set, open_detection_set
from cl_learner.streams.detection.scenes import Annotation, DetectionSet, Scene
from cl_learner.streams.detection.teaching import teach_boxes

__all__ = [
    "Annotation",
    "DetectionSet",
    "Scene",
    "is_detection_set",
    "open_detection_set",
    "teach_boxes",
]
