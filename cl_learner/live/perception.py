"""The thread that decodes, encodes and predicts. It never waits for training."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cl_learner.errors import ImageError
from cl_learner.inputs import Image, Region, crop
from cl_learner.live.context import Context
from cl_learner.live.smoothing import Smoother
from cl_learner.live.trainer import Trainer
from cl_learner.live.work import Command, Example, Frame, Lesson
from cl_learner.prediction import Prediction, predictions
from cl_learner.vision.decode import decode
from cl_learner.vision.resize import resize_batch

MAX_WAITING_BYTES = 256 << 20
_BATCH = 8

Part = tuple[Frame, Region | None]


@dataclass(frozen=True)
class Boxes:
    frame: Frame
    regions: Sequence[Region]
    message: Any


@dataclass(frozen=True)
class Listeners:
    """Called on the perception thread."""

    prediction: Callable[[Frame, Image, Prediction], None]
    boxes: Callable[[Boxes, list[Prediction | None]], None]


class Perception:
    def __init__(self, context: Context, trainer: Trainer, listeners: Listeners) -> None:
        self._context = context
        self._health = context.health
        self._trainer = trainer
        self._listeners = listeners
        self._smoother = Smoother()
        self._wake = threading.Condition()
        self._queue: deque[Lesson | Command] = deque()
        self._queued_bytes = 0
        self._newest: Frame | None = None
        self._boxes: Boxes | None = None
        self._next_prediction = 0.0
        self._closing = False
        self._pictures: dict[Frame, Image | ImageError] = {}
        self._thread = threading.Thread(target=self._run, name="perception", daemon=True)
        self._thread.start()

    def offer(self, frame: Frame, lessons: Sequence[Lesson]) -> None:
        """The newest frame replaces one that still waits. Its lessons share its pass."""
        with self._wake:
            if self._newest:
                self._health.count("frames_skipped")
            self._newest = frame
            self.enqueue(lessons)

    def offer_boxes(self, boxes: Boxes, lessons: Sequence[Lesson]) -> None:
        with self._wake:
            if self._boxes:
                self._health.count("detections_skipped")
            self._boxes = boxes
            self.enqueue(lessons)

    def enqueue(self, items: Sequence[Lesson | Command]) -> None:
        with self._wake:
            self._queue.extend(items)
            self._queued_bytes += sum(i.frame.nbytes for i in items if isinstance(i, Lesson))
            self._wake.notify()

    @property
    def full(self) -> bool:
        return self._queued_bytes > MAX_WAITING_BYTES

    def close(self, seconds: float) -> None:
        """Pass on what waits, for at most this long."""
        with self._wake:
            self._closing = True
            self._wake.notify()
        self._thread.join(seconds)
        with self._wake:
            left = [item.label for item in self._queue if isinstance(item, Lesson)]
            self._queue.clear()
        self._context.backlog.leave(left, "samples_shed")

    def _run(self) -> None:
        while work := self._next_work():
            frame, boxes, items = work
            lessons = deque(item for item in items if isinstance(item, Lesson))
            try:
                self._perceive(frame, boxes, lessons)
            except Exception as error:
                self._health.fail(error)
                for lesson in lessons:
                    self._drop(lesson, "samples_failed", error)
            self._pictures.clear()
            if items and isinstance(items[-1], Command):
                self._trainer.enqueue(items[-1])

    def _next_work(self) -> tuple[Frame | None, Boxes | None, list[Lesson | Command]] | None:
        with self._wake:
            while not (self._queue or self._boxes or self._closing or self._prediction_due()):
                self._wake.wait(self._next_prediction - time.monotonic() if self._newest else None)
            if self._closing and not self._queue:
                return None
            items: list[Lesson | Command] = []
            while self._queue and len(items) < _BATCH:
                items.append(item := self._queue.popleft())
                if isinstance(item, Command):
                    break
                self._queued_bytes -= item.frame.nbytes
            boxes, self._boxes = self._boxes, None
            if not self._prediction_due():
                return None, boxes, items
            frame, self._newest = self._newest, None
            rate = self._context.options.max_rate
            self._next_prediction = time.monotonic() + 1 / rate if rate else 0.0
            return frame, boxes, items

    def _prediction_due(self) -> bool:
        return self._newest is not None and time.monotonic() >= self._next_prediction

    def _perceive(self, frame: Frame | None, boxes: Boxes | None, lessons: deque[Lesson]) -> None:
        """A lesson is removed from `lessons` once it has been counted or passed on."""
        region = self._context.options.default_region
        shown: list[Part] = [(frame, region)] if frame and self._usable(frame, region) else []
        boxed: list[Part] = [(boxes.frame, box) for box in boxes.regions] if boxes else []
        boxed = [part for part in boxed if self._usable(*part)]
        for lesson in list(lessons):
            if not self._worth_learning(lesson):
                lessons.remove(lesson)
        self._encode(shown + boxed + [(lesson.frame, lesson.region) for lesson in lessons])

        if frame and shown:
            self._predict_frame(frame, region)
        if boxes:
            found = dict(zip(boxed, self._predict(boxed), strict=True))
            self._listeners.boxes(boxes, [found.get((boxes.frame, box)) for box in boxes.regions])
        guesses = self._predict([(lesson.frame, lesson.region) for lesson in lessons])
        for guess in guesses:
            self._health.add_hits([guess.label == lessons[0].label])
            self._trainer.enqueue(self._example(lessons[0]))
            lessons.popleft()

    def _picture(self, frame: Frame, region: Region | None) -> Image:
        """Decodes a frame once a batch, and counts its refusal once."""
        if frame not in self._pictures:
            try:
                self._pictures[frame] = decode(frame.message)
            except ImageError as error:
                self._pictures[frame] = error
                if not frame.refused:
                    self._health.refuse(f"frames_{error.kind}", error)
                frame.refused = True
        if isinstance(picture := self._pictures[frame], ImageError):
            raise picture
        try:
            return crop(picture, region)
        except ImageError as error:
            self._health.refuse(f"frames_{error.kind}", error)
            raise

    def _usable(self, frame: Frame, region: Region | None) -> bool:
        try:
            self._picture(frame, region)
        except ImageError:
            return False
        return True

    def _worth_learning(self, lesson: Lesson) -> bool:
        if not lesson.take and lesson.region in lesson.frame.samples:
            return True
        try:
            picture = self._picture(lesson.frame, lesson.region)
        except ImageError as error:
            self._drop(lesson, "samples_failed", error)
            return False
        threshold = self._context.options.duplicate_threshold
        if lesson.take and threshold and not lesson.take.views.add_if_new(picture, threshold):
            lesson.take.skipped += 1
            self._context.backlog.leave([lesson.label], "samples_similar")
            return False
        return True

    def _drop(self, lesson: Lesson, counter: str, error: Exception) -> None:
        if lesson.take:
            lesson.take.error = str(error)
        self._context.backlog.leave([lesson.label], counter)

    def _encode(self, parts: list[Part]) -> None:
        new = [(f, region) for f, region in dict.fromkeys(parts) if region not in f.samples]
        samples = self._trainer.encode([self._picture(*part) for part in new])
        for (frame, region), sample in zip(new, samples, strict=True):
            frame.samples[region] = sample.copy()

    def _predict(self, parts: list[Part]) -> list[Prediction]:
        samples = np.array([frame.samples[region] for frame, region in parts])
        return predictions(self._trainer.view.classifier, samples, self._context.settings)

    def _predict_frame(self, frame: Frame, region: Region | None) -> None:
        prediction = Prediction()
        if classifier := self._trainer.view.classifier:
            (scores,), (novelty,) = classifier.classify(frame.samples[region][None])
            seconds = self._context.options.smoothing_seconds
            smooth = self._smoother.update(
                frame.arrived, classifier.labels, scores, novelty, seconds
            )
            prediction = Prediction.of(classifier.labels, *smooth, self._context.settings)
        self._health.count("frames_predicted")
        self._health.add_latency(time.monotonic() - frame.arrived)
        self._listeners.prediction(frame, self._picture(frame, None), prediction)

    def _example(self, lesson: Lesson) -> Example:
        picture = None
        if self._context.options.record_bag:
            full_size = self._picture(lesson.frame, lesson.region)
            picture = resize_batch([full_size], self._context.settings)[0]
        return Example(lesson.frame.samples[lesson.region], lesson.label, lesson.take, picture)
