"""A detector's boxes: which frame they are for, and which of them a take learns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cl_learner.inputs import Region
from cl_learner.live.health import Health
from cl_learner.live.takes import is_speck
from cl_learner.live.work import Frame
from cl_learner.pairing import Key, Pairer

_FRAME_PATIENCE = 2.0


@dataclass(frozen=True)
class Boxes:
    frame: Frame
    regions: Sequence[Region]
    message: Any
    taught: Region | None = None


class _Early(NamedTuple):
    key: Key
    regions: Sequence[Region]
    message: Any
    arrived: float


class BoxMatcher:
    """A detector's message may overtake its frame, so the newest one waits a moment."""

    def __init__(self, frames: Pairer[Frame], health: Health) -> None:
        self._frames = frames
        self._health = health
        self._early: _Early | None = None
        self._said_frame_id = False
        self.mismatch = ""
        """Why the last message found no frame."""

    def add(self, key: Key, regions: Sequence[Region], message: Any, now: float) -> Boxes | None:
        if frame := self._frame_for(key):
            return Boxes(frame, regions, message)
        self._give_up()
        self._early = _Early(key, regions, message, now)
        return None

    def caught_up(self) -> Boxes | None:
        """Call this after each frame."""
        if not (early := self._early) or not (frame := self._frame_for(early.key)):
            return None
        self._early = None
        return Boxes(frame, early.regions, early.message)

    def expire(self, now: float) -> None:
        if self._early and now - self._early.arrived > _FRAME_PATIENCE:
            self._give_up()

    def _frame_for(self, key: Key) -> Frame | None:
        """Many detectors write their own frame_id, so a stamp that only one frame has will do."""
        if frame := self._frames.find(key):
            return frame
        if not key[0] or not (frame := self._frames.find((key[0], ""))):
            return None
        if not self._said_frame_id:
            self._said_frame_id = True
            self._health.log.warning(
                f"The detector's frame_id is {key[1]!r:.80}, and the camera's is "
                f"{frame.message.header.frame_id!r:.80}, so boxes are paired by their stamp alone."
            )
        return frame

    def _give_up(self) -> None:
        early, self._early = self._early, None
        if early:
            self.mismatch = f"boxes found no frame, as {self._frames.mismatch(early.key)}"
            self._health.refuse("detections_unmatched", self.mismatch)


def unit_fault(box: Region, width: int, height: int) -> str:
    """Why the box is plainly not in the pixels of an image of that size. Empty if it may be."""
    if is_speck(box):
        return "a box is a pixel at most, as if it were in shares of the picture from 0 to 1"
    x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
    if x > width or y > height:
        return (
            f"a box's centre, {x:.0f}, {y:.0f}, is outside the {width} x {height} image, as if "
            "the detector saw it at another size"
        )
    return ""
