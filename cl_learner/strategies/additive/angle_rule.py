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

# Fitted on held-out takes, with 1 to 300 classes. docs/methods.md gives the rule.
_ORDINARY_CLASSES = 3
_RUNNER_UP_SHARE, _MISSING_RUNNER_UP = 0.4, 0.14
_VARIED_SPREAD, _WIDE_SPREAD, _SPREAD_POWER = 0.4, 0.8, 1.25
"""The first two are shares of the usual spread."""
_CROWD, _CROWD_RISE = 30, 0.12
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
    threshold: float
    """A weaker match than this is unknown."""
    sharpness: float

    @one_blas_thread()
    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        cosines = self._cosines(samples)
        novelty = self._novelty(cosines, cosines.argmax(1))
        logits = self.sharpness * (1 - _SOFTENING * novelty[:, None]) * cosines
        return softmax(logits, axis=1), novelty

    @one_blas_thread()
    def novelty_as(self, samples: Samples, names: Sequence[str]) -> NDArray:
        """For samples that another model has named. A name that no lesson has is unknown."""
        held = [name in self.labels for name in names]
        named = [self.labels.index(name) if name in self.labels else 0 for name in names]
        return np.where(held, self._novelty(self._cosines(samples), np.array(named)), 1)

    def _cosines(self, samples: Samples) -> NDArray:
        points = self.whiten(samples)
        return points @ self.directions.T / (np.linalg.norm(points, axis=1)[:, None] + _TINY)

    def _novelty(self, cosines: NDArray, named: NDArray) -> NDArray:
        """A taught object resembles one class. A new one resembles none, or several."""
        own = named[:, None] == np.arange(len(self.labels))
        runner_up = cosines.max(1, where=~own, initial=0)
        match = (cosines[own] - _RUNNER_UP_SHARE * runner_up) * self.boosts[named]
        return self.threshold / (self.threshold + np.maximum(match, _TINY))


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

    threshold = _threshold(classes, real_spread / least_spread) / settings.novelty_margin
    sharpness = _SHARPNESS_SCALE * settings.sharpness / (usual_length * _ridge_root(ridge, moments))
    # By angle alone, a bland class near the centre takes pictures from the distinct ones.
    weights = (lengths / usual_length) ** _DISTINCT_CLASS_POWER
    directions, boosts = means * (weights / lengths)[:, None], usual_length / (lengths * weights)
    return AngleClassifier(moments.labels, whiten, directions, boosts, threshold, sharpness)


def usual_spread(moments: Moments, settings: Settings) -> float:
    return settings.view_spread * _squared_length(moments)


def _threshold(classes: int, spread: float) -> float:
    """About a tenth of held-out views match less than this. More classes leave less room for each.

    It follows how much the lessons vary, and not how many frames they have.
    """
    after_one_view, after_many = 0.21 + 0.2 / classes, 0.15 + 3 / (10 + classes)
    if classes == 1:
        after_many += _MISSING_RUNNER_UP
    # In a crowd, taught objects match no worse, but a stranger always finds some class to resemble.
    after_many += _CROWD_RISE * max(1 - _CROWD / classes, 0)
    threshold = float(np.interp(spread, (0, _VARIED_SPREAD), (after_one_view, after_many)))
    # Classes that vary widely, such as whole kinds of things, match their means less closely.
    return threshold / max(spread / _WIDE_SPREAD, 1) ** _SPREAD_POWER


def _ridge_root(ridge: float, moments: Moments) -> float:
    return float(np.sqrt(ridge / _squared_length(moments)))


def _squared_length(moments: Moments) -> float:
    """About 1, unless the recipe leaves its features raw."""
    return max(float(np.square(moments.means).sum(1).mean()), _TINY)
