"""Gives each tracked object its position, or the reason why it has none."""

import math
from dataclasses import dataclass

from cl_learner.detections import Detection
from cl_learner.errors import PositionError
from cl_learner.live.context import Context
from cl_learner.live.depth_buffer import NoDepthAtThatTime
from cl_learner.live.work import Frame
from cl_learner.spatial.camera import Size
from cl_learner.spatial.position import Placement, locate
from cl_learner.tracking.tracker import Tracker

_KEPT_SECONDS = 2.0
"""How long a still object keeps its position without new depth."""
_WARNING_SECONDS = 2.0
"""A box may lack a position for a moment, as when an arm passes, without a warning."""
_CHECK_SECONDS = 1.0


@dataclass(frozen=True)
class SeenObject:
    id: int
    found: Detection
    place: Placement | None
    no_position_reason: str = ""


class Placer:
    def __init__(self, context: Context, tracker: Tracker) -> None:
        self._context = context
        self._tracker = tracker
        self._measured: dict[int, tuple[Placement, float]] = {}
        """By id: the last placement, and when its frame arrived."""
        self._unplaced_since: dict[int, float] = {}
        self._checked = -math.inf

    def place(self, frame: Frame, size: Size, searched: bool) -> list[SeenObject]:
        """The tracker's visible objects, which must be those of this frame."""
        context, visible = self._context, self._tracker.visible()
        self._check_camera(frame, size)
        measured, self._measured = self._measured, {}
        if not visible:
            return []
        try:
            depth = context.depth_of(frame, size)
            camera = context.depths.camera_for(frame.message.header, size, context.options)
        except PositionError as error:
            if isinstance(error, NoDepthAtThatTime):
                self._measured = {
                    key: (place, when)
                    for key, (place, when) in measured.items()
                    if key in visible and frame.arrived - when < _KEPT_SECONDS
                    if self._tracker.is_still(key)
                }
            if context.depths.in_use and len(self._measured) < len(visible):
                context.health.refuse("frames_without_depth", error)
            return [self._seen(key, each, str(error)) for key, each in visible.items()]
        objects = []
        for key, each in visible.items():
            earlier = None if searched or key not in measured else measured[key][0]
            try:
                self._measured[key] = locate(each.box, depth, camera, size, earlier), frame.arrived
                self._tracker.anchor(key)
                objects.append(self._seen(key, each))
            except PositionError as error:
                objects.append(self._seen(key, each, str(error)))
        self._warn_of_unplaced(objects, frame.arrived)
        return objects

    def _seen(self, key: int, found: Detection, reason: str = "") -> SeenObject:
        if key in self._measured:
            return SeenObject(key, found, self._measured[key][0])
        return SeenObject(key, found, None, reason)

    def _check_camera(self, frame: Frame, size: Size) -> None:
        """A wrong set-up shows in the status before anything is taught."""
        context, header = self._context, frame.message.header
        if not context.depths.in_use or frame.arrived - self._checked < _CHECK_SECONDS:
            return
        self._checked = frame.arrived
        try:
            if doubt := context.depths.check(header, size, context.options):
                context.health.warn("camera", doubt)
        except PositionError as error:
            context.health.refuse("frames_without_depth", error, 0)

    def _warn_of_unplaced(self, objects: list[SeenObject], now: float) -> None:
        unplaced = [each for each in objects if not each.place]
        self._unplaced_since = {e.id: self._unplaced_since.get(e.id, now) for e in unplaced}
        for each in unplaced:
            if now - self._unplaced_since[each.id] > _WARNING_SECONDS:
                message = f"{each.found.label} has no position: {each.no_position_reason}."
                self._context.health.warn("no position", message)
