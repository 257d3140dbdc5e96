"""Where in 3D the object in a box is, from an aligned depth image."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.finding.planes import on_largest_plane
from cl_learner.inputs import Box
from cl_learner.vision.depth import Depth

Vector = tuple[float, float, float]

_SAMPLES = 48
_WINDOW = 1.5
"""The box and a band around it, in box sizes."""
_THICKNESS = 0.5
"""How far one object's surface may lie from its middle in depth, as a share of its size."""
_NOISE = 0.015
"""The least such distance, as a share of the range."""
_LEAST_SHARE = 0.15
_LEAST_CONTRAST = 0.12
_CLEAR_LEAD = 1.5
_STEP = 0.018
_STICKING_OUT = 0.1
_PLANE_TOLERANCE = 0.01
_STILL_FITTING = 0.8
_FLAT_SHARE = 0.6
_LEAST_SPAN = 0.75


@dataclass(frozen=True)
class Pinhole:
    """A rectified camera's focal lengths and principal point, in the colour image's pixels."""

    fx: float
    fy: float
    cx: float
    cy: float


@dataclass(frozen=True)
class Placement:
    """In metres, in the optical frame: x to the right, y down and z forward."""

    position: Vector
    """The middle of the surface that the camera sees."""
    size: Vector
    """Width and height, and the depth of that surface."""
    spots: NDArray = field(compare=False, repr=False)
    """Where in its box that surface was read: across and down, from -1 to 1."""


@dataclass(frozen=True)
class NoPosition:
    reason: str


@dataclass(frozen=True)
class _Layer:
    """The samples that lie at about one distance."""

    distance: float
    members: NDArray[np.bool_]
    contrast: float
    """Its share of the box, less its share of the band: a passing arm continues outside."""
    spans_box: bool


_STEPS = ((np.arange(_SAMPLES) + 0.5) * 2 / _SAMPLES - 1) * _WINDOW
_ACROSS, _DOWN = np.meshgrid(_STEPS, _STEPS)
_REACH = np.maximum(np.abs(_ACROSS), np.abs(_DOWN))
_INSIDE = np.abs(_ACROSS) ** 3 + np.abs(_DOWN) ** 3 < 1
_BAND = _REACH > 1.15


def locate(
    box: Box,
    depth: Depth,
    camera: Pinhole,
    frame_size: tuple[int, int],
    earlier: Placement | None = None,
) -> Placement | NoPosition:
    """`frame_size` is the colour image's. The depth image may be that at another scale.

    `earlier` is the same object's placement a moment ago. Where it still fits, it saves much time.
    """
    x, y, width, height = map(float, box)

    def pixels(across: NDArray, down: NDArray) -> tuple[NDArray, NDArray]:
        return x + (1 + across) * width / 2, y + (1 + down) * height / 2

    def distances_at(across: NDArray, down: NDArray) -> NDArray:
        columns, rows = pixels(across, down)
        return depth.at(columns / frame_size[0], rows / frame_size[1])

    def placed(spots: NDArray, z: NDArray) -> Placement:
        columns, rows = pixels(*spots)
        # A pixel's index is its middle, half a pixel past the corner that boxes are counted from.
        across, down = (columns - 0.5 - camera.cx) / camera.fx, (rows - 0.5 - camera.cy) / camera.fy
        points = np.sort([across * z, down * z, z])
        (*sideways, middle), rim = points[:, len(z) // 2].tolist(), len(z) // 20
        thickness = float(points[2, -1 - rim] - points[2, rim])
        # A found box is often a little loose, and the readings show by how much.
        wide, high = (np.ptp(spots, axis=1) / 2 + _WINDOW / _SAMPLES).clip(_LEAST_SPAN, 1).tolist()
        size = wide * width / camera.fx * middle, high * height / camera.fy * middle, thickness
        return Placement((sideways[0], sideways[1], middle), size, spots)

    if earlier:
        z, before = distances_at(*earlier.spots), earlier.position[2]
        near = np.abs(z - before) < earlier.size[2] + _NOISE * before
        if near.mean() > _STILL_FITTING:
            return replace(placed(earlier.spots[:, near], z[near]), spots=earlier.spots)
    distances = distances_at(_ACROSS, _DOWN)
    size_at_one_metre = (width * height / (camera.fx * camera.fy)) ** 0.5
    readings = _object_readings(distances, max(_THICKNESS * size_at_one_metre, _NOISE))
    if isinstance(readings, NoPosition):
        return readings
    chosen = readings & _INSIDE
    return placed(np.stack([_ACROSS[chosen], _DOWN[chosen]]), distances[chosen])


def _layers(distances: NDArray, plane: NDArray, tolerance: float) -> list[_Layer]:
    """The distances at which much of the box lies, apart from the plane."""
    layers, free = [], np.isfinite(distances) & ~plane
    band = _BAND & np.isfinite(distances)
    while len(values := np.sort(distances[free & _INSIDE])):
        low, high = (np.searchsorted(values, values * (1 + s * tolerance / 2)) for s in (-1, 1))
        fullest = (high - low).argmax()
        distance = float(np.median(values[low[fullest] : high[fullest] + 1]))
        members = free & (np.abs(distances - distance) <= tolerance * distance)
        if (share := members[_INSIDE].mean()) < _LEAST_SHARE:
            break
        own = members & _INSIDE
        span = min(np.ptp(_ACROSS[own]), np.ptp(_DOWN[own])) / 2
        outside = members[band].mean() if band.any() else 0.0
        layers.append(_Layer(distance, members, share - outside, span > _LEAST_SPAN))
        free = free & ~members
    return layers


def _object_readings(distances: NDArray, tolerance: float) -> NDArray[np.bool_] | NoPosition:
    band = _BAND & np.isfinite(distances)
    plane = on_largest_plane(_ACROSS, _DOWN, distances, band, _PLANE_TOLERANCE)
    layers = _layers(distances, plane, tolerance)
    apart = sorted((e for e in layers if e.contrast > _LEAST_CONTRAST), key=lambda e: -e.contrast)
    # What fills only a part of the box stands in front of the object, or behind it.
    likely = [layer for layer in apart if layer.spans_box]
    if not likely and plane[_INSIDE].mean() > _FLAT_SHARE:
        # It lies flat on a table or hangs on a wall, unless the plane is what hides it.
        nearest = distances[plane & _INSIDE].min()
        if all(layer.distance < nearest for layer in layers):
            return plane
    if not (likely := likely or apart):
        return NoPosition("the box has too little depth")
    if len(likely) > 1 and likely[0].contrast < _CLEAR_LEAD * likely[1].contrast:
        return NoPosition("the box holds things at several distances")
    return _without_neighbours(likely[0].members, distances)


def _without_neighbours(members: NDArray, distances: NDArray) -> NDArray[np.bool_]:
    """What leans on the object is about as far, but a step parts them, and it sticks out."""
    known = np.where(members, distances, 1e3).astype(np.float32)
    smooth = members & (known - cv2.erode(known, np.ones((3, 3), np.uint8)) < _STEP * known)
    count, pieces = cv2.connectedComponents(smooth.astype(np.uint8), connectivity=4)
    inside, outside = (np.bincount(pieces[part], minlength=count) for part in (_INSIDE, _BAND))
    own = smooth & (outside < _STICKING_OUT * inside)[pieces]
    return own if own[_INSIDE].mean() > _LEAST_SHARE else members
