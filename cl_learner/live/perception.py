"""Encodes and predicts, for the camera and ~/classify, on threads that never wait for training."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cl_learner.detections import Detection
from cl_learner.errors import ImageError, InputError, LearnerError
from cl_learner.inputs import Image, Region, clip, crop
from cl_learner.live.context import Context
from cl_learner.live.intake import Boxes, Decoder, Frame, is_speck, unit_fault
from cl_learner.live.queue import EncodedSample, Job
from cl_learner.live.takes import LiveTake
from cl_learner.live.trainer import Published, Trainer
from cl_learner.memory.pictures import Picture
from cl_learner.prediction import Prediction, predictions, with_prediction
from cl_learner.strategies.base import Classifier
from cl_learner.vision.encoders import Samples
from cl_learner.vision.outline import Outline
from cl_learner.vision.resize import resize_batch
from cl_learner.vision.rotation import Rotation

MAX_WAITING_BYTES = 256 << 20
MAX_REGIONS = 256
MAX_WAITING_CALLS = 1024
MAX_CALL_BYTES = 512 << 20
_BATCH = 8
_LONGEST_WAIT = 0.25
"""A frame that waits for its turn looks again this often, as max_rate may have changed."""
_MAX_FRAME_ID = 256

_Crop = tuple[Frame, Region | None]


@dataclass(eq=False)
class LiveSample:
    """A labelled frame on its way to the encoder."""

    frame: Frame
    label: str
    region: Region | None
    take: LiveTake | None
    """None for a frame that was named on the label topic."""
    outline: Outline | None = None
    """With find, that of a take's object."""


class Smoother:
    """An exponential average over time, which stops predictions from flickering."""

    def __init__(self) -> None:
        self._last: tuple[float, Sequence[str], NDArray, float] | None = None

    def update(
        self, now: float, labels: Sequence[str], scores: NDArray, novelty: float, seconds: float
    ) -> tuple[NDArray, float]:
        if seconds and self._last and self._last[1] == labels:
            then, _, old_scores, old_novelty = self._last
            kept = math.exp(-(now - then) / seconds)
            scores = kept * old_scores + (1 - kept) * scores
            novelty = kept * old_novelty + (1 - kept) * novelty
        self._last = (now, labels, scores, novelty)
        return scores, novelty


@dataclass(frozen=True)
class Namer:
    """Crops, encodes and names the boxes that it is given, whoever proposed them."""

    model: Published
    context: Context
    rotation: Rotation
    pixels: Callable[[Frame, Region | None], Image]

    def key(self, frame: Frame, region: Region | None) -> tuple[str, Region | None]:
        return self.model.encoder.recipe_name, region or frame.whole

    def features(self, parts: Sequence[_Crop]) -> Samples:
        """Those that their frames do not hold yet share one pass through the backbone."""
        new = {(f, key): box for f, box in parts if (key := self.key(f, box)) not in f.encoded}
        crops = [self.rotation.image(self.pixels(frame, box)) for (frame, _), box in new.items()]
        for (frame, key), encoded in zip(new, self.model.encoder.encode(crops), strict=True):
            frame.encoded[key] = encoded.copy()
        return np.array([frame.encoded[self.key(frame, box)] for frame, box in parts])

    def name(
        self, frame: Frame, proposals: Sequence[Detection], smoother: Smoother | None = None
    ) -> list[Detection]:
        """A smoother follows one box, so it takes one proposal."""
        samples = self.features([(frame, each.region) for each in proposals])
        classifier, settings = self.model.classifier, self.context.prediction
        if classifier and smoother:
            (scores,), (novelty,) = classifier.classify(samples)
            labels, seconds = classifier.labels, self.context.options.smoothing_seconds
            smooth = smoother.update(frame.arrived, labels, scores, novelty, seconds)
            return [with_prediction(proposals[0], Prediction.of(labels, *smooth, settings))]
        return list(map(with_prediction, proposals, predictions(classifier, samples, settings)))


