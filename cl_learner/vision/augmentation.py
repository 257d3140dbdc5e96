"""How a picture might look on another day: moved, in other light, blurred, covered, elsewhere.

Nothing is mirrored, and tilts stay small, as a mirrored or turned sign is another sign.
"""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cl_learner.inputs import Image, Region, shrunk
from cl_learner.vision.sample_photos import random_piece

_TILT_DEGREES, _MOST_TILT_DEGREES = 20.0, 30.0
_SKEW = 0.12
_LOOSE_ZOOM, _LOOSE_SHIFT = 0.4, 0.1
_BOXED_ZOOM, _BOXED_SHIFT = 0.16, 0.06
"""A box follows its object, so the object's size and place in it vary less."""
_ELSEWHERE, _COVERED, _BLURRED = 0.5, 0.15, 0.3
"""The shares of the views that are so."""


def altered_views(image: Image, box: Region, size: int, count: int, seed: int) -> list[Image]:
    """The box as a square of `size` pixels, and after it `count` altered copies."""
    rng, boxed = np.random.default_rng(seed), box != (0, 0, image.shape[1], image.shape[0])
    image, middle, extent = _at_working_scale(image, box, size)
    mask = _object_mask(image, middle, extent) if boxed else None
    views = [_warped(image, _pose(np.diag(size / extent), middle, np.full(2, size / 2)), size)]
    for _ in range(count):
        pose = _random_pose(rng, middle, extent, size, boxed)
        view = _warped(image, pose, size)
        if mask is not None and rng.random() < _ELSEWHERE:
            weights = cv2.warpAffine(mask, pose, (size, size))
            view = cv2.blendLinear(view, random_piece(rng, size), weights, 1 - weights)
        if rng.random() < _COVERED:
            side = int(size * rng.uniform(0.25, 0.5))
            left, top = rng.integers(0, size - side, 2)
            view[top : top + side, left : left + side] = random_piece(rng, side)
        if rng.random() < _BLURRED:
            view = _coarse(rng, view)
        views.append(_relit(rng, view))
    return views


def _at_working_scale(image: Image, box: Region, size: int) -> tuple[Image, NDArray, NDArray]:
    """The image, and the box's middle and extent in it. Warping a larger one would alias."""
    corner, extent, shape = np.array(box[:2]), np.array(box[2:]), np.array(image.shape[1::-1])
    if (scale := 1.5 * size / np.sqrt(extent.prod())) < 1:
        width, height = np.ceil(shape * scale).astype(int)
        image = shrunk(image, (int(width), int(height)))
    scales = np.array(image.shape[1::-1]) / shape
    return image, (corner + extent / 2) * scales, extent * scales


def _object_mask(image: Image, middle: NDArray, extent: NDArray) -> NDArray[np.float32]:
    """A rounded box with a soft edge: the corners of a box are seldom part of the object."""
    across, down = (
        np.abs(np.arange(length) + 0.5 - centre) * 2 / side
        for length, centre, side in zip(image.shape[1::-1], middle, extent, strict=True)
    )
    radii = np.cbrt(down[:, None] ** 3 + across**3)
    return np.clip((1.1 - radii) * 5, 0, 1).astype(np.float32)


def _random_pose(
    rng: Generator, middle: NDArray, extent: NDArray, size: int, boxed: bool
) -> NDArray:
    zoom, shift = (_BOXED_ZOOM, _BOXED_SHIFT) if boxed else (_LOOSE_ZOOM, _LOOSE_SHIFT)
    tilt = float(np.clip(rng.normal(0, _TILT_DEGREES), -_MOST_TILT_DEGREES, _MOST_TILT_DEGREES))
    turn = cv2.getRotationMatrix2D((0, 0), tilt, 1)[:, :2]
    linear = turn @ (np.eye(2) + rng.normal(0, _SKEW, (2, 2)))
    if boxed:
        extent = np.linalg.norm(linear * extent, axis=1)
    scales = size * np.exp(rng.normal(0, zoom)) / extent
    return _pose(scales[:, None] * linear, middle, size * rng.normal(0.5, shift, 2))


def _pose(linear: NDArray, source: NDArray, target: NDArray) -> NDArray:
    """Takes `source` to `target`. OpenCV counts from a pixel's centre, and they from its corner."""
    return np.column_stack([linear, target - 0.5 - linear @ (source - 0.5)])


def _warped(image: Image, pose: NDArray, size: int) -> NDArray:
    return cv2.warpAffine(image, pose, (size, size), borderMode=cv2.BORDER_REFLECT)


def _coarse(rng: Generator, view: Image) -> NDArray:
    """As from far away, or out of focus."""
    side = int(len(view) * np.exp(rng.uniform(np.log(0.18), np.log(0.6))))
    small = cv2.resize(view, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, view.shape[:2], interpolation=cv2.INTER_CUBIC)


def _relit(rng: Generator, view: Image) -> NDArray:
    # Stronger changes cost accuracy, as colour tells many objects apart.
    gains = np.exp(rng.normal(-0.07, 0.18) + rng.normal(0, 0.035, 3))
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.18))
    return cv2.LUT(view, (255 * gains * curve).clip(0, 255).astype(np.uint8)[None])
