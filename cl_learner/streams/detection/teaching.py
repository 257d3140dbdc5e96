"""Teaches a learner one class of a detection set."""

from collections.abc import Sequence

from cl_learner.learner import Learner
from cl_learner.streams.detection.scenes import Scene

_FRAMES_AT_ONCE = 64


def teach_boxes(learner: Learner, scenes: Sequence[Scene], label: str, take: str = "") -> None:
    """Its boxes alone, as one take: the other objects stand beside it unlabelled."""
    showing = [scene for scene in scenes if any(each.label == label for each in scene.annotations)]
    for start in range(0, len(showing), _FRAMES_AT_ONCE):
        samples = [
            (image, each.region)
            for image, annotations in map(Scene.load, showing[start : start + _FRAMES_AT_ONCE])
            for each in annotations
            if each.label == label and not each.ignored
        ]
        if samples:
            images, boxes = zip(*samples, strict=True)
            take = learner.learn(images, [label] * len(images), boxes, take=take)
    learner.end_session()