class Perception:
    def __init__(
        self,
        context: Context,
        trainer: Trainer,
        decoder: Decoder,
        on_prediction: Callable[[Frame, Image, Prediction], None],
        on_boxes: Callable[[Boxes, Classifier | None, Callable[[], Image]], None],
    ) -> None:
        self._context = context
        self._diagnostics = context.diagnostics
        self._trainer = trainer
        self._decoder = decoder
        self._on_prediction = on_prediction
        self._on_boxes = on_boxes
        self._smoother = Smoother()
        self._wake = threading.Condition()
        self._queue: deque[LiveSample | Job] = deque()
        self._queued_bytes = 0
        self._newest: Frame | None = None
        self._boxes: Boxes | None = None
        self._last_prediction = -math.inf
        self._closing = False
        self._decoded: dict[Frame, Image | ImageError] = {}
        self._use(trainer.model)
        self._thread = threading.Thread(target=self._run, name="perception", daemon=True)
        self._thread.start()

    def offer(self, frame: Frame, samples: Sequence[LiveSample | Job]) -> None:
        """The newest frame replaces one that still waits. Its samples share its pass."""
        with self._wake:
            if self._newest:
                self._diagnostics.count("frames_skipped")
            self._newest = frame
            self.enqueue(samples)

    def offer_boxes(self, boxes: Boxes, samples: Sequence[LiveSample]) -> None:
        with self._wake:
            if self._boxes:
                self._diagnostics.count("detections_skipped")
            self._boxes = boxes
            self.enqueue(samples)

    def enqueue(self, items: Sequence[LiveSample | Job]) -> None:
        with self._wake:
            self._queue.extend(items)
            self._queued_bytes += sum(i.frame.nbytes for i in items if isinstance(i, LiveSample))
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
            left = [item.label for item in self._queue if isinstance(item, LiveSample)]
            self._queue.clear()
        self._context.backlog.leave(left, "samples_shed")

    def _run(self) -> None:
        while work := self._next_work():
            frame, boxes, items = work
            samples = deque(item for item in items if isinstance(item, LiveSample))
            # One model serves a whole batch, as loading a snapshot can change the encoder.
            self._use(self._trainer.model)
            try:
                self._perceive(frame, boxes, samples)
            except Exception as error:
                self._diagnostics.fail(error)
                for sample in samples:
                    self._drop(sample, "samples_failed", error)
            self._decoded.clear()
            if items and isinstance(items[-1], Job):
                self._trainer.queue.put(items[-1])

    def _use(self, model: Published) -> None:
        self._model = model
        self._namer = Namer(model, self._context, self._context.rotation, self._image)

    def _next_work(self) -> tuple[Frame | None, Boxes | None, list[LiveSample | Job]] | None:
        with self._wake:
            while not (self._queue or self._boxes or self._closing or self._prediction_due()):
                self._wake.wait(min(self._until_due(), _LONGEST_WAIT) if self._newest else None)
            if self._closing and not self._queue:
                return None
            items: list[LiveSample | Job] = []
            while self._queue and len(items) < _BATCH:
                items.append(item := self._queue.popleft())
                if isinstance(item, Job):
                    break
                self._queued_bytes -= item.frame.nbytes
            boxes, self._boxes = self._boxes, None
            if not self._prediction_due():
                return None, boxes, items
            frame, self._newest = self._newest, None
            self._last_prediction = time.monotonic()
            return frame, boxes, items

    def _prediction_due(self) -> bool:
        return self._newest is not None and self._until_due() <= 0

    def _until_due(self) -> float:
        rate = self._context.prediction_rate(self._model.settings)
        return self._last_prediction + 1 / rate - time.monotonic() if rate else 0.0

    def _perceive(
        self, frame: Frame | None, boxes: Boxes | None, samples: deque[LiveSample]
    ) -> None:
        """A sample is removed from `samples` once it has been counted or passed on."""
        region = self._context.options.default_region
        shown: list[_Crop] = [(frame, region)] if frame and self._usable(frame, region) else []
        usable = self._usable_boxes(boxes) if boxes else []
        for sample in list(samples):
            if not self._worth_learning(sample):
                samples.remove(sample)
        taught: list[_Crop] = [(sample.frame, sample.region) for sample in samples]
        boxed: list[_Crop] = [(boxes.frame, each.region) for each in usable] if boxes else []
        encoded = self._namer.features(taught + shown + boxed)[: len(taught)]

        if frame and shown:
            with self._surviving():
                self._predict_frame(frame, region)
        if boxes:
            named = {each.box: each for each in self._namer.name(boxes.frame, usable)}
            boxes = replace(boxes, detections=[named.get(e.box, e) for e in boxes.detections])
            with self._surviving():
                picture = partial(self._image, boxes.frame, None)
                self._on_boxes(boxes, self._model.classifier, picture)
        guesses = predictions(self._model.classifier, encoded, self._context.prediction)
        for guess in guesses:
            self._diagnostics.add_hits([guess.label == samples[0].label])
            self._trainer.queue.put(self._for_trainer(samples[0]))
            samples.popleft()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """What goes wrong in showing a result must not cost the batch its samples."""
        try:
            yield
        except Exception as error:
            self._diagnostics.fail(error)

    def _image(self, frame: Frame, region: Region | None) -> Image:
        """The pixels are held until the batch ends. A refusal is counted once."""
        if frame not in self._decoded:
            try:
                self._decoded[frame] = self._decoder.image(frame)
            except ImageError as error:
                self._decoded[frame] = error
                if not frame.refused:
                    self._diagnostics.refuse(f"frames_{error.kind}", error)
                frame.refused = True
        if isinstance(image := self._decoded[frame], ImageError):
            raise image
        try:
            return crop(image, region)
        except ImageError as error:
            self._diagnostics.refuse(f"frames_{error.kind}", error)
            raise

    def _upright(self, frame: Frame, region: Region | None) -> Image:
        return self._context.rotation.image(self._image(frame, region))

    def _usable(self, frame: Frame, region: Region | None) -> bool:
        try:
            self._image(frame, region)
        except ImageError:
            return False
        return True

    def _usable_boxes(self, boxes: Boxes) -> list[Detection]:
        frame, given = boxes.frame, boxes.detections
        if not given or not self._usable(frame, None):
            return []
        height, width = self._image(frame, None).shape[:2]
        if faults := [fault for each in given if (fault := unit_fault(each.region, width, height))]:
            self._diagnostics.refuse("boxes_not_in_pixels", faults[0], len(faults))
        return [e for e in given if self._usable(frame, e.region) and not is_speck(e.region)]

    def _worth_learning(self, sample: LiveSample) -> bool:
        if not sample.take and self._namer.key(sample.frame, sample.region) in sample.frame.encoded:
            return True
        try:
            image = self._image(
                sample.frame, sample.outline.box if sample.outline else sample.region
            )
        except ImageError as error:
            self._drop(sample, "samples_failed", error)
            return False
        threshold = self._context.options.duplicate_threshold
        if sample.take and threshold and not sample.take.repeats.add_if_new(image, threshold):
            sample.take.skipped += 1
            self._context.backlog.leave([sample.label], "samples_similar")
            return False
        return True

    def _drop(self, sample: LiveSample, counter: str, error: Exception) -> None:
        if sample.take:
            sample.take.error = str(error)
        self._context.backlog.leave([sample.label], counter)

    def _predict_frame(self, frame: Frame, region: Region | None) -> None:
        image = self._image(frame, None)
        (named,) = self._namer.name(frame, [Detection(region or clip(image, None))], self._smoother)
        self._diagnostics.count("frames_predicted")
        self._diagnostics.add_latency(time.monotonic() - frame.arrived)
        self._on_prediction(frame, image, named.prediction or Prediction())

    def _for_trainer(self, sample: LiveSample) -> EncodedSample:
        frame, region, settings = sample.frame, sample.region, self._model.settings
        picture = recorded_image = None
        if sample.outline:
            outline = sample.outline.turned(self._context.rotation)
            picture = Picture.of_outline(self._upright(frame, None), outline, whole=True)
        elif settings.keep_pictures:
            whole = self._image(frame, None)
            box = self._context.rotation.box(clip(whole, region), whole.shape)
            picture = Picture.of(self._upright(frame, None), box, settings.find)
        if self._context.options.record_bag:
            (recorded_image,) = resize_batch([self._upright(frame, region)], settings)
        return EncodedSample(
            encoded=frame.encoded[self._namer.key(frame, region)],
            recipe=self._model.encoder.recipe_name,
            label=sample.label,
            take=sample.take,
            camera=frame.message.header.frame_id[:_MAX_FRAME_ID],
            picture=picture,
            recorded_image=recorded_image,
        )


