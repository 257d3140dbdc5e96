"""One frame's depth, seen from the map: what is in view, and which places are empty."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cl_learner.spatial.camera import Pinhole, Size
from cl_learner.spatial.depth import Depth, on_largest_plane

_POSE_ERROR, _RANGE_ERROR = 0.05, 0.015
"""How far a still object may seem to be from its entry: in metres, and as a share of the range."""
_PLANE_TOLERANCE = 0.012
_LEAST_PIXELS = 3
"""Of the depth image, across an object whose place can be judged."""
_SEEN_THROUGH = 0.8
_LEAST_FILL, _LEFT_FILL = 0.03, 0.4
_SAME_DEPTH, _MOSTLY = 0.05, 0.6

_STEPS = np.linspace(-1.5, 1.5, 36)
_ACROSS, _DOWN = np.meshgrid(_STEPS, _STEPS)
_DISC = np.hypot(_ACROSS, _DOWN) < 1
_WHOLE_FRAME = np.meshgrid(*[np.linspace(0.05, 0.95, 16)] * 2)


@dataclass(frozen=True, eq=False)
class CameraView:
    pose: NDArray
    """From the optical frame to the map's, 4 x 4."""
    depth: Depth
    camera: Pinhole
    size: Size
    """Of the colour image."""

    def to_map(self, points: NDArray) -> NDArray:
        return points @ self.pose[:3, :3].T + self.pose[:3, 3]

    def to_camera(self, points: NDArray) -> NDArray:
        return (points - self.pose[:3, 3]) @ self.pose[:3, :3]

    def beyond(self, places: NDArray) -> NDArray:
        """How far it sees past each place. Negative if that is hidden, and NaN if out of view."""
        x, y, z = self.to_camera(places).T
        z = np.where(z > 0.05, z, np.nan)
        return self._distances(np.array([x / z, y / z])) - z

    def fill(self, place: NDArray, size: NDArray) -> float:
        """The square metres of whatever stands about that place, without the table under it."""
        return self._survey(place, size)[0]

    def shows_empty(self, place: NDArray, size: NDArray, fill: float) -> bool:
        """`fill` is what the place had with the object in it. A flat one never shows."""
        pixels = size[:2].max() / self.to_camera(place)[2] * self.camera.fx
        is_large = pixels * self.depth.size[0] / self.size[0] >= _LEAST_PIXELS
        if not is_large or fill < _LEAST_FILL * size[:2].prod():
            return False
        filled, unseen, seen_through = self._survey(place, size)
        # What stands beside it stays, so its own part is all that can go.
        left = max(_LEFT_FILL * fill, fill - (1 - _LEFT_FILL) * size[:2].prod())
        return bool(seen_through > _SEEN_THROUGH and filled + unseen < left)

    def looks_like(self, other: "CameraView") -> bool:
        """Whether the two were taken from about one place, whatever their poses say."""
        ours, theirs = self.depth.at(*_WHOLE_FRAME), other.depth.at(*_WHOLE_FRAME)
        known = np.isfinite(ours + theirs)
        return bool((np.abs(ours / theirs - 1) < _SAME_DEPTH).sum() > _MOSTLY * known.sum())

    def _survey(self, place: NDArray, size: NDArray) -> tuple[float, float, float]:
        """The filled and the unseen area around it, and the share of itself that is seen through.

        The area is wider than the object, which an error of the pose may have put beside it.
        """
        x, y, z = self.to_camera(place)
        error = _POSE_ERROR + _RANGE_ERROR * z
        half_width, half_height = reach = size[:2] / 2 + error
        across, down = _ACROSS * half_width, _DOWN * half_height
        distances = self._distances(np.array([x + across, y + down]) / z)
        around = ~_DISC & np.isfinite(distances)
        plane = on_largest_plane(_ACROSS, _DOWN, distances, around, _PLANE_TOLERANCE)
        filled = _DISC & ~plane & (np.abs(distances - z) < reach.min())
        unseen = _DISC & ~plane & ~filled & ~(distances > z)
        core = (np.abs(across) < size[0] / 4 + 0.005) & (np.abs(down) < size[1] / 4 + 0.005)
        through = (distances[core] > z * (1 + _RANGE_ERROR)).sum() / max(core.sum(), 1)
        cell = reach.prod() * (_STEPS[1] - _STEPS[0]) ** 2
        return filled.sum() * cell, unseen.sum() * cell, through

    def _distances(self, rays: NDArray) -> NDArray:
        columns, rows = self.camera.pixels(rays)
        return self.depth.at((columns + 0.5) / self.size[0], (rows + 0.5) / self.size[1])
