"""Finds the table or the wall in a sample of depth readings."""

import numpy as np
from numpy.typing import NDArray

_LEAST_READINGS = 50
_LEAST_SHARE = 0.25
_GUESSES = 48
_JUDGES = 200


def on_largest_plane(
    across: NDArray, down: NDArray, distances: NDArray, among: NDArray, tolerance: float
) -> NDArray[np.bool_]:
    """Which readings lie on the plane that most of those marked in `among` share, by RANSAC.

    The tolerance is a share of the range. On a plane, inverse depth is linear in the pixel.
    """
    nowhere = np.zeros(distances.shape, bool)
    if among.sum() < _LEAST_READINGS:
        return nowhere
    random, pixels = np.random.default_rng(0), np.dstack([across, down, np.ones_like(down)])
    judges = random.integers(among.sum(), size=_JUDGES)
    points, inverses = pixels[among][judges], 1 / distances[among][judges]
    triples = random.integers(_JUDGES, size=(_GUESSES, 3))
    triples = triples[np.abs(np.linalg.det(points[triples])) > 1e-6]
    planes = np.linalg.solve(points[triples], inverses[triples][..., None])[..., 0]
    fits = np.abs(planes @ points.T / inverses - 1) < tolerance
    if not len(fits) or (best := fits[fits.sum(1).argmax()]).mean() < _LEAST_SHARE:
        return nowhere
    plane = np.linalg.lstsq(points[best], inverses[best], rcond=None)[0]
    return np.abs(pixels @ plane * distances - 1) < tolerance
