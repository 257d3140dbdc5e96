"""An object's outline, kept as polygons or run lengths until its mask is wanted."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco_mask

from cl_learner.errors import ImageError, StreamError
from cl_learner.inputs import Box, check_size
from cl_learner.vision.boxes import box_of

Mask = NDArray[np.bool_]
Affine = NDArray[np.float64]
"""3 x 3. Coordinates count from a picture's corner, so its first pixel's centre is at 0.5, 0.5."""


def affine(across: float = 1, down: float = 1, left: float = 0, top: float = 0) -> Affine:
    return np.array([[across, 0, left], [0, down, top], [0, 0, 1]], float)


def moved_box(box: Box, matrix: Affine) -> Box:
    """For a matrix that scales, mirrors, or turns by quarters."""
    linear = matrix[:2, :2]
    corner = linear @ box[:2] + np.minimum(linear, 0) @ box[2:] + matrix[:2, 2]
    x, y, width, height = map(float, (*corner, *np.abs(linear) @ box[2:]))
    return x, y, width, height


@dataclass(frozen=True, eq=False, slots=True)
class Polygon:
    points: NDArray[np.float64]
    """N x 2."""

    @classmethod
    def through(cls, points: ArrayLike) -> "Polygon":
        return cls(np.asarray(points, float).reshape(-1, 2))

    @classmethod
    def ellipse(cls, centre: ArrayLike, radii: ArrayLike) -> "Polygon":
        angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
        return cls(np.column_stack([np.cos(angles), np.sin(angles)]) * radii + centre)

    @property
    def box(self) -> Box:
        return box_of(np.concatenate([self.points.min(0), self.points.max(0)]))

    def moved(self, matrix: Affine) -> "Polygon":
        return Polygon(self.points @ matrix[:2, :2].T + matrix[:2, 2])

    def mask(self, height: int, width: int) -> Mask:
        # pycocotools walks along each edge, however far outside it leads.
        reach = 2 * max(height, width)
        points = self.points.clip(-reach, reach).ravel().tolist()
        return _decoded(coco_mask.frPyObjects([points], height, width)[0])


@dataclass(frozen=True, eq=False, slots=True)
class RunLengths:
    rle: dict[str, Any]
    """In COCO's compressed form."""
    matrix: Affine
    """From its own pixels to the frame's."""

    @classmethod
    def of_mask(cls, mask: NDArray, matrix: Affine) -> "RunLengths":
        return cls(coco_mask.encode(np.asfortranarray(mask != 0, np.uint8)), matrix)

    @classmethod
    def of_counts(
        cls, counts: Sequence[int] | str, height: int, width: int, matrix: Affine
    ) -> "RunLengths":
        """Runs go down the columns, and the first is outside. Raises ImageError."""
        check_size(width, height)
        rle = {"counts": counts, "size": [height, width]}
        if isinstance(counts, str):
            # Anything else would make pycocotools read past the text's end.
            if counts and min(counts) >= "0" and max(counts) <= "o" and counts[-1] < "P":
                return cls(rle, matrix)
        elif sum(counts) == height * width and min(counts) >= 0:
            return cls(coco_mask.frPyObjects(rle, height, width), matrix)
        raise ImageError(f"its run lengths do not fill {width} x {height} pixels")

    @property
    def box(self) -> Box:
        return moved_box(tuple(coco_mask.toBbox(self.rle)), self.matrix)

    def moved(self, matrix: Affine) -> "RunLengths":
        return replace(self, matrix=matrix @ self.matrix)

    def mask(self, height: int, width: int) -> Mask:
        # OpenCV counts from the first pixel's centre.
        matrix = (affine(left=-0.5, top=-0.5) @ self.matrix @ affine(left=0.5, top=0.5))[:2]
        own = _decoded(self.rle).astype(np.uint8, order="C")
        return cv2.warpAffine(own, matrix, (width, height), flags=cv2.INTER_NEAREST).astype(bool)


Piece = Polygon | RunLengths


def _decoded(rle: dict[str, Any]) -> Mask:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Its own use of NumPy.
            mask = coco_mask.decode(rle).astype(bool)
        # Where the runs stop short, it leaves whatever was in memory.
        if np.count_nonzero(mask) == coco_mask.area(rle):
            return mask
    except ValueError:
        pass
    raise StreamError("an outline's run lengths do not fill its picture")
