"""An object's points, and an oriented box around all of it, of which one side is seen."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull

from cl_learner.errors import PositionError
from cl_learner.inputs import Box
from cl_learner.spatial.camera import Pinhole, Size
from cl_learner.spatial.depth import Depth, on_largest_plane
from cl_learner.spatial.position import Placement, pixels_of, readings_in
from cl_learner.vision.outline import Outline

_LEAST_POINTS, _FITTED_POINTS = 8, 600
_OUTLIERS, _STRAY_SHARE = 0.005, 0.1
_YAWS = np.radians(np.arange(90))
_TURNS = np.array([[np.cos(_YAWS), np.sin(_YAWS)], [-np.sin(_YAWS), np.cos(_YAWS)]])
_PERIMETER_WEIGHT = 0.1
_TRIED_FACES = 6
_LEVEL = np.cos(np.radians(12))
_TOUCHING = 0.02
_PLANE_TOLERANCE, _PLANE_NOISE = 0.01, 0.004
"""As shares of the range: for finding a table, and for telling its points from the object's."""
_ROUNDER = 0.6
"""A circle must fit so much better than the box's faces."""
_CAMERA_UP = np.array([0.0, -1.0, 0.0])

_STEPS = np.linspace(-1.8, 1.8, 40)
_AROUND = np.array(np.meshgrid(_STEPS, _STEPS))
_WITHIN = np.array(np.meshgrid(*[np.linspace(-1.1, 1.1, 44)] * 2))
_BAND = np.abs(_AROUND).max(0) > 1.1


@dataclass(frozen=True, eq=False)
class OrientedBox:
    """In metres, in the optical frame."""

    centre: NDArray
    axes: NDArray
    """Its columns are x, the longer side; y; and z, which is up."""
    size: NDArray


@dataclass(frozen=True, eq=False)
class _Plane:
    normal: NDArray
    """Towards the camera's side."""
    offset: float

    def heights(self, points: NDArray) -> NDArray:
        return points @ self.normal + self.offset


def shape_in_outline(
    outline: Outline, depth: Depth, camera: Pinhole, up: NDArray | None
) -> tuple[NDArray, OrientedBox]:
    """The N x 3 points and the box. Raises PositionError if it has too little depth."""
    size, mask = (outline.shape[1], outline.shape[0]), outline.mask
    columns, rows, distances = readings_in(outline, depth)
    points = _points(camera, columns, rows, distances)
    support = _plane_around(outline.box, depth, camera, size)
    points = _without_strays(_above(support, points))

    def hides(point: NDArray) -> bool:
        column, row = camera.pixels(point[:2] / point[2]).round().clip(0, np.subtract(size, 1))
        return bool(mask[int(row), int(column)])

    return points, _fitted(points, support, up, hides)


def shape_in_box(
    box: Box, placement: Placement, depth: Depth, camera: Pinhole, size: Size, up: NDArray | None
) -> OrientedBox:
    """Rougher and quicker: the object is what hangs together with the spots that placed it."""
    columns, rows = pixels_of(box, *_WITHIN)
    distances = depth.at(columns / size[0], rows / size[1])
    grid = np.dstack([*camera.rays(columns - 0.5, rows - 0.5) * distances, distances])
    support = _plane_around(box, depth, camera, size)
    reach = 1.8 * max(box[2:]) / camera.fx * placement.position[2]
    free = np.linalg.norm(grid - placement.position, axis=2) < reach
    if support:
        free &= support.heights(grid) > _PLANE_TOLERANCE * distances
    pieces: NDArray = cv2.connectedComponents(free.astype(np.uint8), connectivity=4)[1]
    across, down = np.abs(placement.spots[..., None] - _WITHIN[0, 0]).argmin(2)
    own = pieces == np.bincount(pieces[down, across]).argmax()

    def hides(point: NDArray) -> bool:
        column, row = camera.pixels(point[:2] / point[2])
        return bool(own[np.abs(rows[:, 0] - row).argmin(), np.abs(columns[0] - column).argmin()])

    if (own & free).sum() >= _LEAST_POINTS:
        return _fitted(grid[own], support, up, hides)
    # It is flat.
    points = _points(camera, *pixels_of(box, *placement.spots), distances[down, across])
    if len(points) < _LEAST_POINTS:
        raise PositionError("the object has too little depth for a box")
    return _fitted(points, support, up, hides)


