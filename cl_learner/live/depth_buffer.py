"""Recent depth images and the camera's calibration, matched to colour frames by their stamps."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from cl_learner.errors import ImageError
from cl_learner.finding.position import NoPosition, Pinhole
from cl_learner.vision.depth import Depth, decode_depth

_KEPT = 30
_KEPT_BYTES = 64 << 20
_PATIENCE = 0.3
"""Seconds that a frame waits for its depth."""
_SILENCE = 1.0
"""Seconds without depth after which frames no longer wait for it."""


@dataclass(frozen=True)
class _Arrival:
    stamp: float
    arrived: float
    message: Any


class DepthBuffer:
    """For any thread."""

    def __init__(self) -> None:
        self.camera_info: Any = None
        self._arrivals: deque[_Arrival] = deque(maxlen=_KEPT)
        self._wake = threading.Condition()

    @property
    def in_use(self) -> bool:
        return bool(self._arrivals)

    def add(self, message: Any) -> None:
        with self._wake:
            self._arrivals.append(_Arrival(_stamp(message.header), time.monotonic(), message))
            while len(self._arrivals) > max(2, _KEPT_BYTES / (len(message.data) + 1)):
                self._arrivals.popleft()
            self._wake.notify_all()

    def wait_for(self, header: Any, arrived: float) -> None:
        """Give a frame's depth a moment to arrive, if depth is coming at all."""
        stamp = _stamp(header)
        with self._wake:
            if self._arrivals and arrived - self._arrivals[-1].arrived < _SILENCE:
                seconds = arrived + _PATIENCE - time.monotonic()
                self._wake.wait_for(lambda: self._arrivals[-1].stamp >= stamp, seconds)

    def depth_for(
        self, header: Any, arrived: float, size: tuple[int, int], tolerance: float
    ) -> Depth | NoPosition:
        """For the colour frame with this header, time of arrival, and width and height."""
        stamp = _stamp(header)
        with self._wake:
            # Arrival decides among equal stamps, which some drivers leave at zero.
            nearest = min(
                self._arrivals,
                key=lambda each: (abs(each.stamp - stamp), abs(each.arrived - arrived)),
                default=None,
            )
        if nearest is None:
            return NoPosition("no depth image has arrived")
        if abs(nearest.stamp - stamp) > tolerance or (
            not stamp and abs(nearest.arrived - arrived) > tolerance
        ):
            return NoPosition(f"no depth image is within {tolerance:g} s of this frame")
        message = nearest.message
        try:
            depth = decode_depth(message)
        except ImageError as error:
            return NoPosition(str(error))
        return _mismatch("the depth image", message, header, size) or depth

    def camera_for(self, header: Any, size: tuple[int, int]) -> Pinhole | NoPosition:
        if (info := self.camera_info) is None:
            return NoPosition("no CameraInfo has arrived")
        fx, fy, cx, cy = (info.p[i] for i in (0, 5, 2, 6))
        if not fx:
            fx, fy, cx, cy = (info.k[i] for i in (0, 4, 2, 5))
        if not (all(map(math.isfinite, (fx, fy, cx, cy))) and fx > 0 and fy > 0):
            return NoPosition("the CameraInfo is not calibrated")
        if info.roi.width and (info.roi.width, info.roi.height) != (info.width, info.height):
            return NoPosition("the CameraInfo has a region of interest")
        if mismatch := _mismatch("the CameraInfo", info, header, size):
            return mismatch
        scale = size[0] / info.width
        return Pinhole(fx * scale, fy * scale, (cx + 0.5) * scale - 0.5, (cy + 0.5) * scale - 0.5)


def _stamp(header: Any) -> float:
    return header.stamp.sec + header.stamp.nanosec / 1e9


def _mismatch(name: str, message: Any, header: Any, size: tuple[int, int]) -> NoPosition | None:
    """The same view at another scale is fine. Another shape or frame means another view."""
    theirs, ours = message.header.frame_id.strip("/"), header.frame_id.strip("/")
    if theirs and ours and theirs != ours:
        return NoPosition(
            f"{name} is in the frame {theirs:.80}, and the colour image in {ours:.80}: "
            "use the topics that are aligned to colour"
        )
    if not message.width or not math.isclose(
        message.width * size[1], message.height * size[0], rel_tol=0.005
    ):
        return NoPosition(
            f"{name} is {message.width} x {message.height}, and the colour image "
            f"{size[0]} x {size[1]}: use the topics that are aligned to colour"
        )
    return None
