"""Arithmetic on boxes. Arrays hold corners: left, top, right and bottom."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cl_learner.inputs import Box, Region

Corners = NDArray[np.floating]


def corners_of(boxes: ArrayLike) -> Corners:
    values = np.asarray(boxes, float).reshape(-1, 4)
    return np.hstack([values[:, :2], values[:, :2] + values[:, 2:]])


def box_of(corners: Corners) -> Box:
    left, top, right, bottom = map(float, corners)
    return left, top, right - left, bottom - top


def region_of_box(box: Box) -> Region:
    x, y, width, height = box
    return round(x), round(y), max(1, round(width)), max(1, round(height))


def side_of(box: Box) -> float:
    """Of a square with the same area."""
    return (box[2] * box[3]) ** 0.5


def sizes(corners: Corners) -> NDArray:
    return corners[..., 2:] - corners[..., :2]


def centres(corners: Corners) -> NDArray:
    return (corners[..., 2:] + corners[..., :2]) / 2


def around(middles: NDArray, extents: NDArray) -> Corners:
    return np.concatenate([middles - extents / 2, middles + extents / 2], -1)


def intersections(first: Corners, second: Corners) -> NDArray:
    """The shared area of each pair."""
    # Axis by axis, as NumPy is slow over a last axis of two.
    across, down = (
        np.minimum(first[:, None, n + 2], second[:, n + 2])
        - np.maximum(first[:, None, n], second[:, n])
        for n in (0, 1)
    )
    return np.maximum(across, 0) * np.maximum(down, 0)


def overlaps(first: Corners, second: Corners) -> NDArray:
    """Intersection over union, for each pair."""
    shared = intersections(first, second)
    return shared / (sizes(first).prod(-1)[:, None] + sizes(second).prod(-1) - shared + 1e-9)


def shares_inside(first: Corners, second: Corners) -> NDArray:
    """For each pair: how much of the smaller box lies in the other."""
    smaller = np.minimum(sizes(first).prod(-1)[:, None], sizes(second).prod(-1))
    return intersections(first, second) / (smaller + 1e-9)


def overlap(first: Box, second: Box) -> float:
    return float(overlaps(corners_of(first), corners_of(second))[0, 0])
