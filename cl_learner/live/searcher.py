"""The thread that searches some frames, follows what it found through the rest, and places it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from cl_learner.errors import ImageError
from cl_learner.inputs import Image
from cl_learner.live.context import Context
from cl_learner.live.placer import Placer, SeenObject
from cl_learner.live.trainer import Trainer
from cl_learner.live.work import Frame
from cl_learner.tracking.tracker import KEEPING_SHARE, Tracker
from cl_learner.vision.decode import decode

_MOST_WAITING = 15
_PERIOD_WHILE_LEARNING = 1.0
"""A new detector is ready sooner if the search leaves it the cores."""


@dataclass(frozen=True)
class Sighting:
    """All that is in one frame, the best first."""

    frame: Frame
    image: Image
    objects: list[SeenObject]
    searched: bool
    optical_frame: str


class Searcher:
    """Frames come out in order, so those that arrive during a search wait for its end."""

    def __init__(
        self, context: Context, trainer: Trainer, listener: Callable[[Sighting], None]
    ) -> None:
        self._context = context
        self._trainer = trainer
        self._listener = listener
        self._tracker = Tracker()
        self._placer = Placer(context, self._tracker)
        self._frames: deque[Frame] = deque()
        self._wake = threading.Condition()
        self._closing = False
        self._last_search = self._next_search = 0.0
        self._thread = threading.Thread(target=self._run, name="searcher", daemon=True)
        self._thread.start()

    def offer(self, frame: Frame) -> None:
        with self._wake:
            if len(self._frames) == _MOST_WAITING:
                self._frames.popleft()
                self._context.health.count("frames_not_followed")
            self._frames.append(frame)
            self._wake.notify()

    def close(self, seconds: float) -> None:
        with self._wake:
            self._closing = True
            self._wake.notify()
        self._thread.join(seconds)

    def _run(self) -> None:
        while frames := self._next_frames():
            for frame in frames:
                try:
                    self._look_at(frame, search=frame is frames[-1] and self._search_due())
                except ImageError:
                    pass  # Perception counts and explains a frame that cannot be decoded.
                except Exception as error:
                    self._context.health.fail(error)

    def _next_frames(self) -> list[Frame]:
        with self._wake:
            self._wake.wait_for(lambda: self._frames or self._closing)
            frames = [] if self._closing else list(self._frames)
            self._frames.clear()
            return frames

    def _search_due(self) -> bool:
        now, rate = time.monotonic(), self._context.options.search_rate
        learning = self._trainer.fitter.busy or bool(self._context.backlog)
        yielding = learning and now < self._last_search + _PERIOD_WHILE_LEARNING
        period = 1 / rate if rate else 0.0
        # The rate may have been raised since.
        self._next_search = min(self._next_search, self._last_search + period)
        if now < self._next_search or yielding:
            return False
        # From when it was due, so that waiting for a frame does not lower the rate.
        self._next_search = max(self._next_search + period, now + period / 2)
        self._last_search = now
        return True

    def _look_at(self, frame: Frame, search: bool) -> None:
        image, finder = decode(frame.message), self._trainer.model.finder
        assert finder is not None
        options, rotation = self._context.options, self._context.rotation
        self._tracker.advance(image, finder.labels)
        if search:
            line, upright = options.find_threshold, rotation.image(image)
            found = [
                replace(each, box=rotation.back.box(each.box, upright.shape))
                for each in finder.search(upright, line * KEEPING_SHARE)
            ]
            self._tracker.correct(found, line, frame.arrived)
            self._context.health.count("frames_searched")
        objects = self._placer.place(frame, (image.shape[1], image.shape[0]), search)
        optical_frame = self._context.depths.optical_frame(frame.message.header, options)
        self._listener(Sighting(frame, image, objects, search, optical_frame))
