"""The live learner's front door: frames, labels and commands go in from one thread."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from cl_learner.errors import InputError, LearnerError
from cl_learner.inputs import Region, check_label
from cl_learner.live.commands import Commands
from cl_learner.live.context import Context
from cl_learner.live.perception import Boxes, Listeners, Perception
from cl_learner.live.questions import Questions
from cl_learner.live.recorder import Recorder
from cl_learner.live.takes import Take, box_to_teach
from cl_learner.live.trainer import Trainer, View
from cl_learner.live.work import Command, Frame, Lesson
from cl_learner.pairing import AMBIGUOUS, DUPLICATE, UNMATCHED, Key, Pair, Pairer, key_of
from cl_learner.storage.folder import Folder
from cl_learner.storage.vault import Vault

T = TypeVar("T")

MAX_BUFFER_BYTES = 160 << 20
MAX_BOXES = 256
MAX_COMMANDS = 64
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
            self.folder = Folder(folder)
            on_failure.callback(self.folder.close)
            autosave = self.folder.autosave_path(context.settings.strategy)
            self._vault = Vault(
                context.settings, autosave if options.autosave else None, self.health.log.warning
            )
            self._trainer = Trainer(context, self._vault, Recorder(options.record_bag, self.health))
            on_failure.pop_all()
        self.commands = Commands(self._trainer, self.folder)
        self.questions = Questions()
        self.learning = True
        self.take: Take | None = None
        self._take_done: Future[str] | None = None
        self._early_boxes: tuple[Key, Sequence[Region], Any] | None = None
        self._command_slots = threading.BoundedSemaphore(MAX_COMMANDS)
        self._perception = Perception(context, self._trainer, listeners)
        self.pairer: Pairer[Frame] = Pairer(
            lambda fate: self.health.refuse(fate, _LABEL_FATES[fate]),
            options.frame_buffer,
            MAX_BUFFER_BYTES,
            options.label_timeout,
        )

    @property
    def view(self) -> View:
        return self._trainer.view

    @property
    def error(self) -> str:
        return self._vault.failure or self.health.error()

    def add_frame(self, message: Any) -> None:
        self.health.count("frames_received")
        frame, key = Frame(message), key_of(message.header)
        lessons = self._paired(self.pairer.add_frame(key, frame, frame.nbytes, frame.arrived))
        if self.take and not self.context.options.use_detections:
            lessons += self._taken(self.take, frame, self.take.region)
        self._perception.offer(frame, lessons)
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
            lessons = self._taken(self.take, frame, box) if self.take and box else []
            self._perception.offer_boxes(Boxes(frame, regions, message), lessons)
            self._finish_take_if_due()
        else:
            if self._early_boxes:
                self.health.refuse("detections_unmatched", "no single frame has their header")
            self._early_boxes = (key, regions, message)

    def start_goal(self, take: Take) -> Future[str]:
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
            self.take = Take(label, seconds=self.context.options.current_label_seconds)

    def finish_take(self) -> None:
        take, done, self.take, self._take_done = self.take, self._take_done, None, None
        if take:
            future = done or Future()
            future.add_done_callback(self._report_take)
            self._perception.enqueue([Command(lambda: self.commands.finish_take(take), future)])

    def submit(self, run: Callable[[], T]) -> Future[T]:
        """Run one of `commands` after every frame that is already labelled."""
        command = Command(run)
        if self._command_slots.acquire(blocking=False):
            command.future.add_done_callback(lambda _: self._command_slots.release())
            self._perception.enqueue([command])
        else:
            command.future.set_exception(InputError(f"{MAX_COMMANDS} requests are waiting"))
        return command.future

    def tick(self) -> None:
        """Call this several times a second."""
        self.pairer.expire(time.monotonic())
        self._finish_take_if_due()

    def close(self, patience: float) -> None:
        """An update that outlasts the patience is abandoned; what waits behind it is journalled."""
        self.finish_take()
        self._perception.close(patience)
        try:
            if not self._trainer.close(patience):
                return
            self._trainer.recorder.close()
            self._vault.close()
        except LearnerError as error:
            self.health.fail(error)
        self.folder.close()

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

    def _paired(self, pairs: list[Pair[Frame]]) -> list[Lesson]:
        default = self.context.options.default_region
        lessons = (Lesson(pair.frame, pair.label, pair.region or default, None) for pair in pairs)
        return [lesson for lesson in lessons if self._admit(lesson)]

    def _taken(self, take: Take, frame: Frame, region: Region | None) -> list[Lesson]:
        if take.progress >= 1:
            return []
        take.taken += 1
        take.last_frame = time.monotonic()
        lesson = Lesson(frame, take.label, region or self.context.options.default_region, take)
        return [lesson] if self._admit(lesson) else []

    def _admit(self, lesson: Lesson) -> bool:
        self.health.count("samples_offered")
        if not self.learning:
            counter, reason = "samples_paused", "learning is off"
        elif self._perception.full or not self.context.backlog.enter(lesson.label):
            counter, reason = "samples_shed", "labelled frames come faster than they are learned"
        else:
            return True
        self.health.refuse(counter, reason)
        if lesson.take:
            lesson.take.error = reason
        return False
