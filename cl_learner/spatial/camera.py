"""A camera's geometry, and how sensor_msgs/CameraInfo gives it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import PositionError
from cl_learner.inputs import same_shape

Size = tuple[int, int]
"""Width and height."""

_OPENCV_MODELS = ("plumb_bob", "rational_polynomial", "")
_FISHEYE_MODELS = ("equidistant", "fisheye")
_OPENCV_LENGTHS = (4, 5, 8, 12, 14)
_ITERATIONS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.01)
# OpenCV's default of five iterations is too few for a wide lens. Version 5 has one name.
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
_FOCAL_LENGTHS = (0.05, 200.0)
"""In picture widths: fields of view from 170 degrees down to 0.3."""
_DOUBTFUL, _DIAGONAL, _IMPOSSIBLE = 0.09, 0.15, 0.25
"""A principal point's distances from the middle, in shares of the size."""


@dataclass(frozen=True)
class Pinhole:
    """Focal lengths and principal point in one picture's pixels, and its lens."""

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """OpenCV's coefficients. A rectified picture has none."""
    fisheye: bool = False

    def rays(self, columns: NDArray, rows: NDArray) -> NDArray:
        """x and y at a depth of 1 m, or NaN. A whole number is a pixel's middle."""
        if not self.distortion:
            return np.array([(columns - self.cx) / self.fx, (rows - self.cy) / self.fy])
        pixels = np.stack([columns, rows], -1).reshape(-1, 1, 2).astype(float)
        if self.fisheye:
            found = cv2.fisheye.undistortPoints(pixels, *self._lens)
        else:
            found = _undistort(pixels, *self._lens, R=None, P=None, criteria=_ITERATIONS)
        rays = found.reshape(-1, 2).T.reshape(2, *columns.shape)
        # Where a model folds back on itself, OpenCV gives an answer all the same.
        return np.where(np.abs(self.pixels(rays) - [columns, rows]).max(0) < 1, rays, np.nan)

    def pixels(self, rays: NDArray) -> NDArray:
        """The reverse of `rays`."""
        if not self.distortion:
            return np.array([rays[0] * self.fx + self.cx, rays[1] * self.fy + self.cy])
        points, still = np.stack([*rays, np.ones_like(rays[0])], -1).reshape(-1, 1, 3), np.zeros(3)
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        return project(points, still, still, *self._lens)[0].reshape(-1, 2).T.reshape(rays.shape)

    @property
    def _lens(self) -> tuple[NDArray, NDArray]:
        matrix = np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)
        return matrix, np.array(self.distortion, float)


def is_rectified(topic: str) -> bool:
    """By CameraInfo's definition only the name tells: `image` and `image_color` are distorted."""
    return bool({"rect", "rectified", "undistorted"} & set(re.split("[/_]", topic.lower())))


def camera_of(info: Any, size: Size, rectified: bool) -> Pinhole:
    """The geometry of a picture of that size. Raises PositionError if `info` cannot be its own."""
    fx, fy, cx, cy = _intrinsics(info, rectified)
    (left, top), (across, down) = _window(info, size)
    return Pinhole(
        fx * across,
        fy * down,
        (cx - left + 0.5) * across - 0.5,
        (cy - top + 0.5) * down - 0.5,
        *(((), False) if rectified else _distortion(info)),
    )


def between_pictures(
    info: Any, size: Size, rectified: bool
) -> Callable[[NDArray, NDArray], NDArray]:
    """From shares of the rectified picture's size to those of the raw one's, or else back."""
    start, end = camera_of(info, size, rectified), camera_of(info, size, not rectified)
    turn = np.reshape(info.r, (3, 3)) if any(info.r) else np.eye(3)
    if not (np.abs(turn).max() < 1.01 and np.allclose(turn @ turn.T, np.eye(3), atol=0.01)):
        raise PositionError("the CameraInfo's R is not a rotation")

    def convert(across: NDArray, down: NDArray) -> NDArray:
        rays = start.rays(across * size[0] - 0.5, down * size[1] - 0.5)
        turned = np.tensordot(turn.T if rectified else turn, [*rays, np.ones_like(across)], 1)
        columns, rows = end.pixels(turned[:2] / turned[2])
        return np.array([(columns + 0.5) / size[0], (rows + 0.5) / size[1]])

    return convert


