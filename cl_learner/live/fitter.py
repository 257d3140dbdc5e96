"""Decides when a live learner fits its detectors. On the trainer's thread."""

import time

from cl_learner.live.autosave import Autosave
from cl_learner.live.context import Context

_PERIOD = 15.0
"""While labels keep coming, or after a failure, a detector is fitted this often."""


class Fitter:
    def __init__(self, context: Context, autosave: Autosave) -> None:
        self.busy = False
        self._health = context.health
        self._autosave = autosave
        self._waiting_since = time.monotonic()
        self._failed = False
        self._said_missing: list[str] = []

    def has_work(self) -> bool:
        detectors = self._autosave.core.detectors
        return bool(detectors and detectors.outdated())

    def has_urgent_work(self) -> bool:
        detectors = self._autosave.core.detectors
        return bool(detectors and detectors.lacking())

    def is_due(self, labels_have_stopped: bool) -> bool:
        self._say_what_is_missing()
        if not self.has_work():
            self._waiting_since = time.monotonic()
            return False
        overdue = time.monotonic() - self._waiting_since > _PERIOD
        return overdue or (labels_have_stopped and not self._failed)

    def fit_next(self) -> None:
        detectors = self._autosave.core.detectors
        self.busy = self._failed = True
        try:
            if detectors and (lacking := detectors.lacking()):
                detectors.sketch(lacking[0])
            elif detectors and (outdated := detectors.outdated()):
                detectors.update(outdated[0])
            self._failed = False
        finally:
            self.busy, self._waiting_since = False, time.monotonic()

    def _say_what_is_missing(self) -> None:
        detectors = self._autosave.core.detectors
        missing = detectors.without_pictures() if detectors else []
        if new := [label for label in missing if label not in self._said_missing]:
            self._health.log.warning(
                f"These have no pictures, so cannot be found: {', '.join(new)}. Teach them "
                "here, or turn on fleet_pictures where they are taught."
            )
        self._said_missing = missing
