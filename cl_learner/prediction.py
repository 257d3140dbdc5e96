"""What the learner says about an image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cl_learner.settings import PredictionSettings
from cl_learner.strategies.base import Classifier
from cl_learner.vision.encoders import Samples


@dataclass(frozen=True)
class Prediction:
    label: str | None = None
    """The best class, even for an unknown object. None before any teaching."""
    score: float = 0.0
    """Its probability among the taught classes."""
    novelty: float = 1.0
    """From 0, familiar, to 1, unlike anything taught."""
    known: bool = False
    top: tuple[tuple[str, float], ...] = ()
    """The best classes with their scores, best first."""

    @classmethod
    def of(
        cls, labels: Sequence[str], scores: NDArray, novelty: float, settings: PredictionSettings
    ) -> "Prediction":
        best = np.argsort(-scores, kind="stable")[: settings.top_classes]
        top = tuple((labels[index], float(scores[index])) for index in best)
        return cls(*top[0], float(novelty), bool(novelty <= settings.novelty_threshold), top)


def predictions(
    classifier: Classifier | None, samples: Samples, settings: PredictionSettings
) -> list[Prediction]:
    if classifier is None or not len(samples):
        return [Prediction()] * len(samples)
    rows = zip(*classifier.classify(samples), strict=True)
    return [Prediction.of(classifier.labels, *row, settings) for row in rows]
