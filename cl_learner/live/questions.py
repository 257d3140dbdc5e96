"""Chooses the views to ask a person about, and holds them until the answer comes."""

import math
import threading
from dataclasses import dataclass

from cl_learner.inputs import Image, Region
from cl_learner.live.options import LiveOptions
from cl_learner.live.takes import RepeatFilter
from cl_learner.live.work import Frame
from cl_learner.memory.ids import new_id
from cl_learner.prediction import Prediction
from cl_learner.vision.rotation import Rotation

MAX_OPEN_QUESTIONS = 32
_REPEAT_THRESHOLD = 40


@dataclass(frozen=True)
class Question:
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
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, Question] = {}
        self._repeats = RepeatFilter()
        self._last = -math.inf

    def ask(self, about: Question, view: Image, guess: Prediction, options: LiveOptions) -> str:
        """Return the question's id, or nothing if this view is not worth one."""
        sure = guess.known and guess.score >= options.ask_below_score
        if sure or not options.ask_period or about.frame.arrived - self._last < options.ask_period:
            return ""
        if not self._repeats.add_if_new(view, _REPEAT_THRESHOLD):
            return ""
        self._last = about.frame.arrived
        question = f"label_request/{new_id()}"
        with self._lock:
            self._open[question] = about
            if len(self._open) > MAX_OPEN_QUESTIONS:
                del self._open[next(iter(self._open))]
        return question

    def answered(self, question: str) -> Question | None:
        with self._lock:
            return self._open.pop(question, None)
