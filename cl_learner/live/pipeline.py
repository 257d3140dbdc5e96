"""The live learner's front door: frames, labels and requests go in from one thread."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cl_learner.errors import InputError
from cl_learner.inputs import Region, check_label, class_name
from cl_learner.live.autosave import Autosave
from cl_learner.live.context import Context
from cl_learner.live.perception import Boxes, Listeners, Perception
from cl_learner.live.questions import Questions
from cl_learner.live.recorder import Recorder
from cl_learner.live.requests import FinishTake, Request
from cl_learner.live.searcher import Searcher, Sighting
from cl_learner.live.takes import LiveTake, box_to_teach
from cl_learner.live.trainer import Published, Trainer
from cl_learner.live.wanted import Answer, Wanted
from cl_learner.live.work import Frame, Job, LiveSample
from cl_learner.memory.folder import Folder
from cl_learner.pairing import AMBIGUOUS, DUPLICATE, UNMATCHED, Key, Pair, Pairer, key_of

MAX_BUFFER_BYTES = 160 << 20
MAX_BOXES = 256
MAX_REQUESTS = 64
_CAMERA_PATIENCE = 10.0
_LABEL_FATES = {
    UNMATCHED: "no buffered frame has a label's header",
    DUPLICATE: "a frame was labelled twice, and the first label counts",
    AMBIGUOUS: "frames share a stamp; teach through the action or current_label instead",
}


class Pipeline:
    def __init__(self, context: Context, folder: Path, listeners: Listeners) -> None:
        self.context = context
        self.health = context.health
        options = context.options
        with ExitStack() as on_failure:
            self.folder = on_failure.enter_context(Folder(folder))
            warn = self.health.log.warning
            self._autosave = Autosave(self.folder, context.given, options.autosave, warn)
            on_failure.callback(self._autosave.close)
            recorder = Recorder(options.record_bag, self.health)
            self._trainer = Trainer(context, self.folder, self._autosave, recorder)
            on_failure.pop_all()
        self.questions = Questions()
        self.learning = True
        self.take: LiveTake | None = None
        self._take_done: Future[str] | None = None
        self._early_boxes: tuple[Key, Sequence[Region], Any] | None = None
        self._request_slots = threading.BoundedSemaphore(MAX_REQUESTS)
        self._perception = Perception(context, self._trainer, listeners)
        self._listeners = listeners
        self._wanted = Wanted()
        finds = self.model.settings.find
        self._searcher = Searcher(context, self._trainer, self._on_sighting) if finds else None
        self.pairer: Pairer[Frame] = Pairer(
            lambda fate: self.health.refuse(fate, _LABEL_FATES[fate]),
            options.frame_buffer,
            MAX_BUFFER_BYTES,
            options.label_timeout,
        )

    @property
    def model(self) -> Published:
        return self._trainer.model

    @property
    def error(self) -> str:
        return self._autosave.failure or self.health.error()

    def add_frame(self, message: Any) -> None:
        self.health.count("frames_received")
        frame, key = Frame(message), key_of(message.header)
        samples = self._paired(self.pairer.add_frame(key, frame, frame.nbytes, frame.arrived))
        if self.take and not self.context.options.use_detections:
            samples += self._taken(self.take, frame, self.take.region)
        self._perception.offer(frame, samples)
        if self._searcher:
            self._searcher.offer(frame)
        if self._early_boxes and self.pairer.find(self._early_boxes[0]):
            early, self._early_boxes = self._early_boxes, None
            self.add_boxes(*early)
        self._finish_take_if_due()

    def add_label(self, key: Key, label: str, region: Region | None) -> None:
        self.health.count("labels_received")
        try:
            label = check_label(label)
        except InputError as error:
            self.health.refuse("labels_invalid", error)
            return
        if asked := self.questions.answered(key[1]):
            pairs = [Pair(asked, label, region)]
        else:
            pairs = self.pairer.add_label(key, label, region, time.monotonic())
        self._perception.enqueue(self._paired(pairs))

    def add_boxes(self, key: Key, regions: Sequence[Region], message: Any) -> None:
        if len(regions) > MAX_BOXES:
            self.health.refuse("boxes_refused", f"over {MAX_BOXES} in one message", len(regions))
        elif frame := self.pairer.find(key):
            box = box_to_teach(regions, self.take.region) if self.take else None
            samples = self._taken(self.take, frame, box) if self.take and box else []
            self._perception.offer_boxes(Boxes(frame, regions, message), samples)
            self._finish_take_if_due()
        else:
            if self._early_boxes:
                self.health.refuse("detections_unmatched", "no single frame has their header")
            self._early_boxes = (key, regions, message)

    def start_goal(self, take: LiveTake) -> Future[str]:
        """The future gives a message once the take is learned and safe on disk."""
        take.label = check_label(take.label)
        if self._take_done:
            raise InputError("another teach goal is running")
        if not self.learning:
            raise InputError("learning is off; see set_learning")
        self.finish_take()
        self.take, self._take_done = take, Future()
        return self._take_done

    def set_current_label(self, label: str) -> None:
        """Repeating the label keeps it alive. An empty one ends it."""
        try:
            if self._take_done:
                raise InputError("a teach goal is running, so current_label is ignored")
            label = check_label(label) if label.strip() else ""
        except InputError as error:
            self.health.refuse("labels_invalid", error)
            return
        if self.take and self.take.label == label:
            self.take.started = time.monotonic()
            return
        self.finish_take()
        if label:
            self.take = LiveTake(label, seconds=self.context.options.current_label_seconds)

    def finish_take(self) -> None:
        take, done, self.take, self._take_done = self.take, self._take_done, None, None
        if take:
            future = done or Future()
            future.add_done_callback(self._report_take)
            self._perception.enqueue([Job(FinishTake(take), future)])

    def submit(self, request: Request) -> Future[Any]:
        """The answer comes after every frame that is already labelled, and once it is on disk."""
        job = Job(request)
        if self._request_slots.acquire(blocking=False):
            job.future.add_done_callback(lambda _: self._request_slots.release())
            self._perception.enqueue([job])
        else:
            job.future.set_exception(InputError(f"{MAX_REQUESTS} requests are waiting"))
        return job.future

    def find(self, label: str, needs_position: bool, seconds: float) -> Future[Answer]:
        if not (finder := self.model.finder):
            raise InputError("find is off: start the learner with find:=true")
        if label and (label := class_name(label, self.model.classes)) not in self.model.classes:
            raise InputError(f"there is no class named {label!r}")
        if label and label not in finder.labels and not seconds:
            raise InputError(f"{label} has no detector: it is not ready yet, or has no pictures")
        return self._wanted.ask(label, needs_position, seconds)

    def tick(self) -> None:
        """Call this several times a second."""
        self.pairer.expire(time.monotonic())
        self._wanted.expire(time.monotonic())
        self._finish_take_if_due()

    def close(self, patience: float) -> None:
        """An update that outlasts the patience is abandoned; what waits behind it is stored."""
        self.finish_take()
        if self._searcher:
            self._searcher.close(patience / 2)
        self._wanted.expire()
        self._perception.close(patience)
        self._trainer.close(patience)

    def _on_sighting(self, sighting: Sighting) -> None:
        self._wanted.show(sighting)
        self._listeners.sighting(sighting)

    def _finish_take_if_due(self) -> None:
        if not (take := self.take):
            return
        if self._take_done and time.monotonic() - take.last_frame > _CAMERA_PATIENCE:
            take.error = f"no frame arrived for {_CAMERA_PATIENCE:.0f} s"
            self.finish_take()
        elif take.progress >= 1:
            self.finish_take()

    def _report_take(self, future: Future[str]) -> None:
        if error := future.exception():
            self.health.log.warning(str(error))
        else:
            self.health.log.info(future.result())

    def _paired(self, pairs: list[Pair[Frame]]) -> list[LiveSample]:
        default = self.context.options.default_region
        samples = (
            LiveSample(pair.frame, pair.label, pair.region or default, None) for pair in pairs
        )
        return [sample for sample in samples if self._admit(sample)]

    def _taken(self, take: LiveTake, frame: Frame, region: Region | None) -> list[LiveSample]:
        if take.progress >= 1:
            return []
        take.taken += 1
        take.last_frame = time.monotonic()
        sample = LiveSample(frame, take.label, region or self.context.options.default_region, take)
        return [sample] if self._admit(sample) else []

    def _admit(self, sample: LiveSample) -> bool:
        self.health.count("samples_offered")
        if not self.learning:
            counter, reason = "samples_paused", "learning is off"
        elif self._perception.full or not self.context.backlog.enter(sample.label):
            counter, reason = "samples_shed", "labelled frames come faster than they are learned"
        else:
            return True
        self.health.refuse(counter, reason)
        if sample.take:
            sample.take.error = reason
        return False
