"""Ridge regression, from sums that can be gathered a scene at a time."""

import numpy as np
import scipy.linalg
from numpy.typing import NDArray


class Sums:
    """Weighted sums over rows, of which a least-squares fit needs nothing else."""

    def __init__(self, features: int, targets: int) -> None:
        self.weight = 0.0
        self.rows = np.zeros(features)
        self.targets = np.zeros(targets)
        self.gram = np.zeros((features, features), np.float32, order="F")
        """Only its upper triangle is filled."""
        self.cross = np.zeros((features, targets))

    def add(self, rows: NDArray[np.float32], targets: NDArray, weights: NDArray) -> None:
        weights = weights.astype(np.float32)
        scaled = rows * np.sqrt(weights)[:, None]
        self.gram = scipy.linalg.blas.ssyrk(1.0, scaled.T, 1.0, self.gram, overwrite_c=True)
        self.weight += float(weights.sum())
        self.rows += weights @ rows
        self.targets += weights @ targets
        self.cross += rows.T @ (weights[:, None] * targets).astype(np.float32)

    def solve(self, penalty: float) -> NDArray[np.float32]:
        """The result's last row is the bias."""
        mean, target_mean = self.rows / self.weight, self.targets / self.weight
        covariance = (self.gram / self.weight - np.outer(mean, mean)).astype(np.float32)
        cross = self.cross / self.weight - np.outer(mean, target_mean)
        return _with_bias(_solved(covariance, cross, penalty), mean, target_mean)


def ridge(rows: NDArray, targets: NDArray, penalty: float) -> NDArray:
    """For rows that are all at hand. The result's last row is the bias."""
    shares = np.full(len(rows), 1 / len(rows), np.float32)
    mean, target_mean, root = shares @ rows, shares @ targets, np.sqrt(shares)[:, None]
    rows, targets = (rows - mean) * root, ((targets - target_mean) * root).astype(np.float32)
    # Of the two equivalent systems, solve the smaller.
    if len(rows) < rows.shape[1]:
        solution = rows.T @ _solved(rows @ rows.T, targets, penalty)
    else:
        solution = _solved(rows.T @ rows, rows.T @ targets, penalty)
    return _with_bias(solution, mean, target_mean)


def _solved(gram: NDArray, right: NDArray, penalty: float) -> NDArray:
    gram[np.diag_indices_from(gram)] += penalty
    factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, right.astype(np.float32), check_finite=False)


def _with_bias(solution: NDArray, mean: NDArray, target_mean: NDArray) -> NDArray[np.float32]:
    return np.vstack([solution, target_mean - mean @ solution]).astype(np.float32)
