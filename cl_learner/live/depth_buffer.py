"""Recent depth images and the camera's calibration, matched to colour frames by their stamps."""

import math
import re
import threading
import time
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

from cl_learner.errors import ImageError, NoDepthAtThatTime, PositionError
from cl_learner.inputs import same_shape
from cl_learner.settings.node import LiveOptions
from cl_learner.spatial.camera import (
    Pinhole,
    Size,
    between_pictures,
    camera_of,
    doubt_about,
    is_rectified,
)
from cl_learner.spatial.depth import Depth, depth_values

_KEPT = 30
_KEPT_BYTES = 64 << 20
_PATIENCE = 0.3
"""Seconds that a frame waits for its depth."""
_SILENCE = 1.0
"""Seconds without depth after which frames no longer wait for it."""
_RECENT = 3.0
"""While frames find their depth this often, the stamps have no offset."""
_ALIGNED = "use the topics that are aligned to colour"


@dataclass(frozen=True)
class _Arrival:
    stamp: float
    arrived: float
    message: Any


class DepthBuffer:
    """For any thread. What it cannot give, it explains with a PositionError."""

    def __init__(
        self, image_topic: str = "image", depth_topic: str = "depth", late_frames: int = 0
    ) -> None:
        """A frame may ask for its depth `late_frames` late, as behind another detector."""
        self.no_depth = self.no_camera_info = ""
        """Why that topic is silent, once the node can tell."""
        self.optical_frames: dict[str, str] = {}
        """By the name of each x-forward frame that TF shows to have one."""
        self._named_rectified = is_rectified(image_topic), is_rectified(depth_topic)
        self._arrivals: deque[_Arrival] = deque(maxlen=max(_KEPT, late_frames))
        self._infos: deque[Any] = deque(maxlen=2 * _KEPT)
        self._last_match = -math.inf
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
            self._wake.notify_all()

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
            if self._arrivals and arrived - self._arrivals[-1].arrived < _SILENCE:
                seconds = arrived + _PATIENCE - time.monotonic()
                self._wake.wait_for(lambda: self._arrivals[-1].stamp >= stamp, seconds)
            arrivals = list(self._arrivals)
        if not arrivals:
            raise PositionError(self.no_depth or "no depth image has arrived")
        nearest = self._nearest(arrivals, stamp, arrived, options.depth_tolerance)
        return self._depth(nearest, header, size, options)

    def camera_for(self, header: Any, size: Size, options: LiveOptions) -> Pinhole:
        return camera_of(self._info_for(header, options), size, self._rectified(options)[0])

    def check(self, header: Any, size: Size, options: LiveOptions) -> str:
        """Raises what would keep any object from a position, and returns what is only doubtful."""
        with self._wake:
            newest = self._arrivals[-1]
        self._depth(newest, header, size, options)
        info, (rectified, _) = self._info_for(header, options), self._rectified(options)
        camera_of(info, size, rectified)
        return f"{self.doubt_about_frame(header, options)} {doubt_about(info, rectified)}".strip()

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

    def _nearest(
        self, arrivals: list[_Arrival], stamp: float, arrived: float, tolerance: float
    ) -> _Arrival:
        # Arrival decides among equal stamps, which some drivers leave at zero.
        nearest = min(arrivals, key=lambda e: (abs(e.stamp - stamp), abs(e.arrived - arrived)))
        if bool(stamp) != bool(nearest.stamp) and abs(nearest.stamp - stamp) > tolerance:
            raise PositionError(f"only the {'colour' if stamp else 'depth'} images have stamps")
        apart = abs(nearest.stamp - stamp if stamp else nearest.arrived - arrived)
        age, stuck = arrived - arrivals[-1].arrived, arrivals[0].stamp == arrivals[-1].stamp
        if apart <= tolerance and not (stuck and age > _SILENCE):
            self._last_match = arrived
            return nearest
        # Waiting has let newer ones in, and those would understate a constant offset.
        offset = min(arrivals, key=lambda each: abs(each.arrived - arrived)).stamp - stamp
        if age > _SILENCE:
            reason = f"the last depth image came {age:.1f} s before this frame"
        elif arrived - self._last_match < _RECENT or not offset:
            reason = (
                f"this frame has no depth image within depth_tolerance, {tolerance:g} s: depth "
                "comes less often than colour, or some is lost, or the learner is behind"
            )
        else:
            reason = (
                f"the nearest depth image to arrive is stamped {abs(offset):.2f} s "
                f"{'after' if offset > 0 else 'before'} this frame, and depth_tolerance is "
                f"{tolerance:g} s"
            )
        raise NoDepthAtThatTime(reason)

    def _info_for(self, header: Any, options: LiveOptions) -> Any:
        """The frame's own if there is one, as a roi or a zoom may change with every frame."""

        def own(infos: list[Any]) -> Any:
            return next((each for each in infos if each.header.stamp == header.stamp), None)

        def fitting() -> list[Any]:
            return [e for e in reversed(self._infos) if self._same_frame(e, header, options)]

        with self._wake:
            if not self._infos:
                raise PositionError(self.no_camera_info or "no CameraInfo has arrived")
            if not (infos := fitting()):
                raise PositionError(
                    f"the CameraInfo {_frames(self._infos[-1], header)}: name the colour "
                    "camera's with camera_info:=TOPIC"
                )
            recent = abs(_stamp(infos[0].header) - _stamp(header)) < _SILENCE
            if not (recent and len({_view(each) for each in infos[:2]}) > 1):
                return own(infos) or infos[0]
            if info := self._wake.wait_for(lambda: own(fitting()), _PATIENCE):
                return info
        raise PositionError("the CameraInfo keeps changing, and none has this frame's stamp")

    def _rectified(self, options: LiveOptions) -> tuple[bool, bool]:
        """Colour and depth. Many drivers call rectified depth raw, so only `rect` tells."""
        colour, depth = self._named_rectified
        colour = colour if options.rectified is None else options.rectified
        if options.depth_rectified is not None:
            return colour, options.depth_rectified
        return colour, colour or (depth and options.rectified is None)

    def _depth(self, arrival: _Arrival, header: Any, size: Size, options: LiveOptions) -> Depth:
        try:
            depth = Depth.of(depth_values(arrival.message), options.depth_unit)
        except ImageError as error:
            raise PositionError(f"the depth image cannot be read: {error}") from None
        if not self._same_frame(arrival.message, header, options):
            raise PositionError(f"the depth image {_frames(arrival.message, header)}: {_ALIGNED}")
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
        # Gazebo may give some of a camera's topics its body's frame, and some its optical one.
        optical = ours if "optical" in ours else self.optical_frame(header, options).strip("/")
        return not ours or theirs in ("", ours, optical)


def _frames(message: Any, header: Any) -> str:
    theirs, ours = message.header.frame_id, header.frame_id
    return f"is in the frame {theirs:.80}, and the colour image in {ours:.80}"


def _view(info: Any) -> tuple:
    roi = info.roi
    return roi.x_offset, roi.y_offset, roi.width, roi.height, *(f"{each:.0f}" for each in info.k)


def _stamp(header: Any) -> float:
    return header.stamp.sec + header.stamp.nanosec / 1e9