def _points(camera: Pinhole, columns: NDArray, rows: NDArray, distances: NDArray) -> NDArray:
    points = np.column_stack([*camera.rays(columns - 0.5, rows - 0.5) * distances, distances])
    return points[np.isfinite(points).all(1)]


def _plane_around(box: Box, depth: Depth, camera: Pinhole, size: Size) -> _Plane | None:
    """Most often a table, but it may be a wall far behind."""
    columns, rows = pixels_of(box, *_AROUND)
    distances = depth.at(columns / size[0], rows / size[1])
    band = _BAND & np.isfinite(distances)
    on = band & on_largest_plane(_AROUND[0], _AROUND[1], distances, band, _PLANE_TOLERANCE)
    if not on.any():
        return None
    points = _points(camera, columns[on], rows[on], distances[on])
    middle = points.mean(0)
    normal = _principal_axes(points)[0]
    normal = normal * -np.sign(normal @ middle)
    return _Plane(normal, -float(normal @ middle))


def _above(support: _Plane | None, points: NDArray) -> NDArray:
    """Without the bits of table that an outline takes in, unless the object is flat."""
    if not support:
        return points
    heights = support.heights(points) / points[:, 2]
    above = heights > np.clip(np.median(heights) / 4, _PLANE_NOISE, _PLANE_TOLERANCE)
    return points[above] if above.mean() > 0.5 else points


def _without_strays(points: NDArray) -> NDArray:
    """Depth is never aligned exactly, so an outline's rim reads specks far behind the object."""
    side = max(_PLANE_TOLERANCE * np.median(points[:, 2]), np.ptp(points, axis=0).max() / 64)
    cells = ((points - points.min(0)) / side).astype(int).T
    is_filled = np.zeros(cells.max(1) + 1, bool)
    is_filled[tuple(cells)] = True
    pieces = ndimage.label(is_filled, np.ones((3, 3, 3)))[0][tuple(cells)]
    counts = np.bincount(pieces)
    return points[counts[pieces] > _STRAY_SHARE * counts.max()]


def _fitted(
    points: NDArray, support: _Plane | None, up: NDArray | None, hides: Callable[[NDArray], bool]
) -> OrientedBox:
    if len(points) > _FITTED_POINTS:
        points = np.random.default_rng(0).choice(points, _FITTED_POINTS, replace=False)
    if support and not _stands_on(support, points, up, hides):
        support = None
    known_up = support.normal if up is None and support else up
    fits = [_turned_about(each, points) for each in _likely_axes(points, known_up)]
    axes = min(fits, key=lambda each: each[0])[1]
    local = points @ axes
    low, high = _with_round_back(local, *_bounds(local))
    if support:
        under = axes @ np.append((low + high)[:2] / 2, low[2])
        low[2] = min(low[2] - support.heights(under) / (support.normal @ axes[:, 2]), high[2])
    return _in_order(axes @ (low + high) / 2, axes, high - low, known_up)


def _stands_on(
    plane: _Plane, points: NDArray, up: NDArray | None, hides: Callable[[NDArray], bool]
) -> bool:
    """From straight above, a box shows only its lid, but hides the table under it."""
    if up is not None and plane.normal @ up < _LEVEL:
        return False
    middle, (lowest, _) = np.median(points, 0), _bounds(plane.heights(points))
    if lowest < _TOUCHING:
        return bool(lowest > -_TOUCHING)
    # Without gravity, that may as well be a wall behind it.
    reach = np.ptp(points, axis=0).max() * (1 if up is None else 3)
    foot = middle - plane.normal * plane.heights(middle)
    return bool(lowest < reach and foot[2] > 0 and hides(foot))


