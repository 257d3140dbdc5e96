"""The thread that owns the learner. It learns, does jobs, and commits after each."""

import math
import threading
import time
from dataclasses import dataclass

from cl_learner.errors import LearnerError, StorageError
from cl_learner.finding.finder import Finder
from cl_learner.live.autosave import Autosave
from cl_learner.live.context import Context
from cl_learner.live.fitter import Fitter
from cl_learner.live.queue import Batching, EncodedSample, Job, WorkQueue
from cl_learner.live.reviewing import Reviewing
from cl_learner.live.sharing import Sharing, Snapshots
from cl_learner.live.teacher import Recorder, Teacher, learn_command
from cl_learner.memory.commands import EndSession, Step
from cl_learner.memory.ids import new_id
from cl_learner.segmentation.segmenter import Segmenter
from cl_learner.settings import Settings
from cl_learner.storage.folder import Folder
from cl_learner.storage.transfers import Transfers
from cl_learner.strategies.base import Classifier
from cl_learner.vision.encoders import Encoder

_GATHER_SECONDS = 0.4
"""How long an order-free strategy gathers samples, so that one solve serves many."""
_RETRY_SECONDS = 5.0
_REST_SECONDS = 1.0
_FITTED_BEFORE_ANSWERING = 6
"""Urgent tasks: two classes' outlines, examples and draft detectors. The rest follow later."""


@dataclass(frozen=True)
class Published:
    """The last complete model, for other threads to read."""

    settings: Settings
    encoder: Encoder
    classifier: Classifier | None
    classes: dict[str, int]
    last_take: str
    finder: Finder | None
    segmenter: Segmenter | None
    revision: tuple
    """Differs once a list of takes, or a class's health, may be another."""


