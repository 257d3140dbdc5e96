"""What the learner says about an image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cl_learner.detections import THRESHOLD, Detection, is_background
from cl_learner.settings import PredictionSettings
from cl_learner.strategies.base import Classifier
from cl_learner.vision.encoders import Samples

_OWN_REJECT_SHARE = 0.1
"""About this share of taught objects lie beyond a classifier's own threshold."""
_THRESHOLD_PER_SHARE = 0.25
"""Between held-out takes, novelty's odds spread by about this power of the share's odds."""
_DOUBT_POWER = 3
"""On held-out takes, the odds that an object is a stranger go with this power of novelty's."""


@dataclass(frozen=True)
class Prediction:
    """What the learner says about one image."""

    label: str | None = None
    """The best class, even for an unknown object. None before any teaching."""
    score: float = 0.0
    """Its probability among the taught classes."""
    novelty: float = 1.0
    """From 0, familiar, to 1, unlike anything taught."""
    known: bool = False
    """Whether it is familiar enough to be a taught object. Act on `label` only if it is."""
    top: tuple[tuple[str, float], ...] = ()
    """The best classes with their scores, best first."""

    @property
    def confidence(self) -> float:
        """The score to show to a person, which allows that it may be no taught object at all."""
        familiar, strange = (1 - self.novelty) ** _DOUBT_POWER, self.novelty**_DOUBT_POWER
        return self.score * familiar / (familiar + strange)

    @classmethod
    def of(
        cls, labels: Sequence[str], scores: NDArray, novelty: float, settings: PredictionSettings
    ) -> "Prediction":
        """From a classifier's scores and novelty for one image."""
        best = np.argsort(-scores, kind="stable")[: settings.top_classes]
        top = tuple((labels[index], float(scores[index])) for index in best)
        novelty = _against_the_chosen_threshold(float(novelty), settings.reject_share)
        return cls(*top[0], novelty, novelty <= settings.novelty_threshold, top)


def predictions(
    classifier: Classifier | None, samples: Samples, settings: PredictionSettings
) -> list[Prediction]:
    if classifier is None or not len(samples):
        return [Prediction()] * len(samples)
    rows = zip(*classifier.classify(samples), strict=True)
    return [Prediction.of(classifier.labels, *row, settings) for row in rows]


def with_prediction(proposal: Detection, prediction: Prediction) -> Detection:
    """Only a known object gets a name, and its score is then over the threshold."""
    if not prediction.known or not prediction.label or is_background(prediction.label):
        return replace(proposal, prediction=prediction)
    score = THRESHOLD + (1 - THRESHOLD) * prediction.confidence
    scores = {n: score * s / prediction.score for n, s in prediction.top if not is_background(n)}
    return Detection(proposal.box, prediction.label, score, scores, prediction=prediction)


def _against_the_chosen_threshold(novelty: float, reject_share: float) -> float:
    odds = reject_share * (1 - _OWN_REJECT_SHARE) / ((1 - reject_share) * _OWN_REJECT_SHARE)
    gain = odds**_THRESHOLD_PER_SHARE
    return gain * novelty / (1 + (gain - 1) * novelty)
