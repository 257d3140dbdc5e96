"""Keeps a box on the object that is being taught, while someone moves and turns it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.finding.boxes import (
    Corners,
    around,
    box_of,
    centres,
    corners_of,
    overlaps,
    region_of_box,
    sizes,
)
from cl_learner.finding.following import Glimpse, followed
from cl_learner.finding.outline import outline
from cl_learner.inputs import Image, Region, clip, crop

_WIDTH = 240
_BINS = 12
_ADAPTATION = 0.08
_LEAST_AGREEMENT = 0.5
_LEAST_PRESENCE = 0.4


class ShownObject:
    """Optical flow follows a move but slides off a turning object, so colour corrects it."""

    def __init__(self, image: Image, region: Region) -> None:
        region = clip(image, region)
        self._glimpse = Glimpse(image)
        self._scale = min(1.0, _WIDTH / max(image.shape[:2]))
        self._box = corners_of(region)[0]
        colours = self._colours(image)
        inside = crop(colours, self._small(colours, self._box))
        mask = cv2.resize(outline(image, region), inside.shape[::-1])
        self._object = _histogram(inside[mask > 0])
        self._surroundings = self._colours_around(colours)
        likely = self._likely(colours)
        self._presence = self._share_in_box(likely)
        self._margins = None
        """From the patch of its colours to its box. None if colour does not set it apart."""
        if (patch := self._patch(likely)) is not None and self._agrees(patch):
            self._margins = (self._box - patch) / np.tile(sizes(patch), 2)

    def follow(self, image: Image) -> Region | None:
        """Its box in the next frame, or None while it is out of sight."""
        before, self._glimpse = self._glimpse, Glimpse(image)
        if before.size != self._glimpse.size:
            self._glimpse = before
            return None
        (moved,) = followed(before, self._glimpse, self._box[None])
        if moved is not None:
            self._box = moved
        colours = self._colours(image)
        likely = self._likely(colours)
        if self._margins is not None and (patch := self._patch(likely)) is not None:
            box = patch + self._margins * np.tile(sizes(patch), 2)
            if self._agrees(box):
                self._box = (self._box + 2 * box) / 3
            elif not self._present(likely, 0.8) and 0.4 < _area(box) / _area(self._box) < 2.5:
                self._box = box
        if not self._present(likely, _LEAST_PRESENCE):
            return None
        core = around(centres(self._box), 0.6 * sizes(self._box))
        seen = _histogram(crop(colours, self._small(colours, core)))
        self._object += _ADAPTATION * (seen - self._object)
        self._surroundings += _ADAPTATION * (self._colours_around(colours) - self._surroundings)
        return clip(image, region_of_box(box_of(self._box)))

    def _colours(self, image: Image) -> NDArray:
        """A small copy of the frame, with each pixel's bin in the histograms."""
        size = tuple(max(1, round(side * self._scale)) for side in image.shape[1::-1])
        levels = cv2.resize(image, size).astype(np.int32) * _BINS // 256
        return levels @ np.array([_BINS**2, _BINS, 1], np.int32)

    def _small(self, colours: NDArray, box: Corners) -> Region:
        limits = np.array(colours.shape[::-1]) - 1
        x, y, width, height = region_of_box(box_of((box * self._scale).clip(0, np.tile(limits, 2))))
        return clip(colours, (x, y, width, height))

    def _colours_around(self, colours: NDArray) -> NDArray:
        outside = np.zeros(colours.shape, np.uint8)
        crop(outside, self._small(colours, around(centres(self._box), 2.5 * sizes(self._box))))[
            :
        ] = 1
        crop(outside, self._small(colours, self._box))[:] = 0
        return _histogram(colours[outside > 0])

    def _likely(self, colours: NDArray) -> NDArray[np.uint8]:
        """1 where a pixel's colour is more usual on the object than around it."""
        odds = self._object / (self._object + 2 * self._surroundings + 1e-4)
        return (cv2.blur(odds[colours], (3, 3)) > 0.5).astype(np.uint8)

    def _patch(self, likely: NDArray) -> Corners | None:
        """The box of the connected patch that has the most pixels in or near the present box."""
        joined = cv2.morphologyEx(likely, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        count, patches, boxes, _ = cv2.connectedComponentsWithStats(joined)
        votes = np.zeros(count)
        for reach, weight in ((1.0, 1.0), (2.0, 0.05)):
            window = self._small(likely, around(centres(self._box), reach * sizes(self._box)))
            votes += weight * np.bincount(
                crop(np.asarray(patches), window).ravel(), minlength=count
            )
        votes[0] = 0
        return corners_of(boxes[votes.argmax(), :4])[0] / self._scale if votes.any() else None

    def _agrees(self, box: Corners) -> bool:
        return bool(overlaps(box[None], self._box[None])[0, 0] > _LEAST_AGREEMENT)

    def _share_in_box(self, likely: NDArray) -> float:
        return float(crop(likely, self._small(likely, self._box)).mean())

    def _present(self, likely: NDArray, share: float) -> bool:
        return self._share_in_box(likely) >= share * self._presence


def _area(box: Corners) -> float:
    return float(sizes(box).prod())


def _histogram(bins: NDArray) -> NDArray[np.float32]:
    return (np.bincount(bins.ravel(), minlength=_BINS**3) / max(bins.size, 1)).astype(np.float32)
