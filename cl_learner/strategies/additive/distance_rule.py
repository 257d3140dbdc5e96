"""The first release's scores and novelty, which its stored learners keep."""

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

_MAX_SHARPENING = 2.5
_RELATIVE_SHARE = 0.8
_FEW_CLASSES_ALLOWANCE = 0.9
_MIN_FREEDOM = 8
_TINY = 1e-6


@dataclass(frozen=True)
class DistanceClassifier:
    labels: Sequence[str]
    whiten: Whitening
    means: NDArray
    """Centred and whitened, as are the distances below, which are also squared."""
    near: float
    """The distance expected from a new view to its own class."""
    far: NDArray
    """By class, the mean distance expected from a new view to the other classes."""
    sharpness: float
    margin: float

    @one_blas_thread()
    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        points = self.whiten(samples)
        products = points @ self.means.T
        point_squares = np.square(points).sum(1, keepdims=True)
        mean_squares = np.einsum("ij,ij->i", self.means, self.means)
        cosines = products / (np.sqrt(point_squares * mean_squares) + _TINY)
        distances = np.maximum(point_squares - 2 * products + mean_squares, _TINY)
        return softmax(self.sharpness * cosines, axis=1), self._novelty(distances)

    def _novelty(self, distances: NDArray) -> NDArray:
        classes = len(self.labels)
        nearest = distances.min(1)
        ratio = nearest / self.near
        if classes > 1:
            # Blur or bad light moves a picture away from every class; a new object, from its own.
            others = (distances.sum(1) - nearest) / (classes - 1)
            drift = others / self.far[distances.argmin(1)]
            ratio /= drift ** (_RELATIVE_SHARE * (classes - 1) / classes)
        ratio /= self.margin * (1 + _FEW_CLASSES_ALLOWANCE / classes)
        return ratio / (1 + ratio)


def distance_classifier(
    moments: Moments, covariance: NDArray[np.float32], settings: Settings
) -> DistanceClassifier:
    dimension, spread = moments.dimension, max(float(covariance.trace()), 0.0)
    # A few frames of one view understate how much an object varies.
    unseen_spread = max(settings.view_spread - spread, 0.0)
    ridge = settings.shrinkage * (spread + unseen_spread) / dimension
    whiten = Whitening.of(moments.means.mean(0), covariance, ridge)

    means = whiten(moments.means)
    near = _held_out_distance(whiten, ridge, spread, moments.freedom) + unseen_spread / ridge
    mean_error = len(means) / moments.counts.sum()
    far = _mean_gaps(means) + near * (1 - mean_error)
    near *= 1 + mean_error
    # The more variation the covariance explains, the more an angle means.
    sharpening = min(dimension / (settings.shrinkage * near), _MAX_SHARPENING)
    return DistanceClassifier(
        moments.labels,
        whiten,
        means,
        near,
        np.maximum(far, near),
        settings.sharpness * sharpening,
        settings.novelty_margin,
    )


def _held_out_distance(whiten: Whitening, ridge: float, spread: float, freedom: float) -> float:
    """The mean distance of a sample left out of the fit, by generalized cross-validation."""
    unexplained = spread / ridge
    if freedom < _MIN_FREEDOM:
        return unexplained
    fitted = max(len(whiten.factor) - ridge * whiten.inverse_trace(), 0.0)
    return min(fitted / max(1 - fitted / freedom, _TINY), unexplained)


def _mean_gaps(centred: NDArray) -> NDArray:
    """For each row, the mean squared distance to the other rows."""
    squares = np.square(centred).sum(1)
    return (squares + squares.mean()) * len(centred) / max(len(centred) - 1, 1)
