"""Our own learner: class means, compared by angle in a whitened feature space.

docs/methods.md derives the scores and the novelty line.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack
from scipy.special import softmax

from cl_learner.blas_threads import one_blas_thread
from cl_learner.strategies.additive.base import AdditiveStrategy
from cl_learner.strategies.additive.moments import Moments
from cl_learner.strategies.base import Classifier
from cl_learner.vision.encoders import Samples

_MAX_SHARPENING = 2.5
_RELATIVE_SHARE = 0.8
_FEW_CLASSES_ALLOWANCE = 0.9
_MIN_FREEDOM = 8
_TINY = 1e-6


@dataclass(frozen=True)
class AngleClassifier:
    labels: Sequence[str]
    centre: NDArray
    whitener: NDArray
    """The inverse of the covariance's Cholesky factor."""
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
        points = _whiten(self.whitener, samples - self.centre)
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


class Analytic(AdditiveStrategy):
    def _solve(self, moments: Moments) -> Classifier:
        settings, dimension = self.settings, moments.dimension
        covariance = moments.covariance(balanced=True).astype(np.float32)
        spread = max(float(covariance.trace()), 0.0)
        # A few frames of one view understate how much an object varies.
        unseen_spread = max(settings.view_spread - spread, 0.0)
        ridge = settings.shrinkage * (spread + unseen_spread) / dimension
        whitener = _inverse_factor(covariance, ridge)

        centre = moments.means.mean(0).astype(np.float32)
        means = _whiten(whitener, moments.means - centre)
        near = _held_out_distance(whitener, ridge, spread, moments.freedom) + unseen_spread / ridge
        mean_error = len(means) / moments.counts.sum()
        far = _mean_gaps(means) + near * (1 - mean_error)
        near *= 1 + mean_error
        # The more variation the covariance explains, the more an angle means.
        sharpening = min(dimension / (settings.shrinkage * near), _MAX_SHARPENING)
        return AngleClassifier(
            moments.labels,
            centre,
            whitener,
            means,
            near,
            np.maximum(far, near),
            settings.sharpness * sharpening,
            settings.novelty_margin,
        )


def _inverse_factor(covariance: NDArray, ridge: float) -> NDArray:
    covariance[np.diag_indices(len(covariance))] += ridge
    factor, failed = lapack.spotrf(covariance, lower=1, clean=0, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    return lapack.strtri(factor, lower=1, overwrite_c=1)[0]


def _whiten(whitener: NDArray, rows: NDArray) -> NDArray:
    rows = rows.astype(np.float32)
    if len(rows) == 1:
        return blas.strmv(whitener, rows[0], lower=1)[None]
    return blas.strmm(1.0, whitener, rows.T, lower=1).T


def _held_out_distance(whitener: NDArray, ridge: float, spread: float, freedom: float) -> float:
    """The mean distance of a sample left out of the fit, by generalized cross-validation."""
    unexplained = spread / ridge
    if freedom < _MIN_FREEDOM:
        return unexplained
    inverse_trace = np.einsum("ij,ij->j", whitener, whitener).sum(dtype=np.float64)
    fitted = max(len(whitener) - ridge * float(inverse_trace), 0.0)
    return min(fitted / max(1 - fitted / freedom, _TINY), unexplained)


def _mean_gaps(centred: NDArray) -> NDArray:
    """For each row, the mean squared distance to the other rows."""
    squares = np.square(centred).sum(1)
    return (squares + squares.mean()) * len(centred) / max(len(centred) - 1, 1)
