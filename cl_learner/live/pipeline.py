"""The live learner's front door: frames, labels and requests go in from one thread."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from cl_learner.detections import Detection, name_or_none
from cl_learner.errors import InputError
from cl_learner.feedback.questions import Question
from cl_learner.feedback.views import Correction
from cl_learner.inputs import Image, Point, Region, class_name
from cl_learner.live.autosave import Autosave
from cl_learner.live.context import Context
from cl_learner.live.diagnostics import trim_heap
from cl_learner.live.follower import Follower, Work
from cl_learner.live.intake import Boxes, BoxMatcher, Cameras, Decoder, Frame, box_to_teach
from cl_learner.live.perception import Classifying, LiveSample, Perception
from cl_learner.live.queue import Job
from cl_learner.live.searcher import MAX_WAITING_FRAMES, FindAnswer, Searcher, TrackedFrame
from cl_learner.live.shapes import Segmented, Shapes, Up
from cl_learner.live.sharing import Saved
from cl_learner.live.takes import LiveTake, Questions
from cl_learner.live.teacher import Edit, Recorder
from cl_learner.live.trainer import Published, Trainer
from cl_learner.memory.commands import Undo
from cl_learner.memory.ids import new_id
from cl_learner.pairing import AMBIGUOUS, DUPLICATE, UNMATCHED, Key, Pair, Pairer, key_of
from cl_learner.prediction import Prediction
from cl_learner.storage.folder import Folder
from cl_learner.strategies.base import Classifier
from cl_learner.vision.outline import Outline
from cl_learner.vision.rotation import Rotation

MAX_BUFFER_BYTES = 160 << 20
MAX_BOXES = 256
MAX_REQUESTS = 64
_RAW_FRAMES = 4
_CAMERA_PATIENCE = 10.0
_STOPPED_SECONDS = 1.5
"""A camera that is silent for so long at the end of a take has cut it short."""
_LABEL_FATES = {
    UNMATCHED: "a label found no frame",
    DUPLICATE: "a frame was labelled twice, and the first label counts",
    AMBIGUOUS: "several frames have a label's stamp",
}

T = TypeVar("T")


class Listener(Protocol):
    """Gets the results, on the threads that made them."""

    def on_prediction(
        self, live: "Pipeline", frame: Frame, image: Image, prediction: Prediction
    ) -> None: ...

    def on_boxes(self, live: "Pipeline", boxes: Boxes, picture: Callable[[], Image]) -> None:
        """Another detector's boxes, named. `picture` decodes their frame, should it be needed."""

    def on_objects(self, live: "Pipeline", tracked: TrackedFrame) -> None: ...

    def on_question(self, live: "Pipeline", name: str, question: Question) -> None:
        """With find. It is answered under that name."""


