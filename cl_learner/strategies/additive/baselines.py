"""The published closed-form yardsticks: nearest class mean, and streaming LDA."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.spatial.distance import cdist
from scipy.special import softmax

from cl_learner.blas_threads import one_blas_thread
from cl_learner.strategies.additive.base import AdditiveStrategy
from cl_learner.strategies.additive.moments import Moments
from cl_learner.strategies.base import Classifier
from cl_learner.vision.encoders import Samples


@dataclass(frozen=True)
class LinearClassifier:
    labels: Sequence[str]
    means: NDArray
    weights: NDArray
    reach: float
    """An object further than this from every mean, in squared distance, is unknown."""

    @one_blas_thread()
    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        points = samples.astype(np.float64)
        logits = points @ self.weights.T - (self.weights * self.means).sum(1) / 2
        nearest = cdist(points, self.means, "sqeuclidean").min(1)
        return softmax(logits, axis=1), nearest / (nearest + self.reach)


class NearestClassMean(AdditiveStrategy):
    def _solve(self, moments: Moments) -> Classifier:
        covariance = moments.covariance(balanced=False)
        least = self.settings.view_spread * np.square(moments.means).sum(1).mean()
        spread = max(covariance.trace(), least, 1e-12)
        weights = self._weights(moments.means, covariance, spread)
        reach = self.settings.novelty_margin * spread * (1 + 1 / moments.counts.mean())
        return LinearClassifier(moments.labels, moments.means, weights, reach)

    def _weights(self, means: NDArray, covariance: NDArray, spread: float) -> NDArray:
        return means * (self.settings.sharpness / spread)


class StreamingLda(NearestClassMean):
    """Deep SLDA (Hayes and Kanan, 2020), with the exact covariance for its running estimate."""

    def _weights(self, means: NDArray, covariance: NDArray, spread: float) -> NDArray:
        ridge = self.settings.shrinkage * spread / len(covariance)
        covariance[np.diag_indices(len(covariance))] += ridge
        return solve(covariance, means.T, lower=True, assume_a="pos").T
