"""The first half of the pipeline: detectors propose boxes, and the strategy names them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from cl_learner.detection.search import SAME_TWIN, Search
from cl_learner.detections import THRESHOLD, Detection, is_background
from cl_learner.inputs import Image, crop
from cl_learner.strategies.base import Classifier
from cl_learner.vision.boxes import corners_of, intersections, overlaps, region_of_box, sizes
from cl_learner.vision.encoders import Encoder, Samples

_DETECTOR_WEIGHT, _NAME_WEIGHT, _BIAS = 0.5, 4.5, -1.0
"""They make one score of the two stages' log-odds. docs/benchmarks.md says how they were set."""
_NOT_PROPOSED = 0.0025
"""A detector's score for a box that it did not propose."""
_LEAST_SCORE = 0.005
_MOST_NAMES = 3
_SAME_OBJECT = 0.5
"""Boxes that overlap by more hold one object, whatever their names."""
_PART = 0.7
"""A box that lies so far inside another of its name holds a part of the same object."""


@dataclass(frozen=True, eq=False)
class Finder:
    """It never changes, so any thread may use it."""

    proposer: Search
    encoder: Encoder
    classifier: Classifier | None

    @property
    def labels(self) -> list[str]:
        """The names that it may give."""
        return (
            [e for e in self.classifier.labels if not is_background(e)] if self.classifier else []
        )

    @property
    def detectable(self) -> list[str]:
        """Those that have a detector. Another is found only in a box proposed for one of these."""
        return [label for label in self.labels if label in self.proposer.detectors]

    def search(self, image: Image, min_score: float) -> list[Detection]:
        """One for each object, the best first."""
        if not (labels := self.labels) or not (proposals := self.proposer.propose(image)):
            return []
        scores = self._scores(proposals, labels, encode_boxes(self.encoder, image, proposals))
        found = []
        for index in _one_for_each_object(proposals, scores):
            best = np.argsort(-scores[index], kind="stable")[:_MOST_NAMES]
            names = {labels[i]: s for i in best if (s := float(scores[index, i])) >= _LEAST_SCORE}
            label, score = next(iter(names.items()), ("", -1.0))
            if score >= min_score:
                found.append(replace(proposals[index], label=label, score=score, scores=names))
        return found

    def _scores(self, proposals: list[Detection], labels: list[str], samples: Samples) -> NDArray:
        assert self.classifier is not None
        shares, novelty = self.classifier.classify(samples)
        named = np.log(shares / shares.max(1, keepdims=True)) - logit(novelty)[:, None]
        named = named[:, [not is_background(label) for label in self.classifier.labels]]
        proposed = np.array([[each.scores.get(label, 0) for label in labels] for each in proposals])
        detected = logit(proposed.clip(_NOT_PROPOSED, 1 - _NOT_PROPOSED))
        return expit(_DETECTOR_WEIGHT * detected + _NAME_WEIGHT * named + _BIAS)


def encode_boxes(encoder: Encoder, image: Image, boxes: Sequence[Detection]) -> Samples:
    return encoder.encode_with_colours([crop(image, region_of_box(each.box)) for each in boxes])


def with_other_names(found: list[Detection], min_score: float) -> list[Detection]:
    """Each further name of an object is listed too, always under the threshold."""
    others = [
        replace(each, label=label, score=score * THRESHOLD)
        for each in found
        for label, score in each.scores.items()
        if label != each.label and score * THRESHOLD >= min_score
    ]
    return sorted(found + others, key=lambda each: -each.score)


def _one_for_each_object(proposals: list[Detection], scores: NDArray) -> list[int]:
    """The best box of each object, which takes over the scores of its other boxes."""
    corners = corners_of([each.box for each in proposals])
    areas, names = sizes(corners).prod(1), scores.argmax(1)
    twins = np.array([each.has_twin for each in proposals])
    both_twins = twins[:, None] & twins
    same = overlaps(corners, corners) > np.where(both_twins, SAME_TWIN, _SAME_OBJECT)
    inside = intersections(corners, corners) / np.minimum(areas[:, None], areas) > _PART
    inside &= ~both_twins
    free, kept = np.ones(len(scores), bool), []
    for index in np.argsort(-scores.max(1), kind="stable"):
        if free[index]:
            kept.append(int(index))
            scores[index] = scores[free & same[index]].max(0)
            free &= ~(same[index] | (inside[index] & (names == names[index])))
    return kept