class Trainer:
    """Only a job may use `teacher`, `snapshots`, `sharing`, `reviewing` and `transfers`.

    It closes the autosave, the recorder and the folder when its thread ends.
    """

    def __init__(
        self, context: Context, folder: Folder, autosave: Autosave, recorder: Recorder
    ) -> None:
        self.queue = WorkQueue()
        self._context = context
        self._diagnostics = context.diagnostics
        self._folder = folder
        self._autosave = autosave
        self._recorder = recorder
        self.teacher = Teacher(context, autosave, recorder)
        self.snapshots = Snapshots(context, autosave, folder, self.teacher)
        self.sharing = Sharing(context, autosave)
        self.reviewing = Reviewing(autosave, context.watcher)
        self.transfers = Transfers(folder)
        self._retry_at = 0.0
        self.fitter = Fitter(context, autosave, self.queue)
        self.model = self._current_model()
        if finding := autosave.core.finding:
            _ = finding.examples.negatives  # Now, and not while the first lesson waits.
        self._thread = threading.Thread(target=self._run, name="trainer", daemon=True)
        self._thread.start()

    def close(self, seconds: float) -> None:
        """Finish within this time, or store what waits for the next start."""
        self.queue.close()
        self._thread.join(seconds)
        steps: list[Step] = []
        streamed_take = new_id()
        for work in self.queue.drain(self._batching()):
            if isinstance(work, list):
                steps.append(learn_command(work, streamed_take, self._context.robot))
                continue
            if work.ends_session:
                steps.append(EndSession())
            work.future.set_exception(LearnerError("the node stopped before it got to this"))
        try:
            self._autosave.defer(steps)
        except StorageError as error:
            self._diagnostics.fail(error)
        # The work under way may yet end in time.
        self._thread.join(seconds / 2)

    def _run(self) -> None:
        while not self.queue.finished:
            try:
                match self.queue.get(self._batching()):
                    case Job() as job:
                        self._answer(job)
                    case list() as samples:
                        self._learn(samples)
                    case None:
                        self._rest()
            except Exception as error:
                self._diagnostics.fail(error)
        self.transfers.end_upload()
        for close in (self._recorder.close, self._autosave.close, self._folder.close):
            try:
                close()
            except LearnerError as error:
                self._diagnostics.fail(error)

    def _batching(self) -> Batching:
        most = self._context.backlog.limit // 2
        core = self._autosave.core
        if not core.strategy.order_matters:
            return Batching(most, _GATHER_SECONDS, math.inf)
        idle_seconds = self._context.options.session_idle_seconds or math.inf
        if core.finding:
            # A single box that corrects a find must not wait for nine more.
            idle_seconds = min(idle_seconds, _GATHER_SECONDS)
        return Batching(min(most, core.settings.experience_size), math.inf, idle_seconds)

    def _learn(self, samples: list[EncodedSample]) -> None:
        learned = self.teacher.learn(samples)
        try:
            self._publish()
            self._commit_if_possible()
        finally:
            self._context.backlog.leave([sample.label for sample in learned], "samples_learned")

    def _answer(self, job: Job) -> None:
        try:
            try:
                result = job.work()
                if job.changes_detectors:
                    self._fit_urgent_detectors()
            finally:
                self._publish()
            if job.durable:
                self._commit_or_refuse()
            else:
                self._commit_if_changed()
        except Exception as error:
            if not isinstance(error, LearnerError):
                self._diagnostics.fail(error)
            job.future.set_exception(error)
        else:
            job.future.set_result(result)

    def _rest(self) -> None:
        self.transfers.end_abandoned_upload()
        quiet = time.monotonic() - self.queue.last_sample_at
        idle = 0 < self._context.options.session_idle_seconds < quiet and not self._context.backlog
        if idle and self.teacher.session_open:
            self.teacher.end_session()
        elif self.fitter.is_due(quiet > _REST_SECONDS):
            self._fit_detector()
        elif quiet < _REST_SECONDS:
            return
        elif self._context.watcher.episodes.are_waiting and not self._context.following:
            self.teacher.keep_missed_views(give_way=lambda: len(self.queue) or self.queue.closed)
        elif not self._autosave.rest():
            return
        self._publish()
        self._commit_if_possible()

    def _fit_urgent_detectors(self) -> None:
        for _ in range(_FITTED_BEFORE_ANSWERING):
            if self.fitter.has_urgent_work():
                self._fit_detector()

    def _fit_detector(self) -> None:
        if not self.queue.closed:
            # What was taught must not wait for seconds to be named, or to be safe.
            self._publish()
            self._commit_if_changed()
            self.fitter.fit_next()

    def _publish(self) -> None:
        self._autosave.recover()
        model, old = self._current_model(), self.model
        if model.revision != old.revision:
            self._diagnostics.count("changes")
            self._context.watcher.note_undone(self._autosave.core.memory.lessons_of)
        if model.classifier is not old.classifier or _facts(model) != _facts(old):
            self.model = model

    def _current_model(self) -> Published:
        core = self._autosave.core
        strategy, memory = core.strategy, core.memory
        finder = core.finding.finder() if core.finding else None
        detectable = len(finder.detectable) if finder else 0
        return Published(
            settings=core.settings,
            encoder=core.encoder,
            classifier=strategy.classifier(),
            classes=strategy.classes,
            last_take=strategy.last_take,
            finder=finder,
            segmenter=core.segmenter,
            revision=(memory.origin, memory.revision, detectable, *memory.album.tracked.takes),
        )

    def _commit_or_refuse(self) -> None:
        try:
            self._autosave.commit()
        except StorageError as error:
            raise StorageError(f"done, but not safe from a crash: {error}") from error

    def _commit_if_changed(self) -> None:
        if self._autosave.has_unsaved:
            self._commit_if_possible()

    def _commit_if_possible(self) -> None:
        if self._autosave.failure and time.monotonic() < self._retry_at:
            return
        try:
            self._autosave.commit()
        except StorageError as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._diagnostics.refuse("save_failures", error)


def _facts(model: Published) -> tuple:
    return id(model.settings), model.classes, model.last_take, model.finder, model.revision
