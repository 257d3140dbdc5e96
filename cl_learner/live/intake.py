"""What arrives from outside: frames, the cameras that send them, and another detector's boxes."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from cl_learner.detections import Detection
from cl_learner.errors import ImageError
from cl_learner.inputs import Image, Region, clip
from cl_learner.live.diagnostics import Diagnostics
from cl_learner.pairing import Key, Pairer
from cl_learner.vision.boxes import overlap
from cl_learner.vision.decode import decode
from cl_learner.vision.thumbnails import jpeg_of

_MAX_DECODED_BYTES = 64 << 20
_LEAST_PACKED_BYTES, _LONGEST_PACKED_SIDE = 100_000, 1280
"""Packing every larger frame would take too much of a core."""
_REMEMBERED_CHANGES = 16
_NEW_IDS_OF_A_COUNTER = 4
_FRAME_PATIENCE = 2.0


class _Jpeg(NamedTuple):
    header: Any
    data: bytes
    format: str = "jpeg"


@dataclass(eq=False)
class Frame:
    message: Any
    """A sensor_msgs Image or CompressedImage."""
    camera: str = ""
    arrived: float = field(default_factory=time.monotonic)
    encoded: dict[tuple[str, Region | None], NDArray] = field(default_factory=dict)
    """By recipe and region, so that a late label costs no second pass through the backbone."""
    whole: Region | None = None
    """The region that covers it, once it has been decoded."""
    refused: bool = False
    decoding: threading.Lock = field(default_factory=threading.Lock)

    @property
    def nbytes(self) -> int:
        return len(self.message.data)

    def packed(self) -> "Frame":
        """As a JPEG, where that pays. What was encoded of it stays exact."""
        message = self.message
        is_raw = hasattr(message, "encoding") and self.nbytes > _LEAST_PACKED_BYTES
        if is_raw and max(message.width, message.height) <= _LONGEST_PACKED_SIDE:
            # Whoever uses a broken frame explains why it is refused.
            with suppress(ImageError):
                return replace(self, message=_Jpeg(message.header, jpeg_of(decode(message))))
        return self


class Decoder:
    """Lets two threads share a frame's pixels. A frame itself waits too long to hold them."""

    def __init__(self, most_frames: int) -> None:
        self._most_frames = most_frames
        self._images: dict[Frame, Image] = {}
        self._lock = threading.Lock()

    def image(self, frame: Frame) -> Image:
        with frame.decoding:
            if (image := self._images.get(frame)) is None:
                image = decode(frame.message)
                frame.whole = clip(image, None)
                room = min(self._most_frames, max(1, _MAX_DECODED_BYTES // image.nbytes))
                with self._lock:
                    self._images[frame] = image
                    while len(self._images) > room:
                        del self._images[next(iter(self._images))]
            return image

    def drop_before(self, frame: Frame) -> None:
        """Whoever still wants an earlier one decodes it again."""
        with self._lock:
            self._images = {f: e for f, e in self._images.items() if f.arrived >= frame.arrived}


class Cameras:
    """Some drivers number their frames in frame_id. Those ids never come back, as cameras' do."""

    def __init__(self) -> None:
        self._changes: deque[str] = deque(maxlen=_REMEMBERED_CHANGES)
        self._current = self._first_of_run = ""
        self._run = 0
        """How many frames in a row have had a new id."""

    def identify(self, frame_id: str) -> tuple[str, str | None]:
        """The frame's camera, and another with which that one is taking turns, if there is one."""
        if self._changes and frame_id == self._changes[-1]:
            self._run = 0
            return self._current, None
        previous, returns = self._current, frame_id in self._changes
        self._changes.append(frame_id)
        self._run = 0 if returns else self._run + 1
        if self._run <= 1:
            self._first_of_run = frame_id
        numbered = frame_id.isdecimal() and previous.isdecimal()
        counts = numbered or self._run >= _NEW_IDS_OF_A_COUNTER
        self._current = self._first_of_run if counts else frame_id
        return self._current, previous if returns and previous != self._current else None


@dataclass(frozen=True)
class Boxes:
    frame: Frame
    detections: Sequence[Detection]
    """One for each box of the message. Perception gives the usable ones a prediction."""
    message: Any
    taught: Region | None = None


class _Early(NamedTuple):
    key: Key
    detections: Sequence[Detection]
    message: Any
    arrived: float


class BoxMatcher:
    """A detector's message may overtake its frame, so the newest one waits a moment."""

    def __init__(self, frames: Pairer[Frame], diagnostics: Diagnostics) -> None:
        self._frames = frames
        self._diagnostics = diagnostics
        self._early: _Early | None = None
        self._said_frame_id = False
        self.mismatch = ""
        """Why the last message found no frame."""

    def add(self, key: Key, regions: Sequence[Region], message: Any, now: float) -> Boxes | None:
        proposals = list(map(Detection, regions))
        if frame := self._frame_for(key):
            return Boxes(frame, proposals, message)
        self._give_up()
        self._early = _Early(key, proposals, message, now)
        return None

    def caught_up(self) -> Boxes | None:
        """Call this after each frame."""
        if not (early := self._early) or not (frame := self._frame_for(early.key)):
            return None
        self._early = None
        return Boxes(frame, early.detections, early.message)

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
            self._diagnostics.log.warning(
                f"The detector's frame_id is {key[1]!r:.80}, and the camera's is "
                f"{frame.message.header.frame_id!r:.80}, so boxes are paired by their stamp alone."
            )
        return frame

    def _give_up(self) -> None:
        early, self._early = self._early, None
        if early:
            self.mismatch = f"boxes found no frame, as {self._frames.mismatch(early.key)}"
            self._diagnostics.refuse("detections_unmatched", self.mismatch)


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


def box_to_teach(boxes: Sequence[Region], region: Region | None) -> Region | None:
    """The box that best overlaps the take's region; without a region, the largest."""
    boxes = [box for box in boxes if not is_speck(box)]
    if region is None:
        return max(boxes, key=lambda box: box[2] * box[3], default=None)
    best = max(boxes, key=lambda box: overlap(box, region), default=None)
    return best if best and overlap(best, region) > 0 else None


def is_speck(box: Region) -> bool:
    """What a box in shares of the picture, from 0 to 1, comes to in pixels."""
    return max(box) <= 1
