"""Where in 3D the object in a box is, from an aligned depth image."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import PositionError
from cl_learner.inputs import Box
from cl_learner.spatial.camera import Pinhole, Size
from cl_learner.spatial.depth import Depth, on_largest_plane
from cl_learner.vision.outline import Outline, filled

Vector = tuple[float, float, float]
Mask = NDArray[np.bool_]

_SAMPLES = 48
_WINDOW = 1.5
"""The box and a band around it, in box sizes."""
_THICKNESS = 0.5
"""How far one object's surface may lie from its middle in depth, as a share of its size."""
_NOISE = 0.015
"""The least such distance, as a share of the range."""
_LEAST_SHARE = 0.15
_LEAST_CONTRAST = 0.12
_SURE_CONTRAST = 0.5
_CLEAR_LEAD = 1.5
_STEP = 0.018
_STICKING_OUT = 0.1
_PLANE_TOLERANCE = 0.01
_STILL_FITTING, _STILL_OUTLINED = 0.8, 0.3
"""Of the spots. A box that shifts by a few pixels takes most of them off a pen."""
_LEAST_OUTLINED = 0.5
_FLAT_SHARE = 0.6
_LEAST_SPAN = 0.75
_CLEAR_GAP = 0.04
"""Two distances that differ by this share are not one surface's noise."""
_LEAST_READINGS = 12
_THIN = 5
"""In samples along the box's longer side."""
_THIN_SPAN = 0.35

_TOO_LITTLE = "the box has too little depth: the object may be too near or far, shiny or clear"
_SEVERAL = "the box holds things at several distances"
_LENS = (
    "the CameraInfo's lens distortion does not hold in this part of the picture: calibrate the "
    "camera again, out to its corners"
)


@dataclass(frozen=True)
class Placement:
    """In metres, in the optical frame: x to the right, y down and z forward."""

    position: Vector
    """The middle of the surface that the camera sees."""
    size: Vector
    """Width and height, and the depth of that surface."""
    spots: NDArray = field(compare=False, repr=False)
    """Where in its box that surface was read: across and down, from -1 to 1."""
    by_outline: bool = False


class _Ambiguous(PositionError):
    """Several things lie in the box, and an outline would tell which is meant."""


@dataclass(frozen=True)
class _Layer:
    """The samples that lie at about one distance."""

    distance: float
    members: Mask
    contrast: float
    """Its share of the box, less its share of the band: a passing arm continues outside."""
    spans_box: bool


_STEPS = ((np.arange(_SAMPLES) + 0.5) * 2 / _SAMPLES - 1) * _WINDOW
_ACROSS, _DOWN = np.meshgrid(_STEPS, _STEPS)
_REACH = np.maximum(np.abs(_ACROSS), np.abs(_DOWN))
_CENTRE, _BOX, _BAND = _REACH < 0.2, _REACH < 1, _REACH > 1.15
_INSIDE = np.abs(_ACROSS) ** 3 + np.abs(_DOWN) ** 3 < 1


def pixels_of(box: Box, across: NDArray, down: NDArray) -> tuple[NDArray, NDArray]:
    """Of places in the box, which run from -1 to 1."""
    x, y, width, height = map(float, box)
    return x + (1 + across) * width / 2, y + (1 + down) * height / 2


