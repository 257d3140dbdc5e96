"""Practice scenes: copies of an object, turned, resized and relit, pasted among other things."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cl_learner.detection.cells import in_whole_cells, search_scale
from cl_learner.inputs import Image, Region, crop
from cl_learner.memory.pictures import Picture
from cl_learner.vision.augmentation import Cutout, random_turn, relit
from cl_learner.vision.boxes import (
    Corners,
    around,
    box_of,
    centres,
    corners_of,
    shares_inside,
    sizes,
)
from cl_learner.vision.outline import Outline
from cl_learner.vision.rotation import Rotation
from cl_learner.vision.sample_photos import random_piece

_ON_OWN_PICTURES = 0.55
_PICTURES_TILTED, _PICTURES_ON_THEIR_SIDE = 0.4, 0.2
_PICTURE_TILT = 20.0
_OBJECTS_ON_A_PICTURE = 6
_OBJECTS_ON_CLUTTER = 7
_ATTEMPTS = 20
_SMALLEST, _LARGEST = 26, 170
"""Of a copy, in a search's pixels. Larger objects are found in smaller copies of the frame."""
_MOST_ENLARGED = 1.5
_NEAR_TAUGHT_SIZE = 0.5
_AT_THE_EDGE, _BESIDE_A_TWIN, _BLURRED = 0.12, 0.2, 0.3
"""The shares of the copies that are so."""
_FEW_PICTURES, _WITH_SURROUNDINGS = 2, 0.25
"""With so few, one wrong outline would decide all, so this share keep what lay around them."""
_CLOSE_UPS, _CLOSE_UP = 0.3, (160, 128)
"""Further small scenes, as a share of the others, and their size."""
_SCENE_RELIGHTING = 0.4
"""As a share of a copy's."""

_SIDE = 320
_PATCHES = 30
_IN_GIVEN_COLOURS = 0.15
_PAINTED = 0.55


