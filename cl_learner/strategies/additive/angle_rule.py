"""Scores and novelty from the angles between a picture and the class means.

An angle hardly changes when blur or another room moves a picture away from every class, and it
takes no estimate of how far a class's samples lie apart, which similar frames would spoil.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from cl_learner.blas_threads import one_blas_thread
from cl_learner.settings import Settings
from cl_learner.strategies.additive.moments import Moments
from cl_learner.strategies.additive.whitening import Whitening
from cl_learner.vision.encoders import Samples

# All were fitted on held-out training takes; docs/methods.md explains them.
_ORDINARY_CLASSES = 3
_RUNNER_UP_SHARE = 0.4
_LINE, _LINE_FOR_FEW_CLASSES = 0.214, 0.21
_USUAL_SPREAD_SHARE, _SPREAD_POWER = 0.8, 1.25
_DISTINCT_CLASS_POWER = 0.2
_SHARPNESS_SCALE = 0.31
_SOFTENING = 0.3
_TINY = 1e-6


@dataclass(frozen=True)
class AngleClassifier:
    labels: Sequence[str]
    whiten: Whitening
    directions: NDArray
    """Of the whitened class means, each of about unit length."""
    boosts: NDArray
    """By class: an object that lies near the centre gives smaller cosines, which this evens out."""
    line: float
    """A weaker match than this is unknown."""
    sharpness: float

    @one_blas_thread()
    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        points = self.whiten(samples)
        cosines = points @ self.directions.T / (np.linalg.norm(points, axis=1)[:, None] + _TINY)
        novelty = self.line / (self.line + self._match(cosines))
        logits = self.sharpness * (1 - _SOFTENING * novelty[:, None]) * cosines
        return softmax(logits, axis=1), novelty

    def _match(self, cosines: NDArray) -> NDArray:
        """A taught object resembles one class. A new one resembles none, or several."""
        best = cosines.max(1)
        if len(self.labels) > 1:
            best -= _RUNNER_UP_SHARE * np.maximum(np.partition(cosines, -2, axis=1)[:, -2], 0)
        return np.maximum(best * self.boosts[cosines.argmax(1)], _TINY)


def angle_classifier(
    moments: Moments,
    covariance: NDArray[np.float32],
    real_spread: float,
    ordinary: NDArray,
    settings: Settings,
) -> AngleClassifier:
    """`real_spread` is the covariance's trace without the altered views."""
    classes, least_spread = len(moments.labels), usual_spread(moments, settings)
    ridge = settings.shrinkage * max(float(covariance.trace()), least_spread) / moments.dimension
    # Around their own mean, two classes would split all pictures between them.
    centre = (moments.means.sum(0) + _ORDINARY_CLASSES * ordinary) / (classes + _ORDINARY_CLASSES)
    whiten = Whitening.of(centre, covariance, ridge)
    means = whiten(moments.means)
    lengths = np.linalg.norm(means, axis=1) + _TINY
    usual_length = float(np.sqrt(np.square(lengths).mean()))

    line = (_LINE + _LINE_FOR_FEW_CLASSES / classes) / settings.novelty_margin
    # Classes that vary widely, such as whole kinds of things, match their means less closely.
    line /= max(real_spread / (_USUAL_SPREAD_SHARE * least_spread), 1) ** _SPREAD_POWER
    sharpness = _SHARPNESS_SCALE * settings.sharpness / (usual_length * _ridge_root(ridge, moments))
    # By angle alone, a bland class near the centre takes pictures from the distinct ones.
    weights = (lengths / usual_length) ** _DISTINCT_CLASS_POWER
    directions, boosts = means * (weights / lengths)[:, None], usual_length / (lengths * weights)
    return AngleClassifier(moments.labels, whiten, directions, boosts, line, sharpness)


def usual_spread(moments: Moments, settings: Settings) -> float:
    return settings.view_spread * _squared_length(moments)


def _ridge_root(ridge: float, moments: Moments) -> float:
    return float(np.sqrt(ridge / _squared_length(moments)))


def _squared_length(moments: Moments) -> float:
    """About 1, unless the recipe leaves its features raw."""
    return max(float(np.square(moments.means).sum(1).mean()), _TINY)
