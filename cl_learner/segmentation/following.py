"""Follows an outlined object through a take, with SAM 2.1's memory of earlier frames."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from cl_learner.inputs import Image, Region, clip
from cl_learner.segmentation.network import BOTTOM_RIGHT, SMALL, TOP_LEFT, Mask, Network, Window
from cl_learner.vision.boxes import centres, corners_of, side_of
from cl_learner.vision.outline import Outline, filled

_WINDOW, _LEAST_WINDOW = 4.0, 1.8
"""In sides of a square with the object's usual area, and in its box's longest side."""
_ZOOMS_WHILE_LOST = (1.0, 1.5, 1.0, 2.5, 1.0, 5.0)
"""It mostly reappears where it vanished, and a wide window shows it too small to be sure."""
_WIDER, _CLOSER = 1.5, 0.65
_SEEN, _LEARNED, _REMEMBERED, _SURE = 0.3, 0.4, 0.5, 0.6
"""The least quality of a mask that is so."""
_LEAST_SIZE = 0.4
"""As a share of the usual size. What is smaller is the last bit of a hidden object."""
_SIZE_CHANGE, _LEAST_USUAL_SIZE = 0.3, 0.6
_MEMORIES, _POINTERS = 6, 8
_FIRST_SLOT, _OLDEST_AGE = 6, 15


class _Found(NamedTuple):
    window: Window
    mask: Mask
    outline: Outline


class Following:
    """For one thread at a time. The network sees only a window that moves with the object."""

    def __init__(self, network: Network, image: Image, outline: Outline) -> None:
        self._network = network
        self._last = outline
        self._size = self._first_size = side_of(outline.box)
        self._frames = self._lost_frames = 0
        window = self._look(image, outline.box, 1.0)
        mask = filled(outline.polygons, window.region) / 255
        prompted = window.prompt(corners_of(outline.box), [TOP_LEFT, BOTTOM_RIGHT])
        self._first = window.remember(mask), prompted[0].pointer
        self._recent: deque[tuple[NDArray, NDArray]] = deque(maxlen=_POINTERS)
        """The newest first."""

    def follow(self, image: Image) -> Outline | None:
        """None while it is out of sight."""
        if image.shape[:2] != self._last.shape:
            self._rescale(image)
        self._frames += 1
        found = self._best_in(image)
        if not found or found.mask.quality < _SEEN:
            self._lost_frames += 1
            return None
        window, mask, self._last = found
        size, usual, self._lost_frames = side_of(self._last.box), self._size, 0
        self._size += _SIZE_CHANGE * (size - usual)
        self._size = max(self._size, _LEAST_USUAL_SIZE * self._first_size)
        if mask.quality > _REMEMBERED:
            memory = window.remember(expit(cv2.resize(mask.logits, (SMALL, SMALL))))
            self._recent.appendleft((memory, mask.pointer))
        return self._last if mask.quality > _LEARNED and size > _LEAST_SIZE * usual else None

    def _best_in(self, image: Image) -> _Found | None:
        """What is doubtful gets a second look, with the window centred on it."""
        zoom = _ZOOMS_WHILE_LOST[self._lost_frames % len(_ZOOMS_WHILE_LOST)]
        if not (first := self._search(image, self._last.box, zoom)):
            return None
        is_cut = first.window.cuts(first.outline)
        if zoom == 1 and not is_cut and first.mask.quality > _SURE:
            return first
        zoom = 1.0 if zoom > 1 else _WIDER if is_cut else _CLOSER
        second = self._search(image, first.outline.box, zoom)
        return second if second and (is_cut or second.mask.quality > first.mask.quality) else first

    def _look(self, image: Image, box: Region, zoom: float) -> Window:
        extent = zoom * max(_WINDOW * self._size, _LEAST_WINDOW * max(box[2:]))
        return self._network.look(image, centres(corners_of(box)[0]), extent, SMALL)

    def _search(self, image: Image, box: Region, zoom: float) -> _Found | None:
        memories, pointers = map(np.array, zip(self._first, *self._recent, strict=True))
        memories, window = memories[: 1 + _MEMORIES], self._look(image, box, zoom)
        mask = window.track(
            memories=memories,
            slots=np.array([_FIRST_SLOT, *range(len(memories) - 1)]),
            pointers=pointers,
            ages=np.array([min(self._frames, _OLDEST_AGE), *range(1, len(pointers))], np.float32),
        )
        outline = window.outline(mask) if mask else None
        return _Found(window, mask, outline) if mask and outline else None

    def _rescale(self, image: Image) -> None:
        """The camera's resolution has changed."""
        before, after = (0, 0, *self._last.shape[::-1]), clip(image, None)
        self._last = self._last.moved(before, after, image.shape)
        scale = side_of(after) / side_of(before)
        self._size, self._first_size = scale * self._size, scale * self._first_size