class Classifying:
    """Names pictures on request, on a thread of its own, so that the camera never waits."""

    def __init__(self, context: Context, model: Callable[[], Published]) -> None:
        self._context = context
        self._model = model
        self._worker = ThreadPoolExecutor(1, "classify")
        self._lock = threading.Lock()
        self._waiting: dict[object, int] = {}
        self._closed = False

    def submit(
        self, message: Any, regions: Sequence[Region | None], rotation: Rotation
    ) -> Future[list[Detection]]:
        """`message` is a sensor_msgs Image or CompressedImage. None is the whole of it."""
        if len(regions) > MAX_REGIONS:
            raise InputError(f"there are {len(regions)} regions; the limit is {MAX_REGIONS}")
        with self._lock:
            calls, size = len(self._waiting), sum(self._waiting.values())
            if calls >= MAX_WAITING_CALLS or size > MAX_CALL_BYTES:
                raise InputError(f"{calls} calls are waiting, with {size >> 20} MB; call again")
            self._waiting[call := object()] = len(message.data)
        return self._worker.submit(self._answer, call, message, regions, rotation)

    def close(self) -> None:
        """Calls that still wait are answered with an error."""
        self._closed = True
        self._worker.shutdown(wait=False)

    def _answer(
        self, call: object, message: Any, regions: Sequence[Region | None], rotation: Rotation
    ) -> list[Detection]:
        with self._lock:
            del self._waiting[call]
        if self._closed:
            raise LearnerError("the node stopped before it got to this")
        image = Decoder(0).image(frame := Frame(message))
        namer = Namer(self._model(), self._context, rotation, lambda _, box: crop(image, box))
        return namer.name(frame, [Detection(region or clip(image, None)) for region in regions])