@dataclass(frozen=True)
class Source:
    """A kept picture of an object."""

    image: Image
    outline: Outline
    scale: float
    """What a search of its frame would have resized it by."""
    twins: Sequence[Region] = ()
    """Other objects of its class that were taught in the same frame."""
    cropped: bool = False
    """Whether what lies around the box is made up."""

    @property
    def box(self) -> Region:
        return self.outline.box

    @cached_property
    def cutout(self) -> Cutout:
        return Cutout.of(self.image, self.outline)

    @cached_property
    def with_surroundings(self) -> NDArray:
        """A mask of its whole box, which fades out."""
        whole_box = np.zeros_like(self.cutout.mask)
        crop(whole_box, self.cutout.box)[:] = 255
        faded = cv2.blur(whole_box, (self.box[2] // 3 + 1, self.box[3] // 3 + 1))
        return np.maximum(cv2.add(faded, faded), self.cutout.mask)


def source_of(picture: Picture, find_size: int = 0, others: Sequence[Picture] = ()) -> Source:
    """`others` are of its class."""
    image, box, outline = picture.pixels(), picture.box, picture.outlined
    scale = (
        search_scale(*picture.frame_size, find_size) * max(picture.window[2], 1) / image.shape[1]
    )
    if picture.cropped:
        left, top = box[2] // 3, box[3] // 3
        padded = cv2.copyMakeBorder(crop(image, box), top, top, left, left, cv2.BORDER_REPLICATE)
        outline = outline.moved(box, (left, top, *box[2:]), padded.shape)
        return Source(np.asarray(padded, np.uint8), outline, scale, cropped=True)
    twins = [each.box for each in others if each.jpeg == picture.jpeg and each.box != box]
    return Source(image, outline, scale, twins)


@dataclass(frozen=True)
class PracticeScene:
    image: Image
    corners: Corners
    """Of each object. The first `unpasted` of them were in the picture already."""
    unpasted: int


def practice_scenes(sources: Sequence[Source], count: int) -> Iterator[PracticeScene]:
    """The same pictures always give the same scenes."""
    random = np.random.default_rng(0)
    whole = [each for each in sources if not each.cropped]
    own = round(count * _ON_OWN_PICTURES) if whole else 0
    for number in range(own):
        canvas, corners = _in_place(random, whole[number * len(whole) // own])
        yield _filled(random, canvas, corners, sources, _OBJECTS_ON_A_PICTURE)
    pixels = (each.cutout.image[each.cutout.mask > 0] for each in sources)
    colours = np.vstack([each[:: len(each) // 100 + 1] for each in pixels])
    for _ in range(count - own):
        canvas = clutter(random, colours)
        yield _filled(random, canvas, np.empty((0, 4)), sources, _OBJECTS_ON_CLUTTER)
    for number in range(round(count * _CLOSE_UPS)):
        yield _close_up(random, sources[number % len(sources)])


def _close_up(random: Generator, source: Source) -> PracticeScene:
    """An object that fills the smallest copy of the frame, or overflows it."""
    canvas, frame = random_piece(random, _CLOSE_UP[0])[: _CLOSE_UP[1]], np.array(_CLOSE_UP)
    linear = random_turn(random)
    linear *= (
        random.uniform(0.7, 1.5) * (frame / np.ptp(source.cutout.hull @ linear.T, axis=0)).min()
    )
    hull = source.cutout.hull @ linear.T
    box = around(frame * random.uniform(0.35, 0.65, 2), np.maximum(np.ptp(hull, axis=0), 2))
    _paste(random, canvas, source, np.column_stack([linear, box[:2] - hull.min(0)]), box)
    return PracticeScene(canvas, box.clip(0, np.tile(frame, 2))[None], 0)


def _in_place(random: Generator, source: Source) -> tuple[Image, Corners]:
    cutout = source.cutout
    scale = min(source.scale * np.exp(random.normal(0, 0.1)), 1.3 * _LARGEST / cutout.size)
    canvas, factors = in_whole_cells(source.image, scale)
    corners = corners_of([source.box, *source.twins]) * factors
    if (chance := random.random()) > 1 - _PICTURES_ON_THEIR_SIDE:
        turn = Rotation(int(random.choice([90, 270])))
        boxes = [turn.box(box_of(each), canvas.shape) for each in corners]
        return turn.image(canvas), corners_of(boxes)
    if source.twins or chance >= _PICTURES_TILTED:
        return canvas.copy(), corners
    pose = cv2.getRotationMatrix2D(tuple(centres(corners[0])), random.normal(0, _PICTURE_TILT), 1)
    hull = (cutout.hull - cutout.hull.min(0) + source.box[:2]) * factors[:2]
    hull = hull @ pose[:, :2].T + pose[:, 2]
    tilted = cv2.warpAffine(canvas, pose, canvas.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(tilted, np.uint8), np.hstack([hull.min(0), hull.max(0)])[None]


def _filled(
    random: Generator, canvas: Image, present: Corners, sources: Sequence[Source], most: int
) -> PracticeScene:
    placed, frame = present, np.array(canvas.shape[1::-1])
    for _ in range(_ATTEMPTS):
        if len(placed) >= most:
            break
        source = sources[int(random.integers(len(sources)))]
        linear = random_turn(random) * _random_size(random, source) / source.cutout.size
        hull = source.cutout.hull @ linear.T
        boxes = _random_boxes(random, hull, frame)
        visible = boxes.clip(0, np.tile(frame, 2))
        if (shares_inside(visible, placed) <= 0.05).all():
            is_doubted = len(sources) <= _FEW_PICTURES and len(boxes) == 1 and not source.cropped
            surrounded = is_doubted and random.random() < _WITH_SURROUNDINGS
            for box in boxes:
                pose = np.column_stack([linear, box[:2] - hull.min(0)])
                _paste(random, canvas, source, pose, box, surrounded)
            placed = np.vstack([placed, visible])
    return PracticeScene(relit(random, canvas, _SCENE_RELIGHTING), placed, len(present))


def _random_size(random: Generator, source: Source) -> float:
    taught = source.scale * source.cutout.size
    if random.random() < _NEAR_TAUGHT_SIZE:
        size = min(taught, 0.7 * _LARGEST) * np.exp(random.normal(0, 0.25))
        return np.clip(size, 0.7 * _SMALLEST, _LARGEST)
    largest = np.clip(_MOST_ENLARGED * taught, _SMALLEST, _LARGEST)
    return np.exp(random.uniform(np.log(_SMALLEST), np.log(largest)))


def _random_boxes(random: Generator, hull: NDArray, frame: NDArray) -> Corners:
    """Where a copy goes, and perhaps a twin right beside it."""
    extent = np.maximum(np.ptp(hull, axis=0), 2)
    margin = np.minimum(0.4 * extent, frame / 2)
    middle, chance = random.uniform(margin, frame - margin), random.random()
    if chance < _AT_THE_EDGE:
        axis, inside = random.integers(2), random.uniform(0, 0.5)
        depth = min(inside * margin[axis], frame[axis] / 2)
        middle[axis] = random.choice([depth, frame[axis] - depth])
    elif chance < _AT_THE_EDGE + _BESIDE_A_TWIN:
        _, sides, degrees = cv2.minAreaRect(hull.astype(np.float32))
        angle = np.radians(degrees + 90 * (sides[1] < sides[0]))
        step = max(min(sides) * random.uniform(1, 1.3), max(sides) * random.uniform(0.15, 0.4))
        twin = middle + step * np.array([np.cos(angle), np.sin(angle)])
        if (twin > 0).all() and (twin < frame).all():
            return around(np.array([middle, twin]), extent)
    return around(middle[None], extent)


def _paste(
    random: Generator,
    canvas: Image,
    source: Source,
    pose: NDArray,
    box: Corners,
    surrounded: bool = False,
) -> None:
    margin = sizes(box) / 3
    left, top = np.maximum(box[:2] - margin, 0).astype(int)
    right, bottom = (box[2:] + margin + 1).astype(int)
    behind = canvas[top:bottom, left:right]
    pose, size = pose - [[0, 0, left], [0, 0, top]], behind.shape[1::-1]
    copy: NDArray = relit(random, source.cutout.warped(pose, size))
    if random.random() < _BLURRED:
        copy = cv2.GaussianBlur(copy, (0, 0), random.uniform(0.5, 1.3))
    opacity = source.with_surroundings if surrounded else source.cutout.mask
    weights = cv2.blur(cv2.warpAffine(opacity, pose, size), (2, 2)).astype(np.float32) / 255
    behind[:] = cv2.blendLinear(copy, behind, weights, 1 - weights)


def clutter(random: Generator, colours: NDArray) -> Image:
    """A patchwork of photos, which stands for all the rooms that an object was never shown in.

    Drawn shapes do far worse, as they lack a camera's textures. Some patches get one of the
    `colours`, so that colour alone cannot make an object.
    """
    canvas = random_piece(random, _SIDE)
    lengths = np.exp(random.uniform(np.log(20), np.log(0.4 * _SIDE), _PATCHES)).astype(int)
    for length in sorted(lengths, reverse=True):
        x, y = random.integers(0, _SIDE - length, 2)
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
