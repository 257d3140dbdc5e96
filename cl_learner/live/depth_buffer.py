"""Recent depth images and the camera's calibration, matched to colour frames by their stamps."""

import re
import threading
import time
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from cl_learner.errors import ImageError, PositionError
from cl_learner.live.options import LiveOptions
from cl_learner.spatial.camera import (
    Pinhole,
    Size,
    between_pictures,
    camera_of,
    is_rectified,
    same_shape,
)
from cl_learner.spatial.depth import Depth, depth_values

_KEPT = 30
_KEPT_BYTES = 64 << 20
_PATIENCE = 0.3
"""Seconds that a frame waits for its depth."""
_SILENCE = 1.0
"""Seconds without depth after which frames no longer wait for it."""
_ALIGNED = "use the topics that are aligned to colour"


class NoDepthAtThatTime(PositionError):
    """The stream is in order, and another frame may have a depth image."""


@dataclass(eq=False)
class _Arrival:
    stamp: float
    arrived: float
    message: Any

    @cached_property
    def values(self) -> NDArray:
        return depth_values(self.message)


class DepthBuffer:
    """For any thread. What it cannot give, it explains with a PositionError."""

    def __init__(self, image_topic: str = "image", depth_topic: str = "depth") -> None:
        self.no_depth = self.no_camera_info = ""
        """Why that topic is silent, once the node can tell."""
        self.optical_frames: dict[str, str] = {}
        """By the name of each x-forward frame that TF shows to have one."""
        self._named_rectified = is_rectified(image_topic), is_rectified(depth_topic)
        self._arrivals: deque[_Arrival] = deque(maxlen=_KEPT)
        self._infos: deque[Any] = deque(maxlen=2 * _KEPT)
        self._wake = threading.Condition()

    @property
    def in_use(self) -> bool:
        return bool(self._arrivals)

    @property
    def has_camera_info(self) -> bool:
        return bool(self._infos)

    def add_camera_info(self, message: Any) -> None:
        with self._wake:
            self._infos.append(message)

    def add(self, message: Any) -> None:
        with self._wake:
            self._arrivals.append(_Arrival(_stamp(message.header), time.monotonic(), message))
            while len(self._arrivals) > max(2, _KEPT_BYTES / (len(message.data) + 1)):
                self._arrivals.popleft()
            self._wake.notify_all()

    def depth_for(self, header: Any, arrived: float, size: Size, options: LiveOptions) -> Depth:
        """For the colour frame with this header, time of arrival and size. It may wait a moment."""
        stamp = _stamp(header)
        with self._wake:
            if (kept := self._arrivals) and arrived - kept[-1].arrived < _SILENCE:
                seconds = arrived + _PATIENCE - time.monotonic()
                self._wake.wait_for(lambda: kept[-1].stamp >= stamp, seconds)
            arrivals = list(kept)
        if not arrivals:
            raise PositionError(self.no_depth or "no depth image has arrived")
        nearest = _nearest(arrivals, stamp, arrived, options.depth_tolerance)
        return self._depth(nearest, header, size, options)

    def camera_for(self, header: Any, size: Size, options: LiveOptions) -> Pinhole:
        return camera_of(self._info_for(header, options), size, self._rectified(options)[0])

    def check(self, header: Any, size: Size, options: LiveOptions) -> None:
        """Raises what would keep any object from having a position, whatever the stamps."""
        with self._wake:
            newest = self._arrivals[-1]
        self._depth(newest, header, size, options)
        self.camera_for(header, size, options)

    def optical_frame(self, header: Any, options: LiveOptions) -> str:
        """The frame that positions are in."""
        own = header.frame_id
        return options.optical_frame or self.optical_frames.get(own.lstrip("/"), own)

    def doubt_about_frame(self, header: Any, options: LiveOptions) -> str:
        """A name is no proof: an Azure Kinect's rgb_camera_link is an optical frame."""
        name = self.optical_frame(header, options)
        # Gazebo names a sensor MODEL/LINK/SENSOR.
        likely = re.search(r"(^|[_/])link($|/)|::|\w/[^/]+/\w", name) and "optical" not in name
        if options.optical_frame or not likely:
            return ""
        return (
            f"Positions are in optical axes (z forward), but the images' frame, {name:.80}, is "
            "named like one with x forward, in which TF would misplace them. Name the camera's "
            "optical frame with optical_frame:=FRAME, even if it is this one."
        )

    def _info_for(self, header: Any, options: LiveOptions) -> Any:
        """The frame's own if there is one, as a roi or a zoom may change with every frame."""
        with self._wake:
            infos = list(reversed(self._infos))
        if not infos:
            raise PositionError(self.no_camera_info or "no CameraInfo has arrived")
        fitting = [each for each in infos if self._same_frame(each, header, options)]
        if not fitting:
            raise _other_frame("the CameraInfo", infos[0], header)
        return next((each for each in fitting if each.header.stamp == header.stamp), fitting[0])

    def _rectified(self, options: LiveOptions) -> tuple[bool, bool]:
        """Colour and depth. Many drivers call rectified depth raw, so only `rect` tells."""
        colour, depth = self._named_rectified
        colour = colour if options.rectified is None else options.rectified
        if options.depth_rectified is not None:
            return colour, options.depth_rectified
        return colour, colour or (depth and options.rectified is None)

    def _depth(self, arrival: _Arrival, header: Any, size: Size, options: LiveOptions) -> Depth:
        try:
            depth = Depth.of(arrival.values, options.depth_unit)
        except ImageError as error:
            raise PositionError(f"the depth image cannot be read: {error}") from None
        if not self._same_frame(arrival.message, header, options):
            raise _other_frame("the depth image", arrival.message, header)
        if not same_shape(depth.size, size):
            raise PositionError(
                f"the depth image is {depth.size[0]} x {depth.size[1]}, and the colour image "
                f"{size[0]} x {size[1]}: {_ALIGNED}"
            )
        colour_rectified, depth_rectified = self._rectified(options)
        if colour_rectified == depth_rectified:
            return depth
        info = self._info_for(header, options)
        return replace(depth, from_colour=between_pictures(info, size, colour_rectified))

    def _same_frame(self, message: Any, header: Any, options: LiveOptions) -> bool:
        theirs, ours = message.header.frame_id.strip("/"), header.frame_id.strip("/")
        return not ours or theirs in ("", ours, self.optical_frame(header, options).strip("/"))


