"""Turns the picture of a camera on its side upright, and boxes with it."""

from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from cl_learner.inputs import Image

_N = TypeVar("_N", int, float)
_CODES = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True)
class Rotation:
    """Boxes are kept in the camera's own pixels. Only networks and people see the turned ones."""

    degrees: int = 0
    """Clockwise: 0, 90, 180 or 270."""

    @property
    def back(self) -> "Rotation":
        return Rotation(-self.degrees % 360)

    @property
    def up(self) -> tuple[int, int]:
        """The x and y, in the camera's own picture, of what ends up pointing to the top."""
        return {0: (0, -1), 90: (-1, 0), 180: (0, 1), 270: (1, 0)}[self.degrees]

    def image(self, image: Image) -> Image:
        return np.asarray(cv2.rotate(image, _CODES[self.degrees])) if self.degrees else image

    def box(self, box: tuple[_N, _N, _N, _N], shape: tuple[int, ...]) -> tuple[_N, _N, _N, _N]:
        """`shape` is that of the picture in which the box lies before the turn."""
        (x, y, width, height), (rows, columns) = box, shape[:2]
        for _ in range(self.degrees // 90):
            x, y, width, height = rows - y - height, x, height, width
            rows, columns = columns, rows
        return x, y, width, height
