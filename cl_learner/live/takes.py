"""What a person teaches: a take while its frames arrive, and the questions that ask for one."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.feedback.questions import Question
from cl_learner.inputs import Image, Region
from cl_learner.live.intake import Frame
from cl_learner.memory.ids import new_id
from cl_learner.prediction import Prediction
from cl_learner.settings.node import LiveOptions
from cl_learner.vision.rotation import Rotation

MAX_OPEN_QUESTIONS = 32
_REPEAT_THRESHOLD = 40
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
    """A stretch of camera frames under one label, whatever their stamps."""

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
    out_of_sight: int = 0
    """With find: the frames in which the object that it follows was not seen."""
    refusal: str = ""
    """Why it cannot tell what to follow. That ends it."""
    cut_short: str = ""
    """Why it ended before its time, unless someone asked for that."""
    has_ended: bool = False
    is_undone: bool = False

    @property
    def progress(self) -> float:
        by_time = (time.monotonic() - self.started) / self.seconds
        return min(1.0, max(by_time, self.taken / self.frames if self.frames else 0.0))


@dataclass(frozen=True)
class FrameQuestion:
    """Without find: about a frame, or about another detector's box."""

    frame: Frame
    shape: tuple[int, ...]
    """Of the picture that was shown, upright."""
    box: Region | None = None
    """Behind a detector, the part of the frame that was shown."""

    def in_frame(self, answer: Region | None, rotation: Rotation) -> Region | None:
        """An answer's region is in the pixels of the picture that was shown."""
        if not answer:
            return self.box
        x, y, width, height = rotation.back.box(answer, self.shape)
        left, top = self.box[:2] if self.box else (0, 0)
        return left + x, top + y, width, height


class Questions:
    """Chooses the views to ask a person about, and holds them until the answer comes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, FrameQuestion | Question] = {}
        self._repeats = RepeatFilter()
        self._last = -math.inf

    def ask(
        self, about: FrameQuestion, view: Image, guess: Prediction, options: LiveOptions
    ) -> str:
        """Return the question's id, or nothing if this view is not worth one."""
        sure = guess.known and guess.score >= options.ask_below_score
        if sure or not options.ask_period or about.frame.arrived - self._last < options.ask_period:
            return ""
        if not self._repeats.add_if_new(view, _REPEAT_THRESHOLD):
            return ""
        return self.hold(about, about.frame.arrived)

    def is_due(self, options: LiveOptions) -> bool:
        return time.monotonic() - self._last >= options.ask_period

    def hold(self, about: FrameQuestion | Question, now: float) -> str:
        """Return the id under which it can be answered."""
        self._last = now
        question = f"label_request/{new_id()}"
        with self._lock:
            self._open[question] = about
            if len(self._open) > MAX_OPEN_QUESTIONS:
                del self._open[next(iter(self._open))]
        return question

    def answered(self, question: str) -> FrameQuestion | Question | None:
        with self._lock:
            return self._open.pop(question, None)
