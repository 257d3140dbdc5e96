"""Detection sets: frames with named boxes, and outlines, as labelling tools export them."""

from cl_learner.streams.detection.opening import open_detection_set, recognise
from cl_learner.streams.detection.scenes import (
    Annotation,
    BoxStream,
    DetectionSet,
    Scene,
    teach_boxes,
)

__all__ = [
    "Annotation",
    "BoxStream",
    "DetectionSet",
    "Scene",
    "open_detection_set",
    "recognise",
    "teach_boxes",
]
