"""Decides which frames are searched, and keeps a quick camera's frames from waiting for that."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

from cl_learner.detections import Detection
from cl_learner.inputs import Image
from cl_learner.live.context import Context
from cl_learner.live.trainer import Trainer
from cl_learner.tracking.flow import GreyFrame, followed, is_unchanged
from cl_learner.tracking.tracker import Finder, Tracker
from cl_learner.vision.boxes import box_of, corners_of

_PERIOD_WHILE_LEARNING = 1.0
"""A new detector is ready sooner if the search leaves it the cores."""
_SETTLING_SECONDS, _PERIOD_WHILE_STILL = 1.0, 0.5
"""Tracks take a few searches to settle. A change of colour alone may go unnoticed until one."""
_STREAMING_SECONDS = 5.0
_LONGEST_GAP = 0.25
"""Between frames. Over a longer one, optical flow cannot be trusted with a search's boxes."""


@dataclass(frozen=True)
class _Running:
    finder: Finder
    found: Future[list[Detection]]
    greys: list[GreyFrame]
    """Of the searched frame, and of each since."""


class Searches:
    """For the searcher's thread.

    While frames arrive during searches, a search runs beside that thread, and optical flow brings
    its boxes up to the frame at which it ends. Otherwise a frame waits for its own search.
    """

    def __init__(self, context: Context, trainer: Trainer, tracker: Tracker) -> None:
        self._context = context
        self._trainer = trainer
        self._tracker = tracker
        self._worker = ThreadPoolExecutor(1, "search")
        self._running: _Running | None = None
        self._resting: GreyFrame | None = None
        """The frame that the scene has looked like since it last changed."""
        self._changed_at = self._last_search = self._last_frame = -math.inf
        self._busy_until = self._streaming_until = -math.inf
        self._flow_has_failed = False

    def result(
        self, image: Image, arrived: float, is_newest: bool, is_awaited: bool
    ) -> list[Detection] | None:
        """What a search gives for this frame, if one does. `tracker.finder` then made it."""
        grey, finder = GreyFrame(image), self._trainer.model.finder
        assert finder is not None
        follows_on, self._last_frame = arrived - self._last_frame < _LONGEST_GAP, arrived
        if not (self._resting and is_unchanged(self._resting, grey)):
            self._resting, self._changed_at = grey, arrived
        if arrived < self._busy_until or (self._running and not self._running.found.done()):
            self._streaming_until = arrived + _STREAMING_SECONDS
        # Whoever asks means the frames from now on.
        if is_awaited or not follows_on:
            self._running = None
        found = self._ended(grey)
        if self._running or not (is_newest and self._is_due(arrived, finder, is_awaited)):
            return found
        search = self._worker.submit(
            self._tracker.search, image, finder, self._context.options.find_threshold
        )
        is_streaming = follows_on and arrived < self._streaming_until
        if is_streaming and not (is_awaited or self._flow_has_failed):
            self._running = _Running(finder, search, [grey])
            return found
        found, self._tracker.finder = search.result(), finder
        self._busy_until, self._flow_has_failed = time.monotonic(), False
        return found

    def close(self) -> None:
        self._worker.shutdown(wait=False)

    def _ended(self, grey: GreyFrame) -> list[Detection] | None:
        if not (running := self._running):
            return None
        running.greys.append(grey)
        if not running.found.done():
            return None
        self._running, self._tracker.finder = None, running.finder
        found = running.found.result()
        for before, after in pairwise(running.greys):
            boxes = followed(before, after, corners_of([each.box for each in found]))
            moved = list(zip(found, boxes, strict=True))
            found = [replace(each, box=box_of(box)) for each, box in moved if box is not None]
            threshold = self._context.options.find_threshold
            self._flow_has_failed |= any(box is None and e.score >= threshold for e, box in moved)
        return found

    def _is_due(self, now: float, finder: Finder, is_awaited: bool) -> bool:
        context, waited = self._context, now - self._last_search
        rate, is_new = context.options.search_rate, finder is not self._tracker.finder
        learning = self._trainer.fitter.busy or bool(context.backlog)
        # A correction must show at once, but a running take gives a new finder all the time.
        if learning and not (is_new and not context.backlog) and waited < _PERIOD_WHILE_LEARNING:
            return False
        if is_new or is_awaited:
            self._changed_at = now
        is_still = rate and now - self._changed_at > _SETTLING_SECONDS
        if is_still and waited < _PERIOD_WHILE_STILL:
            return False
        if due := self._tracker.search_due(now, rate, finder):
            self._last_search = now
        return due
