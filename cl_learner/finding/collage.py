"""Practice scenes: copies of an object, turned, resized and relit, pasted among other things."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cl_learner.finding.boxes import Corners, around, centres, corners_of, intersections, sizes
from cl_learner.finding.cells import in_whole_cells
from cl_learner.finding.clutter import clutter
from cl_learner.finding.cutout import Cutout, View, colours_of
from cl_learner.inputs import Image, crop

_ON_OWN_PICTURES = 0.55
_PICTURES_TILTED = 0.5
_PICTURE_TILT = 20.0
_OBJECTS_ON_A_PICTURE = 5
_OBJECTS_ON_CLUTTER = 7
_ATTEMPTS = 20
_SMALLEST, _LARGEST = 26, 170
"""Of a copy, in a search's pixels. Larger objects are found in a smaller copy of the frame."""
_MOST_ENLARGED = 1.5
_NEAR_TAUGHT_SIZE = 0.5
_TILTS = {10.0: 0.4, 30.0: 0.4, 90.0: 0.2}
"""Standard deviations in degrees, and the share of copies that get each."""
_MIRRORED = 0.4
_WITH_SURROUNDINGS = 0.5
_SCENE_RELIGHTING = 0.4
"""As a share of a copy's."""


@dataclass(frozen=True)
class Collage:
    image: Image
    corners: Corners
    """Of each object. The first `unpasted` of them were in the picture already."""
    unpasted: int


def collages(
    cutouts: Sequence[Cutout], empty_scenes: Sequence[View], count: int
) -> Iterator[Collage]:
    """The same pictures always give the same scenes."""
    random = np.random.default_rng(0)
    whole, nothing = [each for each in cutouts if not each.view.cropped], np.empty((0, 4))
    own = round(count * _ON_OWN_PICTURES) if whole else 0
    for number in range(own):
        canvas, corners = _in_place(random, whole[number * len(whole) // own])
        yield _filled(random, canvas, corners, cutouts, _OBJECTS_ON_A_PICTURE)
    colours = colours_of(cutouts)
    for _ in range(count - own):
        yield _filled(random, clutter(random, colours), nothing, cutouts, _OBJECTS_ON_CLUTTER)
    for view in empty_scenes:
        yield _filled(random, plain(view), nothing, cutouts, _OBJECTS_ON_A_PICTURE // 2)


def plain(view: View) -> Image:
    """What was taught of an empty scene, as a search sees it."""
    return in_whole_cells(crop(view.image, view.box), view.scale)[0].copy()


def _in_place(random: Generator, cutout: Cutout) -> tuple[Image, Corners]:
    view = cutout.view
    largest = 1.3 * _LARGEST / cutout.size
    scale = min(view.scale * np.exp(random.normal(0, 0.1)), largest)
    canvas, factors = in_whole_cells(view.image, scale)
    corners = corners_of([view.box, *view.twins]) * factors
    if view.twins or random.random() >= _PICTURES_TILTED:
        return canvas.copy(), corners
    pose = cv2.getRotationMatrix2D(tuple(centres(corners[0])), random.normal(0, _PICTURE_TILT), 1)
    hull = (cutout.hull - cutout.hull.min(0) + view.box[:2]) * factors[:2]
    hull = hull @ pose[:, :2].T + pose[:, 2]
    tilted = cv2.warpAffine(canvas, pose, canvas.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(tilted, np.uint8), np.hstack([hull.min(0), hull.max(0)])[None]


def _filled(
    random: Generator, canvas: Image, present: Corners, cutouts: Sequence[Cutout], most: int
) -> Collage:
    placed = present
    for _ in range(_ATTEMPTS):
        if len(placed) >= most:
            break
        cutout = cutouts[int(random.integers(len(cutouts)))]
        pose, corners = _random_pose(random, cutout, np.array(canvas.shape[1::-1]))
        smaller = np.minimum(sizes(placed).prod(1), sizes(corners).prod())
        if (intersections(corners[None], placed) <= 0.05 * smaller).all():
            _paste(random, canvas, cutout, pose, corners)
            placed = np.vstack([placed, corners])
    return Collage(_relit(random, canvas, _SCENE_RELIGHTING), placed, len(present))


def _random_pose(random: Generator, cutout: Cutout, frame: NDArray) -> tuple[NDArray, Corners]:
    """The affine map from the cutout to the scene, and the box that it gives."""
    if random.random() < _NEAR_TAUGHT_SIZE:
        size = min(cutout.taught_size, 0.7 * _LARGEST) * np.exp(random.normal(0, 0.25))
        size = np.clip(size, 0.7 * _SMALLEST, _LARGEST)
    else:
        largest = np.clip(_MOST_ENLARGED * cutout.taught_size, _SMALLEST, _LARGEST)
        size = np.exp(random.uniform(np.log(_SMALLEST), np.log(largest)))
    angle = random.normal(0, random.choice(list(_TILTS), p=list(_TILTS.values())))
    stretch, shears = np.exp(random.normal(0, 0.12)), random.normal(0, 0.06, 2)
    mirror = -1 if random.random() < _MIRRORED else 1
    skew = np.array([[mirror * stretch, shears[0]], [shears[1], 1 / stretch]])
    linear = cv2.getRotationMatrix2D((0, 0), angle, size / cutout.size)[:, :2] @ skew
    hull = cutout.hull @ linear.T
    extent = np.ptp(hull, axis=0)
    margin = np.minimum(0.4 * extent, frame / 2)
    corners = around(random.uniform(margin, frame - margin), extent)
    return np.column_stack([linear, corners[:2] - hull.min(0)]), corners


def _paste(
    random: Generator, canvas: Image, cutout: Cutout, pose: NDArray, corners: Corners
) -> None:
    margin = sizes(corners) / 3
    left, top = np.maximum(corners[:2] - margin, 0).astype(int)
    right, bottom = (corners[2:] + margin + 1).astype(int)
    behind, image = canvas[top:bottom, left:right], cutout.image
    pose, size = pose - [[0, 0, left], [0, 0, top]], behind.shape[1::-1]
    if (scale := abs(np.linalg.det(pose[:, :2])) ** 0.5) < 0.7:
        image = np.asarray(cv2.blur(image, (round(1.3 / scale) | 1,) * 2), np.uint8)
    opacity = cutout.with_surroundings if random.random() < _WITH_SURROUNDINGS else cutout.alone
    copy = _relit(random, cv2.warpAffine(image, pose, size, borderMode=cv2.BORDER_REPLICATE), 1.0)
    weights = cv2.blur(cv2.warpAffine(opacity, pose, size), (2, 2)).astype(np.float32) / 255
    behind[:] = cv2.blendLinear(copy, behind, weights, 1 - weights)


def _relit(random: Generator, image: NDArray, strength: float) -> Image:
    gains = np.exp(strength * (random.normal(0, 0.18) + random.normal(0, 0.04, 3)))
    gamma = np.exp(strength * random.normal(0, 0.2))
    table = 255 * gains * (np.arange(256)[:, None] / 255) ** gamma + strength * random.normal(0, 6)
    lit = cv2.LUT(image, table.clip(0, 255).astype(np.uint8)[None])
    if random.random() < 0.3 * strength:
        lit = cv2.GaussianBlur(lit, (0, 0), random.uniform(0.5, 1.3))
    return np.asarray(lit, np.uint8)
