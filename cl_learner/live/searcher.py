"""The thread that takes each frame through the tracker, and the calls of ~/find that wait on it."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cache

import cv2

from cl_learner.detections import Detection, is_background
from cl_learner.errors import ImageError, InputError, PositionError
from cl_learner.feedback import Wishes
from cl_learner.inputs import Image, class_name, clip
from cl_learner.live.context import Context
from cl_learner.live.intake import Decoder, Frame
from cl_learner.live.searches import Searches
from cl_learner.live.trainer import Trainer
from cl_learner.spatial.camera import Pinhole, Size
from cl_learner.spatial.depth import Depth
from cl_learner.tracking.tracker import DepthSource, Finder, Model, Tracker

MAX_WAITING_FRAMES = 15
MAX_WAITING_CALLS = 64
MAX_TIMEOUT = 3600.0
_SECONDS_FOR_ONE_SEARCH = 2.0
_WARNING_SECONDS = 2.0
"""A box may lack a position for a moment, as when an arm passes, without a warning."""
_CHECK_SECONDS = 1.0

_Work = tuple[Frame, list[Detection] | None, Model | None]


@dataclass(frozen=True)
class TrackedFrame:
    frame: Frame
    image: Image
    objects: list[Detection]
    """The best first."""
    searched: bool
    optical_frame: str
    depth: DepthSource
    """It works for about a second, while the depth image is kept."""

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[0]


@dataclass(frozen=True)
class FindAnswer:
    found: bool
    message: str
    tracked: TrackedFrame | None = None
    """The last frame that was looked at, with only the objects that were asked for."""


@dataclass(eq=False)
class _FindCall:
    label: str
    needs_position: bool
    timeout: float
    answer: FindAnswer
    asked: float = field(default_factory=time.monotonic)
    future: Future[FindAnswer] = field(default_factory=Future)


class Searcher:
    """Frames come out in order."""

    def __init__(
        self,
        context: Context,
        trainer: Trainer,
        decoder: Decoder,
        listener: Callable[[TrackedFrame], None],
    ) -> None:
        self._context = context
        self._diagnostics = context.diagnostics
        self._trainer = trainer
        self._decoder = decoder
        self._listener = listener
        self._tracker = Tracker(context.rotation)
        self._searches = Searches(context, trainer, self._tracker)
        self._frames: deque[_Work] = deque()
        self._calls: list[_FindCall] = []
        self._wake = threading.Condition()
        self._closing = False
        self._last_check = -math.inf
        self._unplaced_since: dict[int, float] = {}
        # Optical flow costs half as much again on OpenCV's threads, and the search needs them.
        cv2.setNumThreads(1)
        self._thread = threading.Thread(target=self._run, name="searcher", daemon=True)
        self._thread.start()

    def offer(
        self, frame: Frame, given: list[Detection] | None = None, named_by: Model | None = None
    ) -> None:
        """Another detector's named boxes, if they are given, take the place of a search."""
        with self._wake:
            if len(self._frames) == MAX_WAITING_FRAMES:
                self._frames.popleft()
                self._diagnostics.count("frames_not_followed")
            self._frames.append((frame, given, named_by))
            self._wake.notify()

    def find(self, label: str, needs_position: bool, timeout: float) -> Future[FindAnswer]:
        """From the frames that come after the call. An empty label means any object.

        With no timeout, the next search decides.
        """
        model = self._trainer.model
        if label and (label := class_name(label, model.classes)) not in model.classes:
            raise InputError(f"there is no class named {label!r}")
        if is_background(label):
            raise InputError(f"{label} holds what is no object, so it is never found")
        if not 0 <= timeout <= MAX_TIMEOUT:
            raise InputError(f"timeout must be from 0 to {MAX_TIMEOUT:.0f} seconds, not {timeout}")
        if label and not timeout and (reason := self._no_detector(label, model.finder)):
            raise InputError(reason)
        silence = "no frame arrived" if model.finder else "the detector sent no boxes in time"
        call = _FindCall(label, needs_position, timeout, FindAnswer(False, silence))
        with self._wake:
            if len(self._calls) >= MAX_WAITING_CALLS:
                raise InputError(f"{MAX_WAITING_CALLS} requests are waiting")
            self._calls.append(call)
        return call.future

    def expire(self, now: float) -> None:
        """Answer the calls whose time is up."""
        with self._wake:
            for call in list(self._calls):
                if now - call.asked > (call.timeout or _SECONDS_FOR_ONE_SEARCH):
                    self._end(call)

    def close(self, seconds: float) -> None:
        with self._wake:
            self._closing = True
            self._wake.notify()
        self._thread.join(seconds)
        self._searches.close()
        self.expire(math.inf)

    def _run(self) -> None:
        while frames := self._next_frames():
            for work in frames:
                try:
                    tracked = self._track(*work, is_newest=work is frames[-1])
                    # First, so that an id can be corrected as soon as anyone has heard of it.
                    if tracked.searched:
                        self._watch(tracked)
                    self._answer_calls(tracked)
                    self._listener(tracked)
                    self._decoder.drop_before(tracked.frame)
                except ImageError:
                    pass  # Perception counts and explains a frame that cannot be decoded.
                except Exception as error:
                    self._diagnostics.fail(error)

    def _next_frames(self) -> list[_Work]:
        with self._wake:
            self._wake.wait_for(lambda: self._frames or self._closing)
            frames = [] if self._closing else list(self._frames)
            self._frames.clear()
            return frames

    def _track(
        self, frame: Frame, given: list[Detection] | None, named_by: Model | None, is_newest: bool
    ) -> TrackedFrame:
        image, tracker = self._decoder.image(frame), self._tracker
        context, options, header = self._context, self._context.options, frame.message.header
        size, failures = (image.shape[1], image.shape[0]), []

        @cache
        def depth() -> tuple[Depth, Pinhole]:
            try:
                values = context.depths.depth_for(header, frame.arrived, size, options)
                return values, context.depths.camera_for(header, size, options)
            except PositionError as error:
                failures.append(str(error))
                raise

        self._check_camera(frame, size)
        now, threshold = frame.arrived, options.find_threshold
        # A take learns more if it has the segmenter to itself.
        outliner = None if context.following else self._trainer.model.segmenter
        if given is None:
            with self._wake:
                is_awaited = any(not each.timeout and each.asked <= now for each in self._calls)
            found = self._searches.result(image, now, is_newest, is_awaited)
            named_by = self._trainer.model.finder if found is None else tracker.finder
        else:
            found = [replace(each, box=clip(image, each.region)) for each in given]
        objects = tracker.follow(image, now, named_by, found, depth, threshold, outliner)
        search = found is not None
        self._diagnostics.count("frames_searched", search)
        unplaced = [each for each in objects if not each.placement]
        if not failures:
            self._warn_of_unplaced(unplaced, frame.arrived)
        elif unplaced and context.depths.in_use:
            self._diagnostics.refuse("frames_without_depth", failures[0])
        optical_frame = context.depths.optical_frame(header, options)
        return TrackedFrame(frame, image, objects, search, optical_frame, depth)

    def _watch(self, tracked: TrackedFrame) -> None:
        context, settings = self._context, self._trainer.model.settings
        options, is_idle = context.options, context.learning and not context.backlog
        wishes = Wishes(
            questions=bool(settings.find and is_idle and options.ask_period and context.is_heard),
            missed_views=settings.find and is_idle and settings.learn_from_tracks,
            threshold=options.find_threshold,
            sure_score=options.ask_below_score,
        )
        context.watcher.see(tracked.image, self._tracker, tracked.objects, wishes)

    def _check_camera(self, frame: Frame, size: Size) -> None:
        """A wrong set-up shows in the status before anything is taught."""
        depths = self._context.depths
        if not depths.in_use or frame.arrived - self._last_check < _CHECK_SECONDS:
            return
        self._last_check = frame.arrived
        try:
            if doubt := depths.check(frame.message.header, size, self._context.options):
                self._diagnostics.warn("camera", doubt)
        except PositionError as error:
            self._diagnostics.refuse("frames_without_depth", error, 0)

    def _warn_of_unplaced(self, unplaced: list[Detection], now: float) -> None:
        self._unplaced_since = {e.id: self._unplaced_since.get(e.id, now) for e in unplaced}
        for each in unplaced:
            if now - self._unplaced_since[each.id] > _WARNING_SECONDS:
                message = f"{each.label} has no position: {each.no_position_reason}."
                self._diagnostics.warn("no position", message)

    def _answer_calls(self, tracked: TrackedFrame) -> None:
        with self._wake:
            for call in [each for each in self._calls if each.asked <= tracked.frame.arrived]:
                call.answer = self._answer(call, tracked)
                if call.answer.found or (tracked.searched and not call.timeout):
                    self._end(call)

    def _answer(self, call: _FindCall, tracked: TrackedFrame) -> FindAnswer:
        name = call.label or "taught object"
        seen = [each for each in tracked.objects if call.label in ("", each.label)]
        fitting = [each for each in seen if each.placement or not call.needs_position]
        if fitting:
            message = f"Found {len(fitting)} x {name}."
        elif seen:
            message = f"a {name} is in view, but has no position: {seen[0].no_position_reason}"
        else:
            message = self._no_detector(call.label, self._tracker.finder) or f"no {name} is in view"
        return FindAnswer(bool(fitting), message, replace(tracked, objects=fitting or seen))

    def _no_detector(self, label: str, finder: Finder | None) -> str:
        """Why that finder cannot tell that the class, or any class, is out of view."""
        if not self._trainer.model.finder:
            return ""
        asked = (name for name in self._trainer.model.classes if label in ("", name))
        known = set(finder.detectable if finder else ())
        if not (
            lacking := [name for name in asked if name not in known and not is_background(name)]
        ):
            return ""
        reason = f"{lacking[0]} has no detector: it is not ready yet, or has no pictures"
        if len(lacking) > 1:
            reason += f", and so it is with {len(lacking) - 1} more"
        return f"{reason}; no other taught object is in view" if known and not label else reason

    def _end(self, call: _FindCall) -> None:
        self._calls.remove(call)
        call.future.set_result(call.answer)
