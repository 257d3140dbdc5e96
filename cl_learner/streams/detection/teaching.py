"""Teaches a learner one class of a detection set."""

from collections.abc import Sequence

from cl_learner.inputs import BATCH_BYTES, Image, Region
from cl_learner.learner import Learner
from cl_learner.streams.detection.scenes import Scene


def teach_boxes(learner: Learner, scenes: Sequence[Scene], label: str, take: str = "") -> None:
    """Its boxes alone, as one take: the other objects stand beside it unlabelled."""
    showing = [scene for scene in scenes if any(each.label == label for each in scene.annotations)]
    images: list[Image] = []
    boxes: list[Region] = []
    size = 0
    for scene in showing:
        image, annotations = scene.load()
        boxes += [each.region for each in annotations if each.label == label and not each.ignored]
        images += [image] * (len(boxes) - len(images))
        size += image.nbytes
        if boxes and (size >= BATCH_BYTES or scene is showing[-1]):
            take = learner.learn(images, [label] * len(images), boxes, take=take)
            images, boxes, size = [], [], 0
    learner.end_session()
