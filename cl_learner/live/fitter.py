"""Decides when a live learner works on its detectors and examples. On the trainer's thread."""

import time
from itertools import filterfalse

from cl_learner.finding import Task
from cl_learner.live.autosave import Autosave
from cl_learner.live.context import Context
from cl_learner.live.diagnostics import trim_heap
from cl_learner.live.queue import WorkQueue

_PERIOD = 15.0
"""While labels keep coming, or after a failure, a detector is fitted this often."""


class Fitter:
    def __init__(self, context: Context, autosave: Autosave, queue: WorkQueue) -> None:
        self.busy = False
        self._context = context
        self._diagnostics = context.diagnostics
        self._autosave = autosave
        self._queue = queue
        self._waiting_since = time.monotonic()
        self._retry_at: dict[str, float] = {}
        self._said_missing: list[str] = []

    def has_urgent_work(self) -> bool:
        return bool((task := self._next()) and task.urgent)

    def is_due(self, labels_have_stopped: bool) -> bool:
        """What is quick lets a label count at once, so it waits for nothing."""
        self._say_what_is_missing()
        if not (task := self._next()):
            self._waiting_since = time.monotonic()
            return False
        return self._overdue or labels_have_stopped or task.quick

    def fit_next(self) -> None:
        """What is not urgent gives way to other work, unless it is overdue."""
        if not (finding := self._autosave.core.finding) or not (task := self._next()):
            return
        # Outlining a class's photos can take many seconds, and loses nothing by a pause.
        queue, insists = self._queue, task.kind != "outlines" and (task.urgent or self._overdue)
        self.busy = not task.quick

        def give_way() -> bool:
            return queue.closed or self._must_wait(task) or bool(len(queue) and not insists)

        try:
            finding.run(task, self._diagnostics.log.warning, give_way)
            if task not in finding.due():
                self._retry_at.pop(task.label, None)
                if self.busy:
                    self._waiting_since = time.monotonic()
        except Exception as error:  # The change that called for it is made, and must say so.
            self._retry_at[task.label] = time.monotonic() + _PERIOD
            self._diagnostics.fail(error)
        finally:
            self.busy = False
        if task.kind in ("draft", "final"):
            trim_heap()

    def _next(self) -> Task | None:
        """A class that has failed goes last, and waits, so that it holds up no other."""
        finding, now = self._autosave.core.finding, time.monotonic()
        due = filterfalse(self._must_wait, finding.due() if finding else [])
        ready = (task for task in due if self._retry_at.get(task.label, 0) <= now)
        return min(ready, key=lambda task: self._retry_at.get(task.label, 0), default=None)

    def _must_wait(self, task: Task) -> bool:
        return self._context.following and not task.urgent

    @property
    def _overdue(self) -> bool:
        return time.monotonic() - self._waiting_since > _PERIOD

    def _say_what_is_missing(self) -> None:
        finding = self._autosave.core.finding
        missing = finding.without_pictures() if finding else []
        if new := [label for label in missing if label not in self._said_missing]:
            self._diagnostics.log.warning(
                f"These have no pictures, so cannot be found: {', '.join(new)}. Teach them "
                "here, or turn on find where they were taught."
            )
        self._said_missing = missing