def doubt_about(info: Any, rectified: bool) -> str:
    """It may be a crop, or the calibration of another resolution."""
    _, _, cx, cy = _intrinsics(info, rectified)
    usual = max(abs(cx / info.width - 0.5), abs(cy / info.height - 0.5)) < _DOUBTFUL
    return "" if usual else f"Positions may be shifted, as {_off_centre(cx, cy, info)}."


def _off_centre(cx: float, cy: float, info: Any) -> str:
    return (
        f"the CameraInfo's principal point, {cx:g}, {cy:g}, is far from the middle of its "
        f"{info.width} x {info.height} picture: calibrate at this resolution, or state a crop in "
        "its roi"
    )


def _intrinsics(info: Any, rectified: bool) -> tuple[float, float, float, float]:
    """P's baseline is left out, as the header names this camera's own frame."""
    k, p, width, height = np.array(info.k, float), np.array(info.p, float), info.width, info.height
    if not (k[0] or p[0]):
        raise PositionError("the CameraInfo is not calibrated")
    # Simulators and hand-written drivers often fill in only one of the two.
    by_projection = p[0] and (rectified or not k[0])
    fx, fy, cx, cy = (p[[0, 5, 2, 6]] if by_projection else k[[0, 4, 2, 5]]).tolist()
    if not (width and height):
        raise PositionError("the CameraInfo does not say at which width and height it was made")
    least, most = (width * share for share in _FOCAL_LENGTHS)
    if not (least < fx < most and fx / 3 < fy < fx * 3):
        raise PositionError(
            f"the CameraInfo's focal lengths, {fx:g} and {fy:g} pixels, cannot be true of a "
            f"{width} x {height} picture: calibrate the camera"
        )
    across, down = cx / width - 0.5, cy / height - 0.5
    less, more = np.sort(np.abs([across, down]))
    # Another resolution's lies on the diagonal.
    if not more < (_DIAGONAL if across * down > 0 and less > _DOUBTFUL else _IMPOSSIBLE):
        raise PositionError(_off_centre(cx, cy, info))
    return fx, fy, cx, cy


def _window(info: Any, size: Size) -> tuple[tuple[int, int], tuple[float, float]]:
    """Where the picture begins on the sensor, and its pixels for each of the sensor's."""
    whole, roi = (info.width, info.height), info.roi
    left, top = roi.x_offset, roi.y_offset
    width, height = roi.width or whole[0], roi.height or whole[1]
    if left + width > whole[0] or top + height > whole[1]:
        raise PositionError(
            f"the CameraInfo's roi, {width} x {height} at {left}, {top}, does not lie in its "
            f"{whole[0]} x {whole[1]} picture"
        )
    bins = max(info.binning_x, 1), max(info.binning_y, 1)
    stated = width // bins[0], height // bins[1]
    # A picture of the whole sensor's size says that the roi is not in force, or is zoomed.
    if size != stated and (size == whole or not same_shape(stated, size)):
        how = " by its roi and binning" * (stated != whole)
        raise PositionError(
            f"the CameraInfo is for {stated[0]} x {stated[1]}{how}, and the colour image is "
            f"{size[0]} x {size[1]}: use the colour camera's own CameraInfo"
        )
    return (left, top), (size[0] / stated[0] / bins[0], size[1] / stated[1] / bins[1])


def _distortion(info: Any) -> tuple[tuple[float, ...], bool]:
    model, values = info.distortion_model.lower(), np.trim_zeros(np.array(info.d, float), "b")
    fisheye = model in _FISHEYE_MODELS and len(info.d) > 0
    if not (len(values) or fisheye):
        return (), False
    if not (fisheye or model in _OPENCV_MODELS):
        raise PositionError(
            f"the CameraInfo's distortion model, {model!r:.80}, is not plumb_bob, "
            "rational_polynomial or equidistant: use a rectified image"
        )
    lengths = [length for length in ((4,) if fisheye else _OPENCV_LENGTHS) if length >= len(values)]
    if not (lengths and np.isfinite(values).all()):
        raise PositionError(f"the CameraInfo's D cannot be true of {model}: {values!s:.200}")
    return tuple(np.pad(values, (0, lengths[0] - len(values))).tolist()), fisheye
