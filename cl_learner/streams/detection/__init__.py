"""Detection sets: frames with named boxes, and outlines, as labelling tools export them."""

from cl_learner.streams.detection.layouts import is_detection_set, open_detection_set
from cl_learner.streams.detection.scenes import Annotation, BoxStream, DetectionSet, Scene
from cl_learner.streams.detection.teaching import teach_boxes

__all__ = [
    "Annotation",
    "BoxStream",
    "DetectionSet",
    "Scene",
    "is_detection_set",
    "open_detection_set",
    "teach_boxes",
]
