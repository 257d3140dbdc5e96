"""A drawn room with depth, for trying out finding without a camera."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import NDArray

from cl_learner.inputs import Image, Region
from cl_learner.spatial.camera import Pinhole
from cl_learner.spatial.position import Vector
from cl_learner.streams.synthetic import LABELS, check_drawable, colour_of, draw_shape

CAMERA = Pinhole(525.0, 525.0, 319.5, 239.5)
FRAME_SECONDS = 1 / 15
THINGS = LABELS[:4]

_SOURCE = "synthetic:room"
_WIDTH, _HEIGHT, _PAN = 640, 480, 30
_RADIUS = 0.1
_WALL_MM, _SHELF_MM = 2400, 2100
_PLACES = ((-0.3, 0.17, 0.95), (0.42, -0.28, 1.3), (0.24, 0.2, 0.8), (-0.45, -0.32, 1.6))
_POSE = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1]], float)
_TOUR_SECONDS, _TOUR_METRES = (0, 6, 10, 16, 20), (0, 0, 2.2, 2.2, 0)
_DISPLAY = {
    "yellow star": (0.0, 0.0, 0.85),
    "green square": (-0.38, -0.2, 1.0),
    "blue triangle": (0.38, 0.2, 1.0),
}


@dataclass(frozen=True)
class Thing:
    label: str
    box: Region
    position: Vector


@dataclass(frozen=True)
class RoomFrame:
    image: Image
    depth: NDArray[np.uint16]
    """In millimetres."""
    things: list[Thing]
    camera_to_world: NDArray
    """The world has z up, and the wall ahead in x."""


def is_room(source: str) -> bool:
    return source.partition("/")[0] == _SOURCE


def open_room(source: str, gap: float) -> Iterator[RoomFrame]:
    """synthetic:room has several objects; with /LABEL one is held up, and /empty has none.

    With /display three turn on the spot, so that there is time to draw a box around each. With
    /tour the objects stand still, and the camera slides away from them and back.
    """
    shown = source.partition("/")[2]
    if shown == "display":
        return on_display(gap)
    if shown == "tour":
        return on_tour(gap)
    if shown in ("", "empty"):
        return room_frames(() if shown else THINGS, gap)
    check_drawable(shown)
    return held_up(shown, gap)


def room_frames(labels: Sequence[str] = THINGS, gap: float = FRAME_SECONDS) -> Iterator[RoomFrame]:
    """Up to four objects drift about, each at its own distance."""
    room = _Room(seed=1)
    for time in itertools.count(0, gap):
        yield room.frame(
            time,
            [
                (label, (x + 0.07 * np.sin(0.6 * time + n), y + 0.04 * np.cos(0.5 * time + n), z))
                for n, (label, (x, y, z)) in enumerate(zip(labels, _PLACES, strict=False))
            ],
            spin=0.3,
        )


def held_up(label: str, gap: float = FRAME_SECONDS) -> Iterator[RoomFrame]:
    """One object is moved and turned near the middle, in another corner of the room."""
    room = _Room(seed=2)
    for time in itertools.count(0, gap):
        position = (0.06 * np.sin(1.7 * time), 0.04 * np.sin(2.3 * time), 0.8 + 0.15 * np.sin(time))
        yield room.frame(time, [(label, position)], spin=0.9)


def on_display(gap: float = FRAME_SECONDS) -> Iterator[RoomFrame]:
    room = _Room(seed=1)
    for time in itertools.count(0, gap):
        yield room.frame(time, list(_DISPLAY.items()), spin=0.9)


def on_tour(gap: float = FRAME_SECONDS) -> Iterator[RoomFrame]:
    for time in itertools.count(0, gap):
        slide = np.interp(time % _TOUR_SECONDS[-1], _TOUR_SECONDS, _TOUR_METRES)
        yield seen_from(float(slide), list(zip(THINGS, _PLACES, strict=True)))


def seen_from(slide: float, placed: Sequence[tuple[str, Vector]]) -> RoomFrame:
    """The camera has slid so many metres to the right of where the places were measured from."""
    return _first_room().frame(0, placed, spin=0, slide=slide)


class _Room:
    """Shelves of books and boxes in front of a wall."""

    def __init__(self, seed: int) -> None:
        rng, size = np.random.default_rng(seed), (_WIDTH + 2 * _PAN, _HEIGHT)
        wall = rng.normal((190, 182, 168), 5, (6, 8, 3)).astype(np.uint8)
        self._image = cv2.resize(wall, size, interpolation=cv2.INTER_CUBIC)
        self._depth = np.full(size[::-1], _WALL_MM, np.uint16)
        for floor in range(110, _HEIGHT + 1, 120):
            self._block((0, floor, size[0], floor + 9), (120, 88, 58))
            left = 0
            while left < size[0]:
                width = int(rng.integers(10, 24) if rng.random() < 0.7 else rng.integers(35, 80))
                top = floor - int(rng.integers(35, 98))
                colour = 0.55 * rng.uniform(30, 230, 3) + 0.45 * rng.uniform(40, 200)
                self._block((left, top, left + width, floor), colour)
                self._block((left + 3, top + 9, left + width - 3, top + 17), (225, 222, 210))
                left += width + int(rng.choice([2, 2, 2, 30]))

    def frame(
        self, time: float, placed: Sequence[tuple[str, Vector]], spin: float, slide: float = 0.0
    ) -> RoomFrame:
        pan = _PAN * (1 + np.sin(0.4 * time)) + CAMERA.fx * slide * 1000 / _WALL_MM
        columns = round(pan) + np.arange(_WIDTH)
        image, depth = (each.take(columns, 1, mode="wrap") for each in (self._image, self._depth))
        things, pose = [], _POSE.copy()
        pose[1, 3] = -slide
        for label, (x, y, z) in sorted(placed, key=lambda each: -each[1][2]):
            x -= slide
            stencil = PIL.Image.new("L", (_WIDTH, _HEIGHT))
            column, row = CAMERA.cx + CAMERA.fx * x / z, CAMERA.cy + CAMERA.fy * y / z
            pen = PIL.ImageDraw.Draw(stencil)
            draw_shape(pen, label, column, row, CAMERA.fx * _RADIUS / z, spin * time, 1)
            left, top, width, height = cv2.boundingRect(mask := np.asarray(stencil))
            part = np.s_[top : top + height, left : left + width]
            image[part][mask[part] > 0], depth[part][mask[part] > 0] = colour_of(label), 1000 * z
            things += [Thing(label, (left, top, width, height), (x, y, z))] if width else []
        image = np.asarray(cv2.GaussianBlur(image, (3, 3), 0), np.uint8)
        return RoomFrame(image, depth, things, pose)

    def _block(self, corners: tuple[int, int, int, int], colour: Sequence[float] | NDArray) -> None:
        left, top, right, bottom = corners
        self._image[top:bottom, left:right] = colour
        self._depth[top:bottom, left:right] = _SHELF_MM


@cache
def _first_room() -> _Room:
    return _Room(seed=1)
