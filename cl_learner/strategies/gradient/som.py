"""A self-organizing map, trained by Kohonen's batch rule."""

import numpy as np
from numpy.typing import NDArray

_ITERATIONS = 20
_FINAL_RADIUS = 0.3


def squared_distances(a: NDArray, b: NDArray) -> NDArray:
    return (a * a).sum(1)[:, None] - 2 * a @ b.T + (b * b).sum(1)


def winners(features: NDArray, centroids: NDArray) -> NDArray:
    return squared_distances(features, centroids).argmin(1)


def initial_map(features: NDArray, side: int) -> NDArray:
    """Spread side x side nodes over the plane of the first two principal components."""
    mean = features.mean(0)
    _, singular, axes = np.linalg.svd(features - mean, full_matrices=False)
    plane = np.zeros((2, features.shape[1]), features.dtype)
    plane[: len(axes[:2])] = axes[:2] * singular[:2, None] / np.sqrt(len(features))
    return mean + ((_grid(side) - (side - 1) / 2) * (4 / side)).astype(features.dtype) @ plane


def train_map(features: NDArray, centroids: NDArray, radius: float) -> NDArray:
    """The Gaussian neighbourhood shrinks from `radius`. A node with no hits keeps its centroid."""
    grid = _grid(round(len(centroids) ** 0.5))
    gaps = squared_distances(grid, grid)
    for sigma in np.geomspace(max(radius, _FINAL_RADIUS), _FINAL_RADIUS, _ITERATIONS):
        reach = np.where(gaps <= (3 * sigma) ** 2, np.exp(-gaps / (2 * sigma**2)), 0)
        pull = reach[:, winners(features, centroids)].astype(features.dtype)
        mass = pull.sum(1, keepdims=True)
        centroids = np.where(mass > 0, pull @ features / np.maximum(mass, 1e-9), centroids)
    return centroids


def _grid(side: int) -> NDArray:
    return np.indices((side, side)).reshape(2, -1).T.astype(np.float32)
