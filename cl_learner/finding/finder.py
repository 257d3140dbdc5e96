"""The first half of the pipeline: detectors propose boxes, and the strategy names them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from cl_learner.detection.search import SAME_TWIN, Search
from cl_learner.detections import THRESHOLD, Detection, is_background
from cl_learner.inputs import Image, crop
from cl_learner.strategies.base import Classifier
from cl_learner.vision.boxes import corners_of, overlaps, region_of_box, shares_inside
from cl_learner.vision.encoders import Encoder, Samples

_DETECTOR_WEIGHT, _NAME_WEIGHT, _BIAS = 0.5, 5.25, -1.0
"""They make one score of the two stages' log-odds. They were fitted on held-out frames."""
_BACKGROUND_WEIGHT = 6.0
_NOT_PROPOSED = 0.0025
"""A detector's score for a box that it did not propose."""
_NEARLY_TAUGHT = (0.55, 0.8)
"""Over these log-odds of a name, another class's detector comes to stand in for its own. So a
corrected box gets its new name before any fit."""
_LEAST_SCORE = 0.005
_MOST_NAMES = 3
_WEAK_PROPOSAL, _WEAK_CEILING = 0.18, 0.3
"""A box that its detectors score under the first ends under the second, and is seldom named."""
_SURE, _NEARLY_SAME_OBJECT = 0.6, 0.4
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
        return self.name(image, self.proposer.propose(image), min_score) if self.labels else []

    def name(self, image: Image, proposals: list[Detection], min_score: float) -> list[Detection]:
        labels = self.labels
        weak = np.array([max(each.scores.values()) < _WEAK_PROPOSAL for each in proposals], bool)
        if min_score >= _WEAK_CEILING:
            proposals, weak = list(compress(proposals, ~weak)), weak[~weak]
        if not proposals or not labels:
            return []
        scores = self._scores(image, proposals, weak)
        found = []
        for index in _one_for_each_object(proposals, scores):
            best = np.argsort(-scores[index], kind="stable")[:_MOST_NAMES]
            names = {labels[i]: s for i in best if (s := float(scores[index, i])) >= _LEAST_SCORE}
            label, score = next(iter(names.items()), ("", -1.0))
            if score >= min_score:
                found.append(replace(proposals[index], label=label, score=score, scores=names))
        return found

    def name_of(self, label: str, score: float, sample: Samples) -> str:
        """What a search would call a box that only this class's detector proposed, if anything."""
        if score < _WEAK_PROPOSAL or not (labels := self.labels):
            return ""
        (scores,) = self._joined(score * (np.array([labels]) == label), sample[None])
        return labels[scores.argmax()] if scores.max() >= THRESHOLD else ""

    def _scores(self, image: Image, proposals: list[Detection], weak: NDArray) -> NDArray:
        """Boxes x labels. Naming is dear, so a box on an object that is already named gets none."""
        labels = self.labels
        detected = np.array([[each.scores.get(label, 0) for label in labels] for each in proposals])
        same, inside = _same_and_inside(proposals, _NEARLY_SAME_OBJECT)
        first = np.zeros(len(proposals), bool)
        for index in range(len(proposals)):
            first[index] = not (first & (same[index] | inside[index])).any()
        scores = np.zeros(detected.shape)

        def name(chosen: NDArray) -> None:
            if chosen.any():
                samples = encode_boxes(self.encoder, image, list(compress(proposals, chosen)))
                scores[chosen] = self._joined(detected[chosen], samples)
                scores[chosen & weak] /= 1 + scores[chosen & weak] * (1 / _WEAK_CEILING - 1)

        name(first)
        covered = same | (inside & (detected.argmax(1)[:, None] == scores.argmax(1)))
        name(~first & ~covered[:, scores.max(1) > _SURE].any(1))
        return scores

    def _joined(self, detected: NDArray, samples: Samples) -> NDArray:
        assert self.classifier is not None
        shares, novelty = self.classifier.classify(samples)
        named = np.log(shares / shares.max(1, keepdims=True)) - logit(novelty)[:, None]
        nothing = np.array(list(map(is_background, self.classifier.labels)))
        named, background = named[:, ~nothing], named[:, nothing].max(1, keepdims=True, initial=-99)
        stand_in = detected.max(1, keepdims=True) * np.interp(named, _NEARLY_TAUGHT, (0, 1))
        odds = logit(np.maximum(detected, stand_in).clip(_NOT_PROPOSED, 1 - _NOT_PROPOSED))
        # What a user has called background must go, however sure its detector is.
        kept = expit(_BACKGROUND_WEIGHT * (named - background))
        return kept * expit(_DETECTOR_WEIGHT * odds + _NAME_WEIGHT * named + _BIAS)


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


def _same_and_inside(proposals: list[Detection], least_overlap: float) -> tuple[NDArray, NDArray]:
    """For each pair of boxes: whether they overlap by so much, and whether one is in the other."""
    corners = corners_of([each.box for each in proposals])
    twins = np.array([each.has_twin for each in proposals])
    both_twins = twins[:, None] & twins
    same = overlaps(corners, corners) > np.where(both_twins, SAME_TWIN, least_overlap)
    inside = shares_inside(corners, corners) > _PART
    return same, inside & ~both_twins


def _one_for_each_object(proposals: list[Detection], scores: NDArray) -> list[int]:
    """The best box of each object, which takes over the scores of its other boxes."""
    (same, inside), names = _same_and_inside(proposals, _SAME_OBJECT), scores.argmax(1)
    free, kept = np.ones(len(scores), bool), []
    for index in np.argsort(-scores.max(1), kind="stable"):
        if free[index]:
            kept.append(int(index))
            scores[index] = scores[free & same[index]].max(0)
            free &= ~(same[index] | (inside[index] & (names == names[index])))
    return kept
