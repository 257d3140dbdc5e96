"""Turns samples into takes and sessions; corrects and records them. On the trainer's thread."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

import numpy as np

from cl_learner.detections import is_background
from cl_learner.errors import InputError, LearnerError, StreamError, TrainingError
from cl_learner.feedback.views import Correction
from cl_learner.inputs import Image, check_label, class_name
from cl_learner.live.autosave import Autosave
from cl_learner.live.context import Context
from cl_learner.live.diagnostics import Diagnostics
from cl_learner.live.queue import EncodedSample
from cl_learner.live.takes import LiveTake
from cl_learner.memory.changes import take_after_move
from cl_learner.memory.commands import Command, EndSession, Forget, Learn, Move, Rename, Undo
from cl_learner.memory.ids import new_id
from cl_learner.memory.tracked import TRACKED
from cl_learner.vision.resize import resize_batch
from cl_learner.wording import counted

Edit = Undo | Move | Forget | Rename


class Recorder:
    """Writes a bag that replays to the same lessons. If that fails, learning goes on without it."""

    def __init__(self, path: str, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._take = ""
        self._bag = None
        if path:
            from cl_learner.streams.bags import BagWriter

            # Private from the start: a file that was opened before a chmod stays readable.
            umask = os.umask(0o077)
            try:
                self._bag = BagWriter(_unused(Path(path).expanduser().absolute()))
            finally:
                os.umask(umask)
            diagnostics.log.info(f"Recording what is taught to {self._bag.path}.")

    def record(self, command: Command, images: Sequence[Image | None] = (), part: str = "") -> None:
        """`images` are those of a `Learn`, and `part` the take that a `Move` has split off."""
        if not (bag := self._bag):
            return
        with self._giving_up():
            match command:
                case Learn():
                    if command.take != self._take:
                        bag.begin_take(command.take)
                        self._take = command.take
                    for image, label in zip(images, command.labels, strict=True):
                        assert image is not None
                        bag.add(image, label)
                case EndSession():
                    bag.end_session()
                case Undo(take, label):
                    bag.undo(take, label)
                case Move(take, new, old):
                    bag.move(take, old, new, part)
                case Forget(label):
                    bag.forget(label)
                case Rename(old, new):
                    bag.rename(old, new)

    def close(self) -> None:
        bag, self._bag = self._bag, None
        if bag:
            bag.close()

    @contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except LearnerError as error:
            self._diagnostics.fail(error)
            with suppress(StreamError):
                self.close()


def _unused(path: Path) -> Path:
    """A respawned node has the same parameters, and must neither fail nor overwrite."""
    beside = (path.with_name(f"{path.name}-{number}") for number in count(2))
    return next(each for each in chain([path], beside) if not each.exists())


class Teacher:
    def __init__(self, context: Context, autosave: Autosave, recorder: Recorder) -> None:
        self._context = context
        self._autosave = autosave
        self._recorder = recorder
        self._streamed_take = ""
        self._session_size = 0
        # A resumed learner may be in the middle of a session.
        self.session_open = bool(autosave.core.strategy.classes)

    def learn(self, samples: list[EncodedSample]) -> list[EncodedSample]:
        """The samples are of one take. Return those that were learned; the rest are counted."""
        take, labels = samples[0].take, [sample.label for sample in samples]
        self._streamed_take = "" if take else self._streamed_take or new_id()
        command = learn_command(samples, self._streamed_take, self._context.robot)
        try:
            losses = self._autosave.apply(command).losses
        except Exception as error:
            if isinstance(error, InputError) and len(set(labels)) > 1:
                # One class too many must not cost the others their samples.
                by_class = (
                    [s for s in samples if s.label == name] for name in dict.fromkeys(labels)
                )
                return [sample for group in by_class for sample in self.learn(group)]
            if take:
                take.error = str(error)
            self._context.backlog.leave(labels, "samples_failed")
            self._context.diagnostics.fail(error)
            return []
        self._recorder.record(command, [sample.recorded_image for sample in samples])
        self._context.diagnostics.note_losses(losses)
        if take:
            take.learned += len(samples)
            take.thinned += sum(loss.count for loss in losses if loss.kind == "samples_thinned")
        self._session_size += len(samples)
        self.session_open = True
        return samples

    def end_session(self) -> str:
        self.session_open = False
        self._autosave.apply(EndSession())
        self.end_streamed_take()
        if self._session_size:
            self._session_size = 0
            self._recorder.record(EndSession())
            self._context.diagnostics.count("sessions_ended")
        return "The session has ended."

    def end_streamed_take(self) -> None:
        self._streamed_take = ""

    def finish_take(self, take: LiveTake) -> str:
        take.has_ended = True
        if take.is_undone:
            take.learned = 0
            raise InputError("it was undone before it ended")
        if not take.learned:
            unseen = "the object was out of sight" if take.out_of_sight else ""
            reason = take.error or unseen or take.cut_short or take.waiting_for
            raise InputError(f"nothing was learned: {reason}")
        # A correction, a reset or a peer may have taken frames away while the take ran.
        lessons = self._autosave.core.memory.lessons_of(take.id, take.label)
        held = sum(lesson.frames for lesson in lessons)
        gone, take.learned = take.learned - take.thinned - held, held
        if not held:
            raise InputError(f"nothing is left of it: {gone} frames were removed or renamed")
        try:
            self.end_session()
        except TrainingError as error:
            raise TrainingError(f"the take was kept, but training on it failed: {error}") from error
        message = f"Learned {counted(held, 'frame')} of {take.label}."
        if take.thinned:
            message += f" Another {take.thinned} were thinned out, to stay in max_class_frames."
        if gone:
            message += f" Another {gone} were removed or renamed before the take ended."
        if take.cut_short:
            message += f" The take was cut short: {take.cut_short}."
        if take.out_of_sight:
            looked_at = take.taken - take.skipped
            message += f" It was out of sight in {take.out_of_sight} of {looked_at} frames."
        if take.error:
            message += f" Some were lost: {take.error}."
        return "\n".join([message, *self._warnings(take.id)])

    def correct(self, correction: Correction, take: str) -> str:
        core, context, count = self._autosave.core, self._context, len(correction.views)
        command = correction.command(core, take, context.robot)
        context.diagnostics.note_losses(self._autosave.apply(command).losses)
        for counter in ("samples_offered", "samples_learned"):
            context.diagnostics.count(counter, count)
        if context.options.record_bag:
            samples = [each.sample() for each in correction.views]
            self._recorder.record(command, list(resize_batch(samples, core.settings)))
        self._session_size += count
        self.end_session()
        context.watcher.note_taught(correction, take)
        what = "no taught object" if is_background(correction.label) else correction.label
        return f"Learned that this is {what}, from {counted(count, 'view')}."

    def keep_missed_views(self, give_way: Callable[[], object]) -> None:
        context = self._context
        command = context.watcher.episodes.work(self._autosave.core, give_way)
        if command and context.learning:
            losses = self._autosave.apply(command).losses
            context.diagnostics.note_losses(losses)
            context.diagnostics.count("tracked_takes", not losses)

    def edit(self, asked: Edit) -> str:
        core = self._autosave.core
        strategy = core.strategy
        command: Edit
        part = ""
        match asked:
            case Undo(take, label):
                if not (take := take or strategy.last_take):
                    raise InputError("there is no take that can be undone")
                command = Undo(take, label and class_name(label, strategy.classes))
                what = "the takes that it made by itself" if take == TRACKED else f"take {take}"
                message = f"Undid {what}{label and f' of {label}'}."
            case Move(take, new, label):
                if not (take := take or core.memory.newest_own_take):
                    raise InputError("there is no take that can be moved")
                old = core.class_in(take, label and class_name(label, strategy.classes))
                command = Move(take, class_name(new, strategy.classes), old)
                message = f"Moved take {take} from {old} to {command.new}."
                if (moved := take_after_move(core.memory, take, old, command.new)) != take:
                    part, message = moved, f"{message} It is now the take {moved}."
            case Forget(label):
                command, message = Forget(class_name(label, strategy.classes)), f"Forgot {label}."
            case Rename(old, new):
                command = Rename(class_name(old, strategy.classes), check_label(new))
                is_join = command.new in strategy.classes and command.new != command.old
                message = f"Joined {old} with {new}." if is_join else f"Renamed {old} to {new}."
        if self._is_only_in_copies(command):
            return f"{message} Only the copies from before a reset or a load still had it."
        is_recorded = not (isinstance(command, Undo) and core.tracked_takes(command))
        self._autosave.apply(command)
        if is_recorded:
            self._recorder.record(command, part=part)
        self.end_streamed_take()
        return message

    def _is_only_in_copies(self, command: Edit) -> bool:
        core = self._autosave.core
        match command:
            case Forget(label) if label not in core.strategy.classes:
                return self._autosave.erase_in_copies(command)
            case Undo(take) if take not in core.memory.by_take and not core.tracked_takes(command):
                return self._autosave.erase_in_copies(command)
        return False

    def _warnings(self, take: str) -> list[str]:
        try:
            warnings = self._autosave.core.reviewer.warnings(take)
        except Exception as error:  # The lesson is learned, and its result must say so.
            self._context.diagnostics.fail(error)
            return []
        return [f"Warning: {each.message}" for each in warnings]


def learn_command(samples: Sequence[EncodedSample], streamed_take: str, robot: str) -> Learn:
    first = samples[0]
    return Learn(
        samples=np.stack([sample.encoded for sample in samples]),
        labels=[sample.label for sample in samples],
        take=first.take.id if first.take else streamed_take,
        recipe=first.recipe,
        pictures=[sample.picture for sample in samples],
        camera=first.camera,
        robot=robot,
    )
