"""Works out the box of the object near the middle, for a lesson that came without one."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image, Region, crop
from cl_learner.spatial.depth import Depth, on_largest_plane
from cl_learner.vision.outline import cut_out, rounded_radius

_SIDE = 96
_WINDOWS = (1.0, 0.6, 0.35)
"""Shares of the frame. In too wide a window, a small object merges with the clutter around it."""
_RADIUS = rounded_radius((_SIDE, _SIDE))
_BORDER = 0.9
_STEP = 0.03
"""A jump in depth between neighbours, as a share of the range, that parts two things."""
_PLANE_TOLERANCE = 0.015


def box_near_middle(image: Image, depth: Depth | None = None) -> Region:
    """Where nothing stands out, it is the middle itself."""
    if box := box_by_depth(image, depth):
        return box
    whole = (0, 0, image.shape[1], image.shape[0])
    for share in _WINDOWS:
        window = _middle_of(whole, share)
        mask = _by_colour(crop(image, window))
        if mask.mean() > 0.02 and mask[_RADIUS > _BORDER - 0.04].mean() < 0.01:
            return _box_in(window, mask)
    return _middle_of(whole, 0.5)


def box_by_depth(image: Image, depth: Depth | None) -> Region | None:
    mask = _by_depth(depth) if depth else None
    return None if mask is None else _box_in((0, 0, image.shape[1], image.shape[0]), mask)


def _middle_of(region: Region, share: float) -> Region:
    width, height = (max(1, round(side * share)) for side in region[2:])
    return (region[2] - width) // 2, (region[3] - height) // 2, width, height


def _box_in(window: Region, mask: NDArray) -> Region:
    x, y, width, height = np.array(cv2.boundingRect(mask)) * np.tile(window[2:], 2) // _SIDE
    return window[0] + int(x), window[1] + int(y), max(1, int(width)), max(1, int(height))


def _by_colour(image: Image) -> NDArray:
    marks = np.select(
        [_RADIUS < 0.08, _RADIUS < 0.5, _RADIUS < _BORDER],
        [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD],
        cv2.GC_BGD,
    )
    small = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return cut_out(small, marks.astype(np.uint8), rounds=3)


def _by_depth(depth: Depth) -> NDArray | None:
    """The most central thing that stands clear of the table, the wall and the frame's edge."""
    steps = (np.arange(_SIDE) + 0.5) / _SIDE
    across, down = np.meshgrid(steps, steps)
    distances = depth.at(across, down)
    free = np.isfinite(distances)
    for _ in range(2):
        outer = free & (_RADIUS > 0.6)
        free &= ~on_largest_plane(across, down, distances, outer, _PLANE_TOLERANCE)
    # A thing's own rim is kept: it is the farther side of each jump that goes.
    nearest = cv2.erode(np.nan_to_num(distances, nan=1e3), np.ones((3, 3), np.uint8))
    free &= distances - nearest < _STEP * distances
    count, things = cv2.connectedComponents(free.astype(np.uint8), connectivity=4)
    central = np.bincount(things.ravel(), np.exp(-(_RADIUS.ravel() ** 2) / 0.08), count)
    central[0] = 0
    mask = (things == central.argmax()).astype(np.uint8)
    return mask if central.max() > 20 and not mask[_RADIUS > 0.97].any() else None