def _other_frame(name: str, message: Any, header: Any) -> PositionError:
    return PositionError(
        f"{name} is in the frame {message.header.frame_id:.80}, and the colour image in "
        f"{header.frame_id:.80}: {_ALIGNED}"
    )


def _stamp(header: Any) -> float:
    return header.stamp.sec + header.stamp.nanosec / 1e9


def _nearest(arrivals: list[_Arrival], stamp: float, arrived: float, tolerance: float) -> _Arrival:
    # Arrival decides among equal stamps, which some drivers leave at zero.
    nearest = min(arrivals, key=lambda e: (abs(e.stamp - stamp), abs(e.arrived - arrived)))
    apart = abs(nearest.stamp - stamp) if stamp or nearest.stamp else abs(nearest.arrived - arrived)
    age, stuck = arrived - arrivals[-1].arrived, arrivals[0].stamp == arrivals[-1].stamp
    if apart <= tolerance and not (stuck and age > _SILENCE):
        return nearest
    if age > _SILENCE:
        raise NoDepthAtThatTime(f"the last depth image came {age:.1f} s before this frame")
    # Waiting has let newer ones in, and those would understate a constant offset.
    offset = min(arrivals, key=lambda each: abs(each.arrived - arrived)).stamp - stamp
    if bool(stamp) != bool(nearest.stamp):
        raise PositionError(f"only the {'colour' if stamp else 'depth'} images have stamps")
    raise NoDepthAtThatTime(
        f"the depth image that came with this frame is stamped {abs(offset) or apart:.2f} s "
        f"{'after' if offset > 0 else 'before'} it, and depth_tolerance is {tolerance:g} s"
    )
