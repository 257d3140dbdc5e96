"""The thread that owns the learner: it gathers experiences, trains, saves and runs commands."""

import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cl_learner.errors import InputError, LearnerError, StorageError
from cl_learner.inputs import Image
from cl_learner.learner import new_id
from cl_learner.live.context import Context
from cl_learner.live.recorder import Recorder
from cl_learner.live.work import Command, Example
from cl_learner.storage.vault import Vault
from cl_learner.strategies.base import Classifier, Samples

_GATHER_SECONDS = 0.4
"""How long an order-free strategy gathers samples, so that one solve serves many."""
_SYNC_SECONDS = 1.0
_RETRY_SECONDS = 5.0
_TICK_SECONDS = 0.05


@dataclass(frozen=True)
class View:
    """The last complete model, for other threads to read."""

    classifier: Classifier | None
    classes: dict[str, int]
    last_take: str


class Trainer:
    def __init__(self, context: Context, vault: Vault, recorder: Recorder) -> None:
        self.vault = vault
        self.recorder = recorder
        self._context = context
        self._health = context.health
        self._wake = threading.Condition()
        self._queue: deque[Example | Command] = deque()
        self._waiting_since = self._last_arrival = 0.0
        self._streamed_take = ""
        self._session_size = 0
        # A resumed learner may be in the middle of a session.
        self._session_open = bool(vault.learner.classes)
        self._next_sync = 0.0
        self._closing = False
        self._refresh_view()
        self._thread = threading.Thread(target=self._run, name="trainer", daemon=True)
        self._thread.start()

    def encode(self, images: Sequence[Image]) -> Samples:
        """For any thread."""
        return self.vault.learner.encode(images)

    def enqueue(self, item: Example | Command) -> None:
        with self._wake:
            if not self._queue:
                self._waiting_since = time.monotonic()
            if isinstance(item, Example):
                self._last_arrival = time.monotonic()
            self._queue.append(item)
            self._wake.notify()

    def end_session(self) -> None:
        """For commands, which run on the trainer's thread."""
        self._session_open = False
        self.vault.apply("end_session")
        self._streamed_take = ""
        if self._session_size:
            self._session_size = 0
            self.recorder.event("end_session")
            self._health.count("sessions_ended")

    def close(self, seconds: float) -> bool:
        """Finish within this time, or journal what waits. Return whether the thread has ended."""
        with self._wake:
            self._closing = True
            self._wake.notify()
        self._thread.join(seconds)
        with self._wake:
            left = [item for item in self._queue if isinstance(item, Example)]
            self._queue.clear()
        for take, examples in itertools.groupby(left, lambda example: example.take):
            self.vault.defer("learn", **_arguments(list(examples), take.id if take else new_id()))
        # The update under way may yet end in time.
        self._thread.join(seconds / 2)
        return not self._thread.is_alive()

    def _run(self) -> None:
        while (work := self._next_work()) is not None:
            try:
                if isinstance(work, Command):
                    self._obey(work)
                elif work:
                    self._learn(work)
                else:
                    self._end_idle_session()
                self._save()
            except Exception as error:
                self._health.fail(error)

    def _next_work(self) -> Command | list[Example] | None:
        """A command, an experience, an empty list after a pause, or None at the end."""
        with self._wake:
            if not self._ready():
                if self._closing:
                    return None
                self._wake.wait(_TICK_SECONDS)
            if self._queue and isinstance(self._queue[0], Command):
                return self._queue.popleft()  # type: ignore[return-value]
            return [self._queue.popleft() for _ in range(self._ready())]  # type: ignore[misc]

    def _ready(self) -> int:
        """How many items at the queue's head are to be handled now, as one."""
        if not self._queue or isinstance(first := self._queue[0], Command):
            return min(1, len(self._queue))
        context = self._context
        size = context.backlog.limit // 2
        order_matters = self.vault.learner.strategy.order_matters
        if order_matters:
            size = min(size, context.settings.experience_size)
        head = itertools.islice(self._queue, size)
        same_take = itertools.takewhile(lambda i: type(i) is Example and i.take is first.take, head)
        count = sum(1 for _ in same_take)
        idle_at = self._last_arrival + (context.options.session_idle_seconds or math.inf)
        due = idle_at if order_matters else self._waiting_since + _GATHER_SECONDS
        overdue = self._closing or time.monotonic() > due
        return count if count == size or count < len(self._queue) or overdue else 0

    def _learn(self, examples: list[Example]) -> None:
        take, labels = examples[0].take, [example.label for example in examples]
        self._streamed_take = "" if take else self._streamed_take or new_id()
        take_id = take.id if take else self._streamed_take
        try:
            self.vault.apply("learn", **_arguments(examples, take_id))
        except Exception as error:
            if isinstance(error, InputError) and len(set(labels)) > 1:
                # One class too many must not cost the others their samples.
                for label in dict.fromkeys(labels):
                    self._learn([example for example in examples if example.label == label])
                return
            if take:
                take.error = str(error)
            self._context.backlog.leave(labels, "samples_failed")
            self._health.fail(error)
            return
        try:
            self.recorder.learned(take_id, examples)
            self._refresh_view()
        finally:
            if take:
                take.learned += len(examples)
            self._session_size += len(examples)
            self._session_open = True
            self._context.backlog.leave(labels, "samples_learned")

    def _obey(self, command: Command) -> None:
        try:
            try:
                result = command.run()
            finally:
                self._refresh_view()
        except Exception as error:
            if not isinstance(error, LearnerError):
                self._health.fail(error)
            command.future.set_exception(error)
        else:
            command.future.set_result(result)

    def _end_idle_session(self) -> None:
        idle = self._context.options.session_idle_seconds
        quiet = time.monotonic() - self._last_arrival
        if self._session_open and 0 < idle < quiet and not self._context.backlog:
            self.end_session()
            self._refresh_view()

    def _save(self) -> None:
        if time.monotonic() < self._next_sync or self._closing:
            return
        self._next_sync = time.monotonic() + _SYNC_SECONDS
        try:
            self.vault.commit()
            self.vault.compact()
        except StorageError as error:
            self._next_sync = time.monotonic() + _RETRY_SECONDS
            self._health.refuse("save_failures", error)

    def _refresh_view(self) -> None:
        learner = self.vault.learner
        self.view = View(learner.strategy.classifier(), learner.classes, ["", *learner.takes][-1])


def _arguments(examples: list[Example], take: str) -> dict:
    samples = np.stack([example.sample for example in examples])
    return {"samples": samples, "labels": [example.label for example in examples], "take": take}
