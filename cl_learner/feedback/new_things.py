"""Notices that something is held up to a camera that stands still."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Box, Image, shrunk
from cl_learner.tracking.flow import GreyFrame, camera_motion
from cl_learner.vision.boxes import corners_of

_WIDTH = 96
_REMEMBERED_SECONDS, _FRAME_PERIOD, _HELD_SECONDS = 3.0, 0.25, 0.7
_MOST_CAMERA_SPEED = 0.05
"""In frames a second. With more, near things shift against far ones, and seem new."""
_LEAST_CHANGE = 30
_LEAST_AREA, _MOST_AREA, _MOST_ELSEWHERE = 0.01, 0.6, 0.1
"""As shares of the frame."""
_MIDDLE = 0.25
_LEAST_EDGES = 0.8
"""What was taken away leaves a change too, but its outline had stronger edges before."""


class Change(NamedTuple):
    box: Box
    point: tuple[float, float]
    """On the thing, and not on the arm that holds it."""


class _Frame(NamedTuple):
    time: float
    grey: GreyFrame
    small: NDArray[np.float32]


class NewThings:
    def __init__(self) -> None:
        self._frames: deque[_Frame] = deque()
        self._since: float | None = None

    def held_up(self, image: Image, time: float, known: Sequence[Box]) -> Change | None:
        """Once for each time that something has stayed near the middle, outside the known boxes."""
        frames = self._frames
        if frames and time - frames[-1].time < _FRAME_PERIOD:
            return None
        scale = _WIDTH / max(image.shape)
        width, height = (max(2, round(side * scale)) for side in image.shape[1::-1])
        small = cv2.GaussianBlur(shrunk(image, (width, height)), (3, 3), 0).astype(np.float32)
        now = _Frame(time, GreyFrame(image), small)
        if frames and not _is_still(frames[-1], now):
            frames.clear()
        frames.append(now)
        while self._since is None and time - frames[0].time > _REMEMBERED_SECONDS:
            frames.popleft()
        change = _change(frames[0], now, scale)
        corners = corners_of(known)
        if (
            not change
            or ((corners[:, :2] < change.point) & (corners[:, 2:] > change.point)).all(1).any()
        ):
            self._since = None
            return None
        self._since = time if self._since is None else self._since
        if time - self._since < _HELD_SECONDS:
            return None
        self._frames, self._since = deque([now]), None
        return change


def _is_still(before: _Frame, after: _Frame) -> bool:
    width, height = after.grey.size
    corners = np.array([[0, 0, 1], [width, height, 1]])
    shifts = corners @ camera_motion(before.grey, after.grey).T - corners[:, :2]
    most = _MOST_CAMERA_SPEED * max(width, height) * (after.time - before.time)
    return before.grey.size == after.grey.size and bool(np.abs(shifts).max() < most)


def _change(before: _Frame, after: _Frame, scale: float) -> Change | None:
    size = after.small.shape[1::-1]
    motion = camera_motion(before.grey, after.grey) * (1, 1, scale)
    earlier = cv2.warpAffine(
        before.small, motion, size, after.small.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )
    # The camera changes its exposure for what is held up.
    earlier = earlier * np.median((after.small + 8) / (earlier + 8), (0, 1))
    changed = (np.abs(after.small - earlier).max(2) > _LEAST_CHANGE).astype(np.uint8)
    changed = cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((2, 2)))
    changed = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((5, 5)))
    depths = cv2.distanceTransform(np.pad(changed, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    offsets = np.indices(size).T / size - 0.5
    depths *= (np.abs(offsets).max(2) < _MIDDLE) * (1 - np.linalg.norm(offsets, axis=2))
    if not depths.any():
        return None
    row, column = np.unravel_index(depths.argmax(), depths.shape)
    parts = cv2.connectedComponents(changed)[1]
    blob = (parts == parts[row, column]).astype(np.uint8)
    if not _LEAST_AREA < blob.mean() < _MOST_AREA or (changed - blob).mean() > _MOST_ELSEWHERE:
        return None
    rim = cv2.morphologyEx(blob, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    if _edges(after.small)[rim].mean() < _LEAST_EDGES * _edges(earlier)[rim].mean():
        return None
    x, y, width, height = (value / scale for value in cv2.boundingRect(blob))
    return Change((x, y, width, height), (float(column + 0.5) / scale, float(row + 0.5) / scale))


def _edges(small: NDArray) -> NDArray:
    return cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(2)
