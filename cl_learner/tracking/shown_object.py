"""Keeps a box on the object that is being taught, while someone moves and turns it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image, Region, clip, crop
from cl_learner.tracking.flow import GreyFrame, followed
from cl_learner.vision.boxes import (
    Corners,
    around,
    box_of,
    centres,
    corners_of,
    overlaps,
    region_of_box,
    sizes,
)
from cl_learner.vision.outline import outline

_WIDTH = 240
_BINS = 12
_ADAPTATION = 0.01
_FADING = 0.98
_SURROUNDINGS_WEIGHT = 6
"""About their area, in boxes: a colour is the object's if most pixels that have it are."""
_REACH = 1.4
"""How far a patch may stick out of the box, so that a neighbour cannot drag it away."""
_CORE = 0.4
_JOINING_BLOCK = np.ones((5, 5), np.uint8)
_RARE = 2e-3
"""A colour with a smaller share of the object does not count as its own."""
_PULL = 0.5
_SET_APART = 0.75
_LEAST_AGREEMENT = 0.6
_LEAST_PRESENCE = 0.3


class ShownObject:
    """Optical flow follows a move but slides off a turning object, so colour corrects it."""

    def __init__(self, image: Image, region: Region) -> None:
        region = clip(image, region)
        self._grey = GreyFrame(image)
        self._scale = min(1.0, _WIDTH / max(image.shape[:2]))
        self._box = corners_of(region)[0]
        colours = self._colours(image)
        inside = crop(colours, self._window(colours))
        mask = cv2.resize(outline(image, region), inside.shape[::-1])
        self._object = _histogram(inside[mask > 0])
        self._surroundings = self._colours_around(colours)
        likely = self._likely(colours)
        self._presence = self._share_in_box(likely)
        self._in_sight = True
        self._margins = None
        """From the patch of its colours to its box. None if colour does not set it apart."""
        if (patch := self._patch(likely, _REACH)) is not None and self._agrees(patch, _SET_APART):
            self._margins = (self._box - patch) / np.tile(sizes(patch), 2)

    def follow(self, image: Image, by_depth: Region | None = None) -> Region | None:
        """Its box in the next frame, or None while it is out of sight.

        `by_depth` is the box of something that stands clear. It wins if it is the same thing.
        """
        before, self._grey = self._grey, GreyFrame(image)
        if before.size != self._grey.size:
            self._grey = before
            return None
        (moved,) = followed(before, self._grey, self._box[None])
        if moved is not None:
            self._box = moved
        colours = self._colours(image)
        likely = self._likely(colours)
        if by_depth and self._agrees(clear := corners_of(by_depth)[0], _LEAST_AGREEMENT):
            self._box = clear
        else:
            self._correct(likely)
        unbroken = self._in_sight and moved is not None and self._margins is None
        self._in_sight = unbroken or self._present(likely, _LEAST_PRESENCE)
        if not self._in_sight:
            return None
        seen = _histogram(crop(colours, self._window(colours, _CORE)))
        self._object += _ADAPTATION * (seen - self._object)
        self._surroundings = np.maximum(_FADING * self._surroundings, self._colours_around(colours))
        return clip(image, region_of_box(box_of(self._box)))

    def _correct(self, likely: NDArray) -> None:
        if self._margins is None:
            return
        slipped = not self._present(likely, 0.7)
        patch = self._patch(likely, 3.0 if slipped else _REACH)
        if patch is None:
            return
        box = patch + self._margins * np.tile(sizes(patch), 2)
        if self._agrees(box, _LEAST_AGREEMENT):
            self._box = self._box + _PULL * (box - self._box)
        elif slipped and 0.5 < _area(box) / _area(self._box) < 2:
            self._box = box

    def _colours(self, image: Image) -> NDArray:
        """A small copy of the frame, with each pixel's bin in the histograms."""
        size = tuple(max(1, round(side * self._scale)) for side in image.shape[1::-1])
        levels = cv2.resize(image, size).astype(np.int32) * _BINS // 256
        return levels @ np.array([_BINS**2, _BINS, 1], np.int32)

    def _window(self, colours: NDArray, times: float = 1.0) -> Region:
        """The box at that many times its size, in the small copy."""
        box = around(centres(self._box), times * sizes(self._box))
        limits = np.array(colours.shape[::-1]) - 1
        x, y, width, height = region_of_box(box_of((box * self._scale).clip(0, np.tile(limits, 2))))
        return clip(colours, (x, y, width, height))

    def _colours_around(self, colours: NDArray) -> NDArray:
        outside = np.zeros(colours.shape, np.uint8)
        crop(outside, self._window(colours, 2.5))[:] = 1
        crop(outside, self._window(colours))[:] = 0
        return _histogram(colours[outside > 0])

    def _likely(self, colours: NDArray) -> NDArray[np.uint8]:
        """1 where a pixel's colour is more usual on the object than around it."""
        odds = self._object / (self._object + _SURROUNDINGS_WEIGHT * self._surroundings + _RARE)
        return (cv2.blur(odds[colours], (3, 3)) > 0.5).astype(np.uint8)

    def _patch(self, likely: NDArray, reach: float) -> Corners | None:
        """The box of the largest connected patch within that many box sizes."""
        window = self._window(likely, reach)
        joined = cv2.morphologyEx(crop(likely, window), cv2.MORPH_CLOSE, _JOINING_BLOCK)
        count, _, facts, _ = cv2.connectedComponentsWithStats(joined)
        if count == 1:
            return None
        largest = facts[1 + facts[1:, cv2.CC_STAT_AREA].argmax(), :4]
        return (corners_of(largest)[0] + window[:2] * 2) / self._scale

    def _agrees(self, box: Corners, least: float) -> bool:
        return bool(overlaps(box[None], self._box[None])[0, 0] > least)

    def _share_in_box(self, likely: NDArray) -> float:
        return float(crop(likely, self._window(likely)).mean())

    def _present(self, likely: NDArray, share: float) -> bool:
        return self._share_in_box(likely) >= share * self._presence


def _area(box: Corners) -> float:
    return float(sizes(box).prod())


def _histogram(bins: NDArray) -> NDArray[np.float32]:
    return (np.bincount(bins.ravel(), minlength=_BINS**3) / max(bins.size, 1)).astype(np.float32)
