"""How a picture or an object might look on another day: moved, turned, relit, covered, elsewhere.

Every method that learns from altered pictures gets them here.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cl_learner.inputs import Image, Region, clip, crop, shrunk
from cl_learner.vision.boxes import side_of
from cl_learner.vision.outline import Outline, filled
from cl_learner.vision.sample_photos import random_piece

_TILT_DEGREES, _MOST_TILT_DEGREES = 20.0, 30.0
_SKEW = 0.12
_LOOSE_ZOOM, _LOOSE_SHIFT = 0.4, 0.1
_BOXED_ZOOM, _BOXED_SHIFT = 0.16, 0.06
"""A box follows its object, so the object's size and place in it vary less."""
_ELSEWHERE, _COVERED, _BLURRED = 0.5, 0.15, 0.3
"""The shares of the views that are so."""

_TURNS = {10.0: 0.6, 30.0: 0.28, 120.0: 0.12}
"""Of an object to be found: standard deviations in degrees, and the share that gets each."""
_ON_ITS_SIDE = 0.15
_MIRRORED = 0.3
_CUT_OFF = 0.2
_BOX_ERROR = 0.07
_SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


@dataclass(frozen=True)
class Cutout:
    """An object and a margin around it, ready to be turned and pasted elsewhere."""

    image: Image
    box: Region
    mask: NDArray[np.uint8]
    """255 on the object."""
    hull: NDArray
    """The mask's convex hull, which gives the box of a turned copy."""

    @classmethod
    def of(cls, image: Image, outline: Outline) -> "Cutout":
        x, y, width, height = outline.box
        window = clip(image, (x - width // 3, y - height // 3, width * 5 // 3, height * 5 // 3))
        inner, mask = (
            (x - window[0], y - window[1], width, height),
            filled(outline.polygons, window),
        )
        points = np.vstack(outline.polygons).astype(np.float32)
        hull = cv2.convexHull(points)[:, 0].astype(float)
        # Stretched to the taught box, which is surer than the outline.
        extent = np.ptp(hull, axis=0)
        hull = (hull - hull.min(0)) / extent if extent.all() else _SQUARE
        return cls(crop(image, window), inner, mask, np.array(inner[:2]) + hull * inner[2:])

    @property
    def size(self) -> float:
        return side_of(self.box)

    @property
    def elongation(self) -> float:
        sides = cv2.minAreaRect(self.hull.astype(np.float32))[1]
        return max(sides) / max(min(sides), 1)

    def warped(self, pose: NDArray, size: tuple[int, ...]) -> Image:
        image: NDArray = self.image
        if (scale := abs(np.linalg.det(pose[:, :2])) ** 0.5) < 0.7:
            image = cv2.blur(image, (round(1.3 / scale) | 1,) * 2)
        return np.asarray(cv2.warpAffine(image, pose, size, borderMode=cv2.BORDER_REPLICATE))


def random_turn(rng: Generator) -> NDArray:
    """A linear map that turns, skews and perhaps mirrors an object, and about keeps its size."""
    angle = rng.normal(0, rng.choice(list(_TURNS), p=list(_TURNS.values())))
    angle += rng.choice([-90, 90]) * (rng.random() < _ON_ITS_SIDE)
    stretch, shears = np.exp(rng.normal(0, 0.12)), rng.normal(0, 0.06, 2)
    mirror = -1 if rng.random() < _MIRRORED else 1
    skew = np.array([[mirror * stretch, shears[0]], [shears[1], 1 / stretch]])
    return cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] @ skew


def box_views(cutout: Cutout, size: int, count: int, seed: int, anywhere: bool) -> list[Image]:
    """Squares of what a proposed box might hold. A larger `count` only adds to the list.

    With `anywhere` the object may be turned, cut off by the frame's edge, or in another place.
    """
    rng, views = np.random.default_rng(seed), []
    opacity = cv2.blur(cutout.mask, (2, 2))
    for _ in range(count):
        turn = random_turn(rng) if anywhere else np.eye(2)
        hull = cutout.hull @ turn.T
        edges = np.array([hull.min(0), hull.max(0)])
        moves = rng.normal(0, _BOX_ERROR, (2, 2))
        if anywhere and rng.random() < _CUT_OFF:
            lost, share = rng.uniform(0.15, 0.5), rng.choice([0, 0.5, 1])
            moves[:, rng.integers(2)] = lost * share, -lost * (1 - share)
        low, high = edges + moves * (edges[1] - edges[0])
        scales = size / np.maximum(high - low, 1)
        pose = np.column_stack([scales[:, None] * turn, (0.5 - low) * scales - 0.5])
        view: NDArray = cutout.warped(pose, (size, size))
        if anywhere and rng.random() < _ELSEWHERE:
            weights = cv2.warpAffine(opacity, pose, (size, size)).astype(np.float32) / 255
            view = cv2.blendLinear(view, random_piece(rng, size), weights, 1 - weights)
        views.append(relit(rng, _coarse(rng, view) if rng.random() < _BLURRED else view))
    return views


def altered_views(image: Image, box: Region, size: int, count: int, seed: int) -> list[Image]:
    """The box as a square of `size` pixels, and after it `count` altered copies.

    Nothing is mirrored, and tilts stay small, as a mirrored or turned sign is another sign.
    """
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
        views.append(relit(rng, view))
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


def relit(rng: Generator, view: NDArray, strength: float = 1.0) -> Image:
    # Stronger changes cost accuracy, as colour tells many objects apart.
    gains = np.exp(strength * (rng.normal(-0.07, 0.18) + rng.normal(0, 0.035, 3)))
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(strength * rng.normal(0, 0.18))
    return np.asarray(cv2.LUT(view, (255 * gains * curve).clip(0, 255).astype(np.uint8)[None]))


def mirrored_at_random(rng: Generator, pictures: NDArray) -> NDArray:
    chosen = rng.random(len(pictures)) < 0.5
    return np.where(chosen[:, None, None, None], pictures[:, :, ::-1], pictures)


def shifted_at_random(rng: Generator, pictures: NDArray, margin: int) -> NDArray:
    """Each square is padded with black, and cropped to its old size."""
    side = pictures.shape[1]
    padded = np.pad(pictures, ((0, 0), (margin, margin), (margin, margin), (0, 0)))
    corners = rng.integers(2 * margin + 1, size=(len(pictures), 2))
    return np.stack([padded[n, y : y + side, x : x + side] for n, (y, x) in enumerate(corners)])
