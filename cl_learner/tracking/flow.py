"""Optical flow: how boxes, and the camera, move from one frame to the next."""

from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image
from cl_learner.vision.boxes import Corners, around, box_of, centres, corners_of, sizes
from cl_learner.vision.outline import Outline

_WIDTH = 320
_GRID = np.stack(np.meshgrid(*[np.linspace(-0.35, 0.35, 5)] * 2), -1).reshape(-1, 2)
_LEAST_POINTS = 5
_MOST_ROUND_TRIP_ERROR = 1.0
_MOST_CHANGE = 20.0
"""In grey levels. A box whose content changes more no longer holds the same thing."""
_LEAST_CHANGE = 10.0
_FRAME_GRID = np.stack(np.meshgrid(np.linspace(0.05, 0.95, 10), np.linspace(0.06, 0.94, 8)), -1)
_LEAST_CAMERA_POINTS = 10
_LEAST_SPAN = 0.45
"""Of the frame, both ways. What moves in a smaller part is a passer-by, and not the camera."""
_CAMERA_TOLERANCE = 2.0
_CARRIED_FRAMES = 30


class GreyFrame:
    """A small grey copy of a frame."""

    def __init__(self, image: Image) -> None:
        self.size = image.shape[1], image.shape[0]
        self.scale = min(1.0, _WIDTH / max(self.size))
        small = tuple(max(1, round(side * self.scale)) for side in self.size)
        self.grey = cv2.cvtColor(cv2.resize(image, small), cv2.COLOR_RGB2GRAY)

    def patch(self, corners: Corners) -> NDArray:
        """The content of a box, as 8 x 8 grey levels about their mean."""
        size = tuple(int(side) for side in np.maximum(sizes(corners) * self.scale, 8))
        middle = (centres(corners) * self.scale).clip(0, np.array(self.grey.shape[::-1]) - 1)
        pixels = cv2.getRectSubPix(self.grey, size, tuple(middle))
        coarse = cv2.resize(pixels, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32)
        return coarse - coarse.mean()


def followed(before: GreyFrame, after: GreyFrame, corners: Corners) -> list[Corners | None]:
    """Each box in the later frame, by the median of its optical flow. None where it is lost."""
    if not len(corners) or before.size != after.size:
        return [None] * len(corners)
    starts = (centres(corners)[:, None] + _GRID * sizes(corners)[:, None]) * before.scale
    ends, sure = _checked_flow(before, after, starts)
    boxes: list[Corners | None] = []
    for box, start, end, kept in zip(corners, starts, ends, sure, strict=True):
        # Too few points is usual on a plain surface, which may well be lying still.
        enough = kept.sum() >= _LEAST_POINTS
        moved = _moved(box, start[kept] / before.scale, end[kept] / before.scale) if enough else box
        in_view = (centres(moved) >= 0).all() and (centres(moved) < after.size).all()
        same = in_view and alike(before.patch(box), after.patch(moved))
        boxes.append(moved if same else None)
    return boxes


class CarriedOutline:
    """Keeps an outline moving with its object, between the frames that the segmenter gets to."""

    def __init__(self, time: float, image: Image, outline: Outline) -> None:
        self._shown: deque[tuple[float, GreyFrame]] = deque(maxlen=_CARRIED_FRAMES)
        self.correct(time, image, outline)
        self._grey, self._used = self._known[1], self._known
        self._corners = corners_of(outline.box)[0]
        self.has_slipped = False
        """Whether the flow has ever lost it. It then stays where it was."""

    def correct(self, time: float, image: Image, outline: Outline | None) -> None:
        """Where it really was at that time. Another thread may call this."""
        self._known = time, GreyFrame(image), outline

    def in_frame(self, time: float, image: Image) -> Outline | None:
        """Give the frames in order."""
        self._shown.append(newest := (time, GreyFrame(image)))
        known_at, grey, outline = known = self._known
        if not outline or grey.size != newest[1].size:
            return None
        steps = [newest[1]]
        if known is not self._used:
            self._used, self._grey, self._corners = known, grey, corners_of(outline.box)[0]
            steps = [each for at, each in self._shown if at > known_at]
        for step in steps:
            (moved,) = followed(self._grey, step, self._corners[None])
            self.has_slipped |= moved is None
            self._grey, self._corners = step, self._corners if moved is None else moved
        return outline.moved(outline.box, box_of(self._corners), outline.shape)


def alike(first: NDArray, second: NDArray) -> bool:
    """Whether two patches may show the same thing."""
    return bool(np.abs(first - second).mean() < _MOST_CHANGE)


def is_unchanged(before: GreyFrame, after: GreyFrame) -> bool:
    """But for a sensor's noise, which averages out."""
    if before.size != after.size:
        return False
    change = cv2.blur(cv2.subtract(after.grey, before.grey, dtype=cv2.CV_16S), (4, 4))
    return cv2.norm(change, cv2.NORM_INF) < _LEAST_CHANGE


def camera_motion(before: GreyFrame, after: GreyFrame) -> NDArray:
    """The 2 x 3 shift, turn and zoom of the scene as a whole. If it cannot tell, there is none."""
    if before.size != after.size:
        return np.eye(2, 3)
    size = np.array(before.grey.shape[::-1])
    starts = _FRAME_GRID.reshape(-1, 2) * size
    ends, sure = _checked_flow(before, after, starts)
    if sure.sum() < _LEAST_CAMERA_POINTS:
        return np.eye(2, 3)
    motion, inliers = cv2.estimateAffinePartial2D(
        starts[sure], ends[sure], ransacReprojThreshold=_CAMERA_TOLERANCE
    )
    agreeing = starts[sure][inliers.ravel() > 0]
    if (
        len(agreeing) < _LEAST_CAMERA_POINTS
        or (np.ptp(agreeing, axis=0) < _LEAST_SPAN * size).any()
    ):
        return np.eye(2, 3)
    return motion / (1, 1, before.scale)


def carried(corners: Corners, motion: NDArray) -> Corners:
    """Where the camera's motion takes the box of a thing that stands still."""
    return around(motion @ (*centres(corners), 1), sizes(corners) * np.hypot(*motion[0, :2]))


def _checked_flow(before: GreyFrame, after: GreyFrame, starts: NDArray) -> tuple[NDArray, NDArray]:
    """Where the points go, and which of them come back to where they were."""
    ends, found = _flow(before, after, starts)
    returns, found_back = _flow(after, before, ends)
    return ends, found & found_back & (np.abs(returns - starts).max(-1) < _MOST_ROUND_TRIP_ERROR)


def _flow(before: GreyFrame, after: GreyFrame, points: NDArray) -> tuple[NDArray, NDArray]:
    flat = points.reshape(-1, 1, 2).astype(np.float32)
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        before.grey, after.grey, flat, flat.copy(), winSize=(13, 13), maxLevel=3
    )
    return ends.reshape(points.shape), found.reshape(points.shape[:-1]) > 0


def _moved(box: Corners, starts: NDArray, ends: NDArray) -> Corners:
    # Each point is paired with one far across the box.
    before, after = (np.hypot(*(e - np.roll(e, len(e) // 2, 0)).T) for e in (starts, ends))
    growth = min(max(float(_median(after / (before + 1e-9))), 0.8), 1.25)
    return around(_median(ends - (starts - centres(box)) * growth), sizes(box) * growth)


def _median(values: NDArray) -> NDArray:
    """NumPy's takes ten times as long on so few."""
    return np.sort(values, 0)[len(values) // 2]
