"""Where exactly an object lies in a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Box, Region
from cl_learner.vision.boxes import box_of, corners_of, region_of_box, sizes
from cl_learner.vision.rotation import Rotation

Polygons = Sequence[NDArray]
"""Each is N x 2: x and y, counted from the middle of the first pixel. One in another is a hole."""

MAX_POINTS = 1024
_LEAST_PIECE = 0.1
"""As a share of the largest. A smaller piece is a speck of something else."""
_LEAST_HOLE = 0.01
_TOLERANCE = 0.7
_FRACTION_BITS = 4


@dataclass(frozen=True, eq=False)
class Outline:
    box: Region
    """x, y, width and height, in the frame's pixels."""
    polygons: Polygons = field(repr=False)
    shape: tuple[int, int]
    """The frame's height and width."""

    @property
    def mask(self) -> NDArray[np.bool_]:
        """True on the object. It has the frame's size."""
        return filled(self.polygons, (0, 0, self.shape[1], self.shape[0])) > 0

    @classmethod
    def of_mask(cls, mask: NDArray, window: Region, shape: Sequence[int]) -> "Outline | None":
        """The mask covers that window of a frame, at any scale. None if it is empty."""
        rings, nesting = cv2.findContours(
            mask.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
        )
        areas = np.array(list(map(cv2.contourArea, rings)))
        if not areas.any():
            return None
        parents = nesting[0, :, 3]
        pieces = (parents < 0) & (areas >= _LEAST_PIECE * areas.max())
        holes = (parents >= 0) & pieces[parents] & (areas >= _LEAST_HOLE * areas.max())
        kept, tolerance = list(compress(rings, pieces | holes)), _TOLERANCE
        box = cv2.boundingRect(np.vstack(kept))
        while sum(map(len, few := [_simplified(each, tolerance) for each in kept])) > MAX_POINTS:
            tolerance *= 2
        whole = (0, 0, mask.shape[1], mask.shape[0])
        return cls((box[0], box[1], box[2], box[3]), few, mask.shape).moved(whole, window, shape)

    @classmethod
    def of_box(cls, box: Region, shape: Sequence[int]) -> "Outline":
        left, top, right, bottom = corners_of(box)[0] - (0, 0, 1, 1)
        corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        return cls(box, [corners], (shape[0], shape[1]))

    def moved(self, source: Box, target: Box, shape: Sequence[int]) -> "Outline":
        """Shifted and stretched as the first box is to the second, into a frame of that shape."""
        before, after = corners_of([source, target])
        scales, limits = sizes(after) / sizes(before), np.array([shape[1], shape[0]])

        def place(points: NDArray) -> NDArray:
            return (points - before[:2]) * scales + after[:2]

        low, high = place(corners_of(self.box).reshape(2, 2)).round()
        box = region_of_box(box_of(np.hstack([low.clip(0, limits - 1), high.clip(1, limits)])))
        polygons = [(place(each + 0.5) - 0.5).clip(0, limits - 1) for each in self.polygons]
        return Outline(box, polygons, (shape[0], shape[1]))

    def turned(self, rotation: Rotation) -> "Outline":
        polygons, (rows, columns) = self.polygons, self.shape
        for _ in range(rotation.degrees // 90):
            polygons = [np.column_stack([rows - 1 - each[:, 1], each[:, 0]]) for each in polygons]
            rows, columns = columns, rows
        return Outline(rotation.box(self.box, self.shape), polygons, (rows, columns))


def filled(polygons: Polygons, window: Region) -> NDArray[np.uint8]:
    """That window of the picture: 255 on the object, and 0 off it."""
    mask = np.zeros((window[3], window[2]), np.uint8)
    fixed = [
        ((each - window[:2]) * 2**_FRACTION_BITS).round().astype(np.int32) for each in polygons
    ]
    return np.asarray(cv2.fillPoly(mask, fixed, 255, shift=_FRACTION_BITS), np.uint8)


def _simplified(ring: NDArray, tolerance: float) -> NDArray:
    few = cv2.approxPolyDP(ring, tolerance, True)
    # A polygon has three corners at least, however thin the object is.
    return np.resize(few, (max(len(few), 3), 2)).astype(float)