def _likely_axes(points: NDArray, up: NDArray | None) -> list[NDArray]:
    if up is not None:
        return [up]
    hull = ConvexHull(points, qhull_options="QJ")
    first, second, third = points[hull.simplices].transpose(1, 0, 2)
    areas = np.linalg.norm(np.cross(second - first, third - first), axis=1)
    return [*hull.equations[np.argsort(-areas)[:_TRIED_FACES], :3], *_principal_axes(points)]


def _principal_axes(points: NDArray) -> NDArray:
    """The thinnest first."""
    return np.linalg.eigh(np.cov(points.T))[1].T


def _turned_about(axis: NDArray, points: NDArray) -> tuple[float, NDArray]:
    """The misfit and the axes of the box whose faces lie closest to the points.

    The smallest box would not do: for two sides of a carton, it may run along their diagonal.
    """
    first = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    first /= np.linalg.norm(first)
    plane = np.array([first, np.cross(axis, first)])
    directions = np.einsum("ijy,jk->yik", _TURNS, plane)
    flat, heights = np.moveaxis(directions @ points.T, 2, 0), points @ axis
    low, high = _bounds(flat)
    bottom, top = _bounds(heights)
    to_sides = np.abs(np.minimum(flat - low, high - flat)).min(2)
    to_ends = np.abs(np.minimum(heights - bottom, top - heights))
    misfits = np.minimum(to_sides, to_ends[:, None]).mean(0)
    misfits += _PERIMETER_WEIGHT * ((high - low).sum(1) + top - bottom)
    return misfits.min(), np.column_stack([*directions[misfits.argmin()], axis])


def _bounds(values: NDArray) -> tuple[NDArray, NDArray]:
    spared = int(_OUTLIERS * len(values))
    low, high = np.sort(values, 0)[[spared, -1 - spared]]
    return low, high


def _with_round_back(local: NDArray, low: NDArray, high: NDArray) -> tuple[NDArray, NDArray]:
    """A ball, a can or a pen shows half of itself, and the circle tells the rest."""
    to_faces = np.abs(np.minimum(local - low, high - local))
    best, bounds = _ROUNDER, (low, high)
    for dimensions in ([0, 1, 2], [0, 1], [0, 2], [1, 2]):
        # The ends of a cylinder do not lie on its circle.
        ends = np.delete(to_faces / (high - low + 1e-9), dimensions, 1)
        side = (ends > 0.1).all(1)
        if side.mean() < 0.2:
            continue
        seen = local[side][:, dimensions]
        centre, radius = _circle(seen)
        off = np.abs(np.linalg.norm(seen - centre, axis=1) - radius).mean()
        misfit = off / (to_faces[side][:, dimensions].min(1).mean() + 1e-9)
        if misfit < best and 0.85 < 2 * radius / (high - low)[dimensions].max() < 1.35:
            best, bounds = misfit, (low.copy(), high.copy())
            bounds[0][dimensions] = np.minimum(low[dimensions], centre - radius)
            bounds[1][dimensions] = np.maximum(high[dimensions], centre + radius)
    return bounds


def _circle(points: NDArray) -> tuple[NDArray, float]:
    """Or sphere, by least squares."""
    middle = points.mean(0)
    terms = np.column_stack([2 * (points - middle), np.ones(len(points))])
    solution = np.linalg.lstsq(terms, ((points - middle) ** 2).sum(1), rcond=None)[0]
    return middle + solution[:-1], float(solution[-1] + solution[:-1] @ solution[:-1]) ** 0.5


def _in_order(centre: NDArray, axes: NDArray, size: NDArray, up: NDArray | None) -> OrientedBox:
    up = _CAMERA_UP if up is None else up
    upright = int(np.abs(up @ axes).argmax())
    longer, shorter = sorted({0, 1, 2} - {upright}, key=lambda index: -size[index])
    z = axes[:, upright] * np.copysign(1, up @ axes[:, upright])
    x = axes[:, longer] * np.copysign(1, axes[0, longer])
    ordered = np.column_stack([x, np.cross(z, x), z])
    return OrientedBox(centre, ordered, size[[longer, shorter, upright]])
