"""A take: a stretch of camera frames under one label, whatever their stamps."""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image, Region
from cl_learner.memory.ids import new_id
from cl_learner.tracking.shown_object import ShownObject
from cl_learner.vision.boxes import overlap

_REMEMBERED_PICTURES = 256


class RepeatFilter:
    """Thumbnails of recent pictures, to tell a new view from a repeat."""

    def __init__(self) -> None:
        self._thumbnails: deque[NDArray] = deque(maxlen=_REMEMBERED_PICTURES)

    def add_if_new(self, image: Image, threshold: float) -> bool:
        small = cv2.resize(cv2.resize(image, (64, 64)), (16, 16), interpolation=cv2.INTER_AREA)
        thumbnail = small.astype(np.int16).ravel()
        # The largest difference, not the mean: a small object moves few cells.
        if self._thumbnails and np.abs(np.array(self._thumbnails) - thumbnail).max(1).min() < (
            threshold
        ):
            return False
        self._thumbnails.append(thumbnail)
        return True


@dataclass(eq=False)
class LiveTake:
    """A take while its frames are still arriving."""

    label: str
    region: Region | None = None
    frames: int = 0
    """The frames to take; 0 is no limit."""
    seconds: float = math.inf
    id: str = field(default_factory=new_id)
    started: float = field(default_factory=time.monotonic)
    """Repeating ~/current_label renews this, and not `began`."""
    began: float = field(default_factory=time.monotonic)
    camera: str | None = None
    """That of its first frame. It takes no other's."""
    waiting_for: str = "no frame arrived"
    """Why it has got no new frame, should it get none."""
    last_frame: float = field(default_factory=time.monotonic)
    repeats: RepeatFilter = field(default_factory=RepeatFilter)
    taken: int = 0
    skipped: int = 0
    learned: int = 0
    thinned: int = 0
    error: str = ""
    shown: ShownObject | None = None
    """With find: what follows the object from frame to frame."""
    box: Region | None = None
    """Where that last saw it."""

    @property
    def taught_region(self) -> Region | None:
        return self.box if self.shown else self.region

    @property
    def progress(self) -> float:
        by_time = (time.monotonic() - self.started) / self.seconds
        return min(1.0, max(by_time, self.taken / self.frames if self.frames else 0.0))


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