class Pipeline:
    def __init__(self, context: Context, folder: Path, listener: Listener) -> None:
        self.context = context
        self.diagnostics = context.diagnostics
        options = context.options
        with ExitStack() as on_failure:
            self.folder = on_failure.enter_context(Folder(folder))
            warn = self.diagnostics.log.warning
            self._autosave = Autosave(self.folder, context.given, options.autosave, warn)
            on_failure.callback(self._autosave.close)
            recorder = Recorder(options.record_bag, self.diagnostics)
            self._trainer = Trainer(context, self.folder, self._autosave, recorder)
            on_failure.pop_all()
        self.questions = Questions()
        self._asking: Future | None = None
        self.take: LiveTake | None = None
        self._take_done: Future[str] | None = None
        self._undone: deque[str] = deque(maxlen=MAX_REQUESTS)
        """An undo may overtake the goal that it is meant for."""
        context.learning = not (options.autosave and self.folder.is_paused)
        self.newest: Frame | None = None
        self._cameras = Cameras()
        self._classifying = Classifying(context, lambda: self.model)
        self._request_slots = threading.BoundedSemaphore(MAX_REQUESTS)
        self._listener = listener
        self._finds = self.model.settings.find
        self.tracks = self._finds or options.use_detections
        """It follows the objects that it finds itself, or else those in a detector's boxes."""
        # The searcher may be that far behind perception.
        decoder = Decoder(MAX_WAITING_FRAMES + 1 if self.tracks else 0)
        on_prediction = partial(listener.on_prediction, self)
        self._perception = Perception(context, self._trainer, decoder, on_prediction, self._named)
        self._shapes = self.model.segmenter and Shapes(self.model.segmenter, context.rotation)
        searching = context, self._trainer, decoder, self._tracked
        self._searcher = Searcher(*searching) if self.tracks else None
        segmenter = None if options.use_detections else self.model.segmenter
        pass_on = self._perception.enqueue
        self._follower = Follower(context, segmenter, decoder, pass_on) if segmenter else None
        self.pairer: Pairer[Frame] = Pairer(
            self._drop_label,
            options.frame_buffer,
            MAX_BUFFER_BYTES,
            options.label_timeout,
        )
        self._boxes = BoxMatcher(self.pairer, self.diagnostics)
        trim_heap()
        if not self.model.classes:
            self.expect_marks()

    @property
    def model(self) -> Published:
        return self._trainer.model

    @property
    def error(self) -> str:
        return self._autosave.failure or self.diagnostics.error()

    def add_frame(self, message: Any) -> None:
        self.diagnostics.count("frames_received")
        key = key_of(message.header)
        camera, rival = self._cameras.identify(key[1])
        if rival is not None:
            both = f"{rival!r:.80} and {camera!r:.80}"
            self.diagnostics.refuse("frames_other_camera", f"the cameras {both} share the topic", 0)
        self.newest = frame = Frame(message, camera)
        samples = self._paired(self.pairer.add_frame(key, frame, frame.nbytes, frame.arrived))
        if self.take and not self.context.options.use_detections:
            samples += self._taken(self.take, frame, self.take.region)
        elif self.take and self.take.waiting_for == LiveTake.waiting_for:
            self.take.waiting_for = "frames arrived, but no boxes from the detector"
        if self._follower:
            self._follower.offer(frame)
        self._perception.offer(frame, self._follower.hold(samples) if self._follower else samples)
        if self._searcher and self._finds:
            self._searcher.offer(frame)
        if boxes := self._boxes.caught_up():
            self._offer_boxes(boxes)
        self._finish_take_if_due()

    def add_label(self, key: Key, label: str, region: Region | None) -> None:
        self.diagnostics.count("labels_received")
        try:
            label = class_name(label, self.model.classes)
        except InputError as error:
            self.diagnostics.refuse("labels_invalid", error)
            return
        if isinstance(asked := self.questions.answered(key[1]), Question):
            self._answer_by_label(asked, label, region)
            return
        if asked:
            pairs = [Pair(asked.frame, label, asked.in_frame(region, self.context.rotation))]
        else:
            key = self._in_cameras_frame(key)
            pairs = self.pairer.add_label(key, label, region, time.monotonic())
        self._enqueue(self._paired(pairs))

    def add_boxes(self, key: Key, regions: Sequence[Region], message: Any) -> None:
        if len(regions) > MAX_BOXES:
            self.diagnostics.refuse(
                "boxes_refused", f"over {MAX_BOXES} in one message", len(regions)
            )
        elif boxes := self._boxes.add(key, regions, message, time.monotonic()):
            self._offer_boxes(boxes)
            self._finish_take_if_due()
        elif self.take and self._boxes.mismatch:
            self.take.waiting_for = self._boxes.mismatch

    def start_goal(self, take: LiveTake) -> Future[str]:
        """The future gives a message once the take is learned and safe on disk."""
        take.label = class_name(take.label, self.model.classes)
        if self._take_done:
            raise InputError("another teach goal is running")
        if take.id in self._undone:
            raise InputError("it was undone before it began")
        self._check_learning()
        if self._follower:
            self._follower.begin(take)
        self.finish_take()
        self.take, self._take_done = take, Future()
        return self._take_done

    def mark(self, roi: Region | None, corrects: bool) -> tuple[Frame, Future[Outline]]:
        """Outline an object in the newest frame, and follow it until it is taught."""
        if not self._follower:
            raise InputError("outlines take find:=true, without use_detections")
        if self.take:
            raise InputError("a lesson is running; mark an object when it has ended")
        if not (frame := self.newest) or time.monotonic() - frame.arrived > _CAMERA_PATIENCE:
            raise InputError("no frame is arriving from the camera")
        return frame, self._follower.mark(frame, roi, corrects)

    def expect_marks(self) -> None:
        if self._follower:
            self._follower.expect_marks()

    def clear_mark(self) -> None:
        if self._follower:
            self._follower.clear_mark()

    @property
    def outlines(self) -> bool:
        return bool(self._follower)

    def outline_in(self, tracked: TrackedFrame) -> Outline | None:
        """Of what is being taught, or is marked. For the thread that gives that frame."""
        if not self._follower:
            return None
        return self._follower.preview(self.take, tracked.frame, tracked.image)

    def answer(self, question: str, label: str) -> tuple[str, Future[str]]:
        """Learn what was asked about, as a take of its own. Return its id, and its result."""
        take = LiveTake(class_name(label, self.model.classes))
        self._check_idle("answer")
        if not (asked := self.questions.answered(question)):
            raise InputError("that question was answered already, or is too old")
        if isinstance(asked, Question):
            return self._teach(asked.answered(take.label))
        job = self._finishing(take, Future())
        self._enqueue([*self._taken(take, asked.frame, asked.box), job])
        return take.id, job.future

    def correct(self, object_id: int, label: str) -> tuple[str, Future[str]]:
        """Learn a track's recent views under that name, or with none as no taught object."""
        if not self._searcher:
            raise InputError("nothing is tracked: start the learner with find:=true")
        label = name_or_none(label, self.model.classes)
        self._check_idle("correct it")
        return self._teach(self.context.watcher.correction(object_id, label))

    def set_current_label(self, label: str) -> None:
        """Repeating the label keeps it alive. An empty one ends it."""
        try:
            if self._take_done:
                raise InputError("a teach goal is running, so current_label is ignored")
            label = class_name(label, self.model.classes) if label.strip() else ""
        except InputError as error:
            self.diagnostics.refuse("labels_invalid", error)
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
            self._enqueue([self._finishing(take, future)])

    def end_session(self) -> Future[str]:
        return self.submit(Job(self._trainer.teacher.end_session, ends_session=True))

    def set_learning(self, is_on: bool) -> None:
        """A pause ends the running goal, and outlasts a restart."""
        if not is_on and self.take and self._take_done:
            self.take.cut_short = "learning was paused"
            self.finish_take()
        self.context.learning = is_on
        if self.context.options.autosave:
            self.folder.note_pause(not is_on)

    def edit(self, command: Edit) -> Future[str]:
        """An undo that names the running take ends it too, so that nothing of it stays."""
        if isinstance(command, Undo) and command.take and not command.label:
            self._undone.append(command.take)
            if self.take and self.take.id == command.take:
                self.take.is_undone = True
                self.finish_take()
        work = partial(self._trainer.teacher.edit, command)
        return self.submit(Job(work, changes_detectors=True))

    def save(self, name: str) -> Future[Saved]:
        return self.submit(Job(partial(self._trainer.snapshots.save, name)))

    def load(self, name: str) -> Future[str]:
        return self.submit(Job(partial(self._trainer.snapshots.load, name), changes_detectors=True))

    def merge(self, name: str) -> Future[str]:
        work = partial(self._trainer.snapshots.merge, name)
        return self.submit(Job(work, changes_detectors=True))

    def reset(self) -> Future[str]:
        return self.submit(Job(self._trainer.snapshots.reset))

    def on_trainer(self, work: Callable[[Trainer], T]) -> Future[T]:
        """For work whose answer promises nothing about the disk, so that a full one spares it."""
        return self.submit(Job(partial(work, self._trainer), durable=False))

    def submit(self, job: Job) -> Future[Any]:
        """It is done after every frame that is already labelled."""
        if self._request_slots.acquire(blocking=False):
            job.future.add_done_callback(lambda _: self._request_slots.release())
            self._enqueue([job])
        else:
            job.future.set_exception(InputError(f"{MAX_REQUESTS} requests are waiting"))
        return job.future

    def classify(
        self, picture: Any | None, regions: Sequence[Region | None]
    ) -> tuple[Frame, Future[list[Detection]]]:
        """Name a picture, or else the newest frame. Nothing is counted, learned or published."""
        if not (frame := self.newest if picture is None else Frame(picture)):
            raise InputError("the call has no picture, and no frame has arrived from the camera")
        whole = self.context.options.default_region if picture is None else None
        # A frame that comes back from the caller is as much on its side as the camera's newest.
        camera = self.newest and self.newest.message.header.frame_id
        is_cameras = picture is None or (camera and camera == picture.header.frame_id)
        rotation = self.context.rotation if is_cameras else Rotation()
        return frame, self._classifying.submit(frame.message, regions or [whole], rotation)

    def find(self, label: str, needs_position: bool, timeout: float) -> Future[FindAnswer]:
        if not self._searcher:
            raise InputError("find is off: start the learner with find:=true")
        return self._searcher.find(label, needs_position, timeout)

    def segment(self, target: int | Point, up: Up) -> Future[Segmented]:
        if not self._shapes:
            raise InputError("outlines take find:=true")
        return self._shapes.segment(target, up)

    def tick(self) -> None:
        """Call this several times a second."""
        self.pairer.expire(time.monotonic())
        self._boxes.expire(time.monotonic())
        if self._searcher:
            self._searcher.expire(time.monotonic())
        if self._finds:
            # Raw, the frames that wait for late labels would take a quarter of the memory.
            self.pairer.shrink(_RAW_FRAMES, Frame.packed, lambda each: each.nbytes)
        if self._question_is_due():
            self._asking = self.on_trainer(self._ask)
        self._finish_take_if_due()

    def close(self, patience: float) -> None:
        """An update that outlasts the patience is abandoned; what waits behind it is stored."""
        self.finish_take()
        if self._searcher:
            self._searcher.close(patience / 2)
        self._classifying.close()
        if self._shapes:
            self._shapes.close()
        if self._follower:
            self._follower.close(patience / 2)
        self._perception.close(patience)
        self._trainer.close(patience)

    def _enqueue(self, items: Sequence[Work]) -> None:
        self._perception.enqueue(self._follower.hold(items) if self._follower else items)

    def _in_cameras_frame(self, key: Key) -> Key:
        """A label may have the header of ~/objects, which names the optical frame."""
        header, context = self.newest and self.newest.message.header, self.context
        if header and key[1] == context.depths.optical_frame(header, context.options):
            return key[0], key_of(header)[1]
        return key

    def _teach(self, correction: Correction) -> tuple[str, Future[str]]:
        work = partial(self._trainer.teacher.correct, correction, take := new_id())
        return take, self.submit(Job(work, changes_detectors=True))

    def _answer_by_label(self, question: Question, label: str, part: Region | None) -> None:
        try:
            self._check_learning()
            self._teach(question.answered(label, part))[1].add_done_callback(self._report_take)
        except InputError as error:
            self.diagnostics.refuse("labels_invalid", error)

    def _question_is_due(self) -> bool:
        context, is_busy = self.context, self.take or (self._asking and not self._asking.done())
        is_wanted = context.options.ask_period and context.is_heard and context.learning
        has_one = self._finds and context.watcher.has_question(self.model.finder)
        return bool(
            is_wanted and has_one and not is_busy and self.questions.is_due(context.options)
        )

    def _ask(self, trainer: Trainer) -> None:
        if question := trainer.reviewing.next_question():
            self._listener.on_question(
                self, self.questions.hold(question, time.monotonic()), question
            )

    def _check_idle(self, action: str) -> None:
        if self.take:
            raise InputError(f"a lesson is running; {action} when it has ended")
        self._check_learning()

    def _check_learning(self) -> None:
        if not self.context.learning:
            raise InputError("learning is off. To turn it on, call ~/set_learning with true")

    def _finishing(self, take: LiveTake, done: Future[str]) -> Job:
        work = partial(self._trainer.teacher.finish_take, take)
        return Job(work, ends_session=True, changes_detectors=True, future=done)

    def _drop_label(self, fate: str) -> None:
        reason = _LABEL_FATES[fate]
        if fate == UNMATCHED and (key := self.pairer.expiring):
            reason += f", as {self.pairer.mismatch(key)}"
        self.diagnostics.refuse(fate, reason)

    def _offer_boxes(self, boxes: Boxes) -> None:
        samples: list[LiveSample] = []
        if (take := self.take) and boxes.frame.arrived < take.began:
            take.waiting_for = "the detector's boxes were for earlier frames; teach for longer"
        elif take and (box := box_to_teach([e.region for e in boxes.detections], take.region)):
            samples = self._taken(take, boxes.frame, box)
            boxes = replace(boxes, taught=box if samples else None)
        elif take:
            place = " in the goal's region" if take.region else ""
            take.waiting_for = f"the detector gave no usable box{place}"
            if time.monotonic() - take.last_frame > 1:
                self.diagnostics.warn(
                    "no box", f"Not learning: {take.waiting_for}. Move the object."
                )
        self._perception.offer_boxes(boxes, samples)

    def _tracked(self, tracked: TrackedFrame) -> None:
        if self._shapes:
            self._shapes.offer(tracked)
        self._listener.on_objects(self, tracked)

    def _named(self, boxes: Boxes, namer: Classifier | None, picture: Callable[[], Image]) -> None:
        self._listener.on_boxes(self, boxes, picture)
        if self._searcher and not self._finds:
            self._searcher.offer(boxes.frame, [e for e in boxes.detections if e.label], namer)

    def _finish_take_if_due(self) -> None:
        if not (take := self.take):
            return
        silence = time.monotonic() - take.last_frame if self._take_done else 0.0
        if silence > _CAMERA_PATIENCE:
            take.cut_short = f"{take.waiting_for}; it gave up after {_CAMERA_PATIENCE:.0f} s"
        elif take.progress < 1 and not (take.refusal and self._take_done):
            return
        elif take.taken and silence > min(_STOPPED_SECONDS, take.seconds / 2):
            take.cut_short = f"{take.waiting_for} for its last {silence:.1f} s"
        self.finish_take()

    def _report_take(self, future: Future[str]) -> None:
        if error := future.exception():
            self.diagnostics.log.warning(str(error))
        else:
            self.diagnostics.log.info(future.result())

    def _paired(self, pairs: list[Pair[Frame]]) -> list[LiveSample]:
        default = self.context.options.default_region
        samples = (
            LiveSample(pair.frame, pair.label, pair.region or default, None) for pair in pairs
        )
        return [sample for sample in samples if self._admit(sample)]

    def _taken(self, take: LiveTake, frame: Frame, region: Region | None) -> list[LiveSample]:
        if take.progress >= 1:
            return []
        take.camera = frame.camera if take.camera is None else take.camera
        if frame.camera != take.camera:
            reason = f"the take is from {take.camera!r:.80}, and not from {frame.camera!r:.80}"
            take.error = take.waiting_for = f"frames came from a second camera; {reason}"
            self.diagnostics.refuse("frames_other_camera", reason)
            return []
        take.taken += 1
        take.waiting_for = LiveTake.waiting_for
        take.last_frame = time.monotonic()
        sample = LiveSample(frame, take.label, region or self.context.options.default_region, take)
        return [sample] if self._admit(sample) else []

    @property
    def _is_full(self) -> bool:
        return self._perception.full or bool(self._follower and self._follower.full)

    def _admit(self, sample: LiveSample) -> bool:
        self.diagnostics.count("samples_offered")
        if not self.context.learning:
            counter, reason = "samples_paused", "learning is off"
        elif self._is_full or not self.context.backlog.enter(sample.label):
            counter, reason = "samples_shed", "labelled frames come faster than they are learned"
        else:
            return True
        self.diagnostics.refuse(counter, reason)
        if sample.take:
            sample.take.error = reason
        return False