def locate(
    box: Box,
    depth: Depth,
    camera: Pinhole,
    frame_size: Size,
    earlier: Placement | None = None,
    outline: Callable[[], Outline | None] | None = None,
) -> Placement:
    """`frame_size` is the colour image's. The depth image may be that at another scale.

    `earlier` is the same object's placement a moment ago. Where it still fits, it saves much time.
    `outline` is slow, and is called only if depth alone does not tell which thing the box means.
    Raises PositionError if the depth does not tell where the object is.
    """

    def distances_at(across: NDArray, down: NDArray) -> NDArray:
        columns, rows = pixels_of(box, across, down)
        return depth.at(columns / frame_size[0], rows / frame_size[1])

    def rays(spots: NDArray) -> NDArray:
        # A pixel's index is its middle, half a pixel past the corner that boxes are counted from.
        if np.isnan(found := camera.rays(*np.subtract(pixels_of(box, *spots), 0.5))).any():
            raise PositionError(_LENS)
        return found

    def placed(spots: NDArray, z: NDArray) -> Placement:
        directions = rays(spots)
        points = np.sort([*directions * z, z])
        *sideways, middle = points[:, [(len(z) - 1) // 2, len(z) // 2]].mean(1).tolist()
        rim = len(z) // 20
        thickness = float(points[2, -1 - rim] - points[2, rim])
        # A found box is often a little loose, and the readings show by how much.
        shares = (np.ptp(directions, axis=1) / extents + _WINDOW / _SAMPLES).clip(_LEAST_SPAN, 1)
        wide, high = (shares * extents * middle).tolist()
        return Placement((sideways[0], sideways[1], middle), (wide, high, thickness), spots)

    across, down = rays(np.array([[-1, 1, 0, 0], [0, 0, -1, 1]]))
    extents = np.abs([across[1] - across[0], down[3] - down[2]])
    if earlier:
        z, before = distances_at(*earlier.spots), earlier.position[2]
        near = np.abs(z - before) < earlier.size[2] + _NOISE * before
        if near.mean() > (_STILL_OUTLINED if earlier.by_outline else _STILL_FITTING):
            now = placed(earlier.spots[:, near], z[near])
            return replace(now, spots=earlier.spots, by_outline=earlier.by_outline)
    distances = distances_at(_ACROSS, _DOWN)
    tolerance = max(_THICKNESS * extents.prod() ** 0.5, _NOISE)
    try:
        chosen = _object_readings(distances, tolerance, box[2:])
    except _Ambiguous:
        if not (outline and (found := outline())):
            raise
        *pixels, z = readings_in(found, depth, _SAMPLES**2 // 4)
        # The segmenter may have taken what lies behind a thin object.
        if (distances[_REACH < 0.5] < np.median(z) * (1 - 2 * _CLEAR_GAP)).sum() > 3:
            raise
        spots = 2 * (np.transpose(pixels) - box[:2]) / box[2:] - 1
        return replace(placed(spots.T, z), by_outline=True)
    return placed(np.stack([_ACROSS[chosen], _DOWN[chosen]]), distances[chosen])


def readings_in(
    outline: Outline, depth: Depth, most: int = 100_000
) -> tuple[NDArray, NDArray, NDArray]:
    """Columns, rows and distances of the object's own surface. Raises PositionError."""
    x, y, width, height = outline.box
    mask = filled(outline.polygons, outline.box) > 0
    step = max(1, round((mask.sum() / most) ** 0.5))
    rows, columns = np.mgrid[y : y + height : step, x : x + width : step] + 0.5
    mask = mask[::step, ::step]
    distances = np.where(
        mask, depth.at(columns / outline.shape[1], rows / outline.shape[0]), np.nan
    )
    known, patch = np.isfinite(distances), np.ones((3, 3), np.uint8)
    if known.sum() < max(_LEAST_READINGS, _LEAST_OUTLINED * mask.sum()):
        raise PositionError(_TOO_LITTLE)
    # Depth cameras put stray points between an edge and what lies behind it.
    nearest = cv2.erode(np.where(known, distances, np.inf).astype(np.float32), patch)
    smooth = distances - nearest < _STEP * step * distances
    values = np.sort(distances[smooth])
    groups = np.split(values, 1 + np.flatnonzero(values[1:] > values[:-1] * (1 + _STEP)))
    own = max(groups, key=len)
    if len(own) < max(_LEAST_READINGS, _LEAST_OUTLINED * known.sum()):
        raise PositionError(_SEVERAL)
    chosen = smooth & (distances >= own[0]) & (distances <= own[-1])
    return columns[chosen], rows[chosen], distances[chosen]


def _layers(distances: NDArray, plane: Mask, tolerance: float) -> list[_Layer]:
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


def _object_readings(distances: NDArray, tolerance: float, sides: tuple[float, float]) -> Mask:
    known = np.isfinite(distances)
    plane = on_largest_plane(_ACROSS, _DOWN, distances, _BAND & known, _PLANE_TOLERANCE)
    layers = _layers(distances, plane, tolerance)
    apart = sorted((e for e in layers if e.contrast > _LEAST_CONTRAST), key=lambda e: -e.contrast)
    # What fills only a part of the box stands in front of the object, or behind it.
    likely = [layer for layer in apart if layer.spans_box]
    sure = bool(likely) and likely[0].contrast > _SURE_CONTRAST
    if not sure and (thin := _thin_object(distances, tolerance, sides)) is not None:
        return thin
    if not likely and plane[_INSIDE].mean() > _FLAT_SHARE:
        # It lies flat on a table or hangs on a wall, unless the plane is what hides it.
        nearest = distances[plane & _INSIDE].min()
        if all(layer.distance < nearest for layer in layers):
            _check_not_background(plane, distances, sides)
            return plane & _INSIDE
    if not (likely := likely or apart):
        raise _Ambiguous(_TOO_LITTLE if known[_INSIDE].mean() < 0.75 else _SEVERAL)
    if len(likely) > 1 and likely[0].contrast < _CLEAR_LEAD * likely[1].contrast:
        raise _Ambiguous(_SEVERAL)
    members = likely[0].members
    if not sure:
        _check_not_background(members, distances, sides)
    return _without_neighbours(members, distances)


def _thin_object(distances: NDArray, tolerance: float, sides: tuple[float, float]) -> Mask | None:
    """The nearest thing in the box, if it stands clear of the rest and the box fits it."""
    values = np.sort(distances[_BOX & np.isfinite(distances)])
    edges = np.flatnonzero(np.r_[True, values[1:] > values[:-1] * (1 + _CLEAR_GAP), True])
    for first, end in pairwise(edges):
        if end - first >= _LEAST_READINGS:
            near, far = values[first], values[end - 1]
            members = (distances > near / (1 + _CLEAR_GAP)) & (distances <= far)
            ends_in_box = members[_BAND].sum() < _STICKING_OUT * members[_BOX].sum()
            spare = ((1 - _spans(members)) * sides).max() / max(sides)
            fits = ends_in_box and spare < 1 - _LEAST_SPAN and far / near - 1 < 4 * tolerance
            return members & _BOX if fits else None
    return None


def _check_not_background(surface: Mask, distances: NDArray, sides: tuple[float, float]) -> None:
    """A surface that does not stand out may be what lies behind a thin object."""
    shape = np.minimum(_THIN * max(sides) / np.maximum(sides[::-1], 1), _SAMPLES).astype(int) | 1

    def shaped(members: Mask, operation: int) -> Mask:
        return cv2.morphologyEx(members.astype(np.uint8), operation, np.ones(shape, np.uint8)) > 0

    front = distances < np.percentile(distances[surface & _INSIDE], 10) * (1 - _CLEAR_GAP)
    # A pen in a hand continues outside its box, just as a rod in front of a poster does.
    if _crosses_centre(shaped(front, cv2.MORPH_TOPHAT)):
        raise _Ambiguous("something thin lies in front of a surface, and either may be the object")
    # Stereo often gives a thin object no readings. An edge's shadow has the surface on one side.
    if _crosses_centre(np.isnan(distances) & shaped(surface, cv2.MORPH_CLOSE)):
        raise PositionError("a streak without depth crosses the box, and may be a thin object")


def _crosses_centre(members: Mask) -> bool:
    pieces: NDArray = cv2.connectedComponents((members & _BOX).astype(np.uint8))[1]
    return bool(_spans(np.isin(pieces, pieces[members & _CENTRE])).max() > _THIN_SPAN)


def _spans(members: Mask) -> NDArray:
    """The shares of the box's width and height in which there are some."""
    return np.array([(members & _BOX).any(axis).sum() / _BOX.any(axis).sum() for axis in (0, 1)])


def _without_neighbours(members: Mask, distances: NDArray) -> Mask:
    """What leans on the object is about as far, but a step parts them, and it sticks out."""
    known = np.where(members, distances, 1e3).astype(np.float32)
    smooth = members & (known - cv2.erode(known, np.ones((3, 3), np.uint8)) < _STEP * known)
    pieces: NDArray = cv2.connectedComponents(smooth.astype(np.uint8), connectivity=4)[1]
    inside, outside = (
        np.bincount(pieces[part], minlength=pieces.max() + 1) for part in (_INSIDE, _BAND)
    )
    own = smooth & (outside < _STICKING_OUT * inside)[pieces]
    # What a found box cuts off counts too, so that the position does not follow the box's errors.
    return own if own[_INSIDE].mean() > _LEAST_SHARE else members & _INSIDE
