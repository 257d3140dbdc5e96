"""Practice scenes: copies of an object, turned, resized and relit, pasted among other things."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cl_learner.detection.cells import in_whole_cells
from cl_learner.inputs import Image, Region, crop
from cl_learner.vision.boxes import Corners, around, centres, corners_of, intersections, sizes
from cl_learner.vision.outline import outline, with_margin
from cl_learner.vision.sample_photos import random_piece

SIDE = 320
_PATCHES = 30
_IN_GIVEN_COLOURS = 0.15
_PAINTED = 0.55


def clutter(random: Generator, colours: NDArray) -> Image:
    """Some patches get one of the `colours`, so that colour alone cannot make an object."""
    canvas = random_piece(random, SIDE)
    lengths = np.exp(random.uniform(np.log(20), np.log(0.4 * SIDE), _PATCHES)).astype(int)
    for length in sorted(lengths, reverse=True):
        x, y = random.integers(0, SIDE - length, 2)
        behind, weights = canvas[y : y + length, x : x + length], _shape(random, length)
        piece = random_piece(random, length)
        if (chance := random.random()) < _IN_GIVEN_COLOURS:
            piece = _painted(piece, random.choice(colours), random.uniform(0.3, 1))
        elif chance < _PAINTED:
            piece = _painted(piece, _dull_colour(random), 0.4)
        behind[:] = cv2.blendLinear(piece, behind, weights, 1 - weights)
    return canvas


def _shape(random: Generator, side: int) -> NDArray[np.float32]:
    mask = np.zeros((side, side), np.uint8)
    extent = 0.8 * side, 0.8 * side * random.uniform(0.3, 1)
    shape = (side / 2, side / 2), extent, random.uniform(0, 180)
    if random.random() < 0.5:
        cv2.ellipse(mask, shape, 255, cv2.FILLED)
    else:
        cv2.fillConvexPoly(mask, cv2.boxPoints(shape).astype(np.int32), 255)
    return np.asarray(cv2.blur(mask, (2, 2)) / 255, np.float32)


def _dull_colour(random: Generator) -> NDArray:
    grey, tint, share = random.uniform(15, 240), random.uniform(0, 255, 3), random.random() ** 2
    return grey * (1 - share) + tint * share


def _painted(piece: Image, colour: NDArray, texture: float) -> Image:
    light = cv2.blur(cv2.cvtColor(piece, cv2.COLOR_RGB2GRAY), (3, 3)).astype(np.float32)
    shading = 1 - texture + texture * light / (light.mean() + 1)
    return (shading[..., None] * colour).clip(0, 255).astype(np.uint8)


_SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


@dataclass(frozen=True)
class View:
    """A kept picture."""

    image: Image
    box: Region
    """What was taught."""
    scale: float
    """What a search of its frame would have resized it by."""
    twins: tuple[Region, ...] = ()
    """Other objects of its class that were taught in the same frame."""
    cropped: bool = False
    """Whether it lacks the room around the object."""


class Cutout:
    def __init__(self, view: View) -> None:
        self.view = view = _with_made_up_margin(view) if view.cropped else view
        x, y, width, height = view.box
        self.taught_size = view.scale * (width * height) ** 0.5
        """In a search's pixels. A size is the side of a square with the box's area."""
        self.size = (width * height) ** 0.5
        window = with_margin(view.image, view.box)
        self.image = crop(view.image, window)
        box = x - window[0], y - window[1], width, height
        self.alone = np.zeros(self.image.shape[:2], np.uint8)
        """How opaque each pixel is, if only the object is pasted."""
        crop(self.alone, box)[:] = 255 * outline(view.image, view.box)
        whole_box = np.zeros_like(self.alone)
        crop(whole_box, box)[:] = 255
        faded = cv2.blur(whole_box, (width // 3 + 1, height // 3 + 1))
        self.with_surroundings = np.maximum(cv2.add(faded, faded), self.alone)
        """An outline is never exact, so some copies keep what lay around them."""
        hull = cv2.convexHull(cv2.findNonZero(self.alone))[:, 0].astype(float)
        # Stretched to the taught box, which is surer than the outline.
        extent = np.ptp(hull, axis=0)
        hull = (hull - hull.min(0)) / extent if extent.all() else _SQUARE
        self.hull = np.array(box[:2]) + hull * box[2:]
        if view.cropped:
            self.alone = self.with_surroundings


def _with_made_up_margin(view: View) -> View:
    """Pasted as it is, a crop would teach that the object is a sharp rectangle."""
    *_, width, height = view.box
    left, top = width // 3, height // 3
    image = cv2.copyMakeBorder(
        crop(view.image, view.box), top, top, left, left, cv2.BORDER_REPLICATE
    )
    return replace(view, image=np.asarray(image, np.uint8), box=(left, top, width, height))


def colours_of(cutouts: Sequence[Cutout]) -> NDArray[np.uint8]:
    """About a hundred of each one's pixels."""
    pixels = (each.image[each.alone > 0] for each in cutouts)
    return np.vstack([each[:: len(each) // 100 + 1] for each in pixels])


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
