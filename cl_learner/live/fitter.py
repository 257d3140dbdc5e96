"""Decides when a live learner fits its detectors. On the trainer's thread."""

import time

from cl_learner.live.autosave import Autosave
from cl_learner.live.context import Context
from cl_learner.live.queue import WorkQueue

_PERIOD = 15.0
"""While labels keep coming, or after a failure, a detector is fitted this often."""


class Fitter:
    def __init__(self, context: Context, autosave: Autosave, queue: WorkQueue) -> None:
        self.busy = False
        self._health = context.health
        self._autosave = autosave
        self._queue = queue
        self._waiting_since = time.monotonic()
        self._retry_at: dict[str, float] = {}
        self._said_missing: list[str] = []

    def has_urgent_work(self) -> bool:
        detectors = self._autosave.core.detectors
        return bool(detectors and self._next(detectors.lacking()))

    def is_due(self, labels_have_stopped: bool) -> bool:
        self._say_what_is_missing()
        detectors = self._autosave.core.detectors
        if not (detectors and self._next(detectors.outdated())):
            self._waiting_since = time.monotonic()
            return False
        return self._overdue or labels_have_stopped

    def fit_next(self) -> None:
        """Rough detectors come first. A final one gives way to other work, unless it is overdue."""
        detectors, overdue, queue = self._autosave.core.detectors, self._overdue, self._queue
        self.busy, label = True, ""
        try:
            if detectors and (label := self._next(detectors.lacking())):
                detectors.sketch(label)
            elif detectors and (label := self._next(detectors.outdated())):
                detectors.update(label, lambda: queue.closed or (len(queue) and not overdue))
            self._waiting_since = time.monotonic()
        except InterruptedError:
            pass
        except Exception as error:  # The change that called for it is made, and must say so.
            self._retry_at[label] = time.monotonic() + _PERIOD
            self._health.fail(error)
        finally:
            self.busy = False

    def _next(self, labels: list[str]) -> str:
        """A class that has just failed waits, so that it holds up no other."""
        now = time.monotonic()
        ready = (label for label in labels if self._retry_at.get(label, 0) <= now)
        return min(ready, key=lambda label: self._retry_at.get(label, 0), default="")

    @property
    def _overdue(self) -> bool:
        return time.monotonic() - self._waiting_since > _PERIOD

    def _say_what_is_missing(self) -> None:
        detectors = self._autosave.core.detectors
        missing = detectors.without_pictures() if detectors else []
        if new := [label for label in missing if label not in self._said_missing]:
            self._health.log.warning(
                f"These have no pictures, so cannot be found: {', '.join(new)}. Teach them "
                "here, or turn on find where they were taught."
            )
        self._said_missing = missing
