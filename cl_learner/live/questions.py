"""Chooses the frames to ask a person about, and holds them until the answer comes."""

import math
import threading

from cl_learner.inputs import Image
from cl_learner.live.options import LiveOptions
from cl_learner.live.takes import RepeatFilter
from cl_learner.live.work import Frame
from cl_learner.memory.ids import new_id
from cl_learner.prediction import Prediction

MAX_OPEN_QUESTIONS = 32
_REPEAT_THRESHOLD = 40


class Questions:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, Frame] = {}
        self._repeats = RepeatFilter()
        self._last = -math.inf

    def ask(self, frame: Frame, image: Image, prediction: Prediction, options: LiveOptions) -> str:
        """Return the question's id, or nothing if this frame is not worth one."""
        sure = prediction.known and prediction.score >= options.ask_below_score
        if sure or not options.ask_period or frame.arrived - self._last < options.ask_period:
            return ""
        if not self._repeats.add_if_new(image, _REPEAT_THRESHOLD):
            return ""
        self._last = frame.arrived
        question = f"label_request/{new_id()}"
        with self._lock:
            self._open[question] = frame
            if len(self._open) > MAX_OPEN_QUESTIONS:
                del self._open[next(iter(self._open))]
        return question

    def answered(self, question: str) -> Frame | None:
        with self._lock:
            return self._open.pop(question, None)
