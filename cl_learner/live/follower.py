"""The thread that outlines what a person marks, and follows it through a take."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from cl_learner.detections import is_background
from cl_learner.errors import ImageError, InputError, LearnerError, NoObjectError
from cl_learner.inputs import Image, Point, Region, clip
from cl_learner.live.context import Context
from cl_learner.live.diagnostics import trim_heap
from cl_learner.live.intake import Decoder, Frame
from cl_learner.live.perception import LiveSample
from cl_learner.live.queue import Job
from cl_learner.live.takes import LiveTake
from cl_learner.segmentation import network
from cl_learner.segmentation.following import Following
from cl_learner.segmentation.segmenter import Segmenter
from cl_learner.tracking.flow import CarriedOutline
from cl_learner.vision.outline import Outline

MARK_SECONDS = 120.0
IDLE_SECONDS = 60.0
"""After so long without use, the segmenter leaves the memory."""
MAX_WAITING_MARKS = 4
_MARK_PERIOD = 0.2
"""While a person types its name, a marked object is followed only this often."""
_LAG, _COUNTED_LAG = 0.4, 3.0
"""The seconds of work that may wait: in a timed take, and in one that asked for so many frames."""
_MOST_WAITING_BYTES = 256 << 20
_REMEMBERED_MARKS = 16

Work = LiveSample | Job


@dataclass(eq=False)
class _Target:
    """One object that is being followed, in upright pictures."""

    follow: Callable[[Image], Outline | None]
    preview: CarriedOutline
    roi: Region | None = None
    """Of a mark: its box at the time, which a teach goal gives to mean this object."""
    since: float = field(default_factory=time.monotonic)
    last: Frame | None = None


class Follower:
    """A take's frames come faster than they can be outlined, so it picks evenly among them."""

    def __init__(
        self,
        context: Context,
        segmenter: Segmenter,
        decoder: Decoder,
        pass_on: Callable[[Sequence[Work]], None],
    ) -> None:
        self._context = context
        self._segmenter = segmenter
        self._decoder = decoder
        self._pass_on = pass_on
        self._wake = threading.Condition()
        self._queue: deque[Work] = deque()
        """The first stays here while it is worked on, so that nothing overtakes it."""
        self._requests: deque[Callable[[], None]] = deque()
        self._marked: _Target | None = None
        self._old_marks: deque[Region | None] = deque(maxlen=_REMEMBERED_MARKS)
        self._taught: dict[LiveTake, _Target] = {}
        self._newest: Frame | None = None
        self._rested_at = 0.0
        self._step_seconds = 0.1
        self._closing = False
        self._expected_at = -math.inf
        self._is_ready = False
        self._thread = threading.Thread(target=self._run, name="follower", daemon=True)
        self._thread.start()

    def offer(self, frame: Frame) -> None:
        with self._wake:
            self._newest = frame
            if self._marked:
                self._wake.notify()

    def expect_marks(self) -> None:
        """Someone may tap soon, and should not have to wait for the segmenter to load."""
        with self._wake:
            self._expected_at = time.monotonic()
            if not self._is_ready:
                self._wake.notify()

    def hold(self, items: Sequence[Work]) -> Sequence[Work]:
        """Take those that need an outline or must wait for one, and return the others."""
        with self._wake:
            if not self._queue and not any(map(_is_followed, items)):
                return items
            self._queue.extend(items)
            self._context.following = True
            self._wake.notify()
            return []

    @property
    def full(self) -> bool:
        with self._wake:
            samples = (each for each in self._queue if isinstance(each, LiveSample))
            return sum(each.frame.nbytes for each in samples) > _MOST_WAITING_BYTES

    def mark(self, frame: Frame, roi: Region | None, corrects: bool) -> Future[Outline]:
        """The future gives the outline in the camera's own pixels."""
        answer = Future[Outline]()
        with self._wake:
            if len(self._requests) >= MAX_WAITING_MARKS:
                raise InputError(f"{MAX_WAITING_MARKS} marks are waiting")
            self._requests.append(partial(self._answer, frame, roi, corrects, answer))
            self._wake.notify()
        return answer

    def clear_mark(self) -> None:
        with self._wake:
            self._replace_mark(None)

    def begin(self, take: LiveTake) -> None:
        """A take whose region is the mark's goes on with that object, wherever it is by now."""
        with self._wake:
            if self._marked and take.region == self._marked.roi:
                self._taught, self._marked = self._taught | {take: self._marked}, None
            elif take.region and take.region in self._old_marks:
                raise InputError("that mark was replaced, cleared or is too old: mark it again")

    def preview(self, take: LiveTake | None, frame: Frame, image: Image) -> Outline | None:
        """What is being taught, or else marked, carried to this frame. For one thread."""
        if not (target := self._taught.get(take) if take else self._marked):
            return None
        rotation = self._context.rotation
        outline = target.preview.in_frame(frame.arrived, rotation.image(image))
        return outline and outline.turned(rotation.back)

    def close(self, seconds: float) -> None:
        """Pass on what waits, for at most this long."""
        with self._wake:
            self._closing = True
            self._wake.notify()
        self._thread.join(seconds)
        with self._wake:
            left, self._queue = self._queue, deque()
            for sample in (each for each in left if isinstance(each, LiveSample)):
                self._context.backlog.leave([sample.label], "samples_shed")
            self._pass_on([each for each in left if isinstance(each, Job)])

    def _run(self) -> None:
        while work := self._next_work():
            try:
                work()
            except Exception as error:
                self._context.diagnostics.fail(error)

    def _next_work(self) -> Callable[[], None] | None:
        with self._wake:
            while True:
                marked, newest, now = self._marked, self._newest, time.monotonic()
                if self._queue:
                    self._pass_over_some()
                    return partial(self._work_on, self._queue[0])
                if self._requests:
                    return self._requests.popleft()
                self._taught = {take: e for take, e in self._taught.items() if not take.has_ended}
                self._context.following = bool(self._taught)
                if self._closing:
                    return None
                if marked and now - marked.since > MARK_SECONDS:
                    self._replace_mark(None)
                elif marked and newest and newest is not marked.last and now >= self._rested_at:
                    self._rested_at = now + max(_MARK_PERIOD, 2 * self._step_seconds)
                    return partial(self._keep_up, marked, newest)
                is_expected = now - self._expected_at < IDLE_SECONDS
                if is_expected and not self._is_ready:
                    self._is_ready = True
                    return self._segmenter.network.load
                is_idle = not is_expected and now - self._segmenter.network.used_at > IDLE_SECONDS
                if is_idle and network.is_loaded():
                    self._is_ready = False
                    return _unload
                self._wake.wait(_MARK_PERIOD if marked or self._taught else IDLE_SECONDS / 4)

    def _pass_over_some(self) -> None:
        """So many that what is left takes no longer than the lag. The first frame has the mark."""
        first = self._queue[0]
        take = first.take if isinstance(first, LiveSample) else None
        if not take or take not in self._taught or is_background(take.label):
            return
        waiting = [e for e in self._queue if isinstance(e, LiveSample) and e.take is take]
        steps = max((_COUNTED_LAG if take.frames else _LAG) / self._step_seconds, 1)
        for sample in waiting[: math.ceil(len(waiting) / steps) - 1]:
            self._queue.remove(sample)
            take.skipped += 1
            self._context.backlog.leave([sample.label], "samples_passed_over")

    def _work_on(self, item: Work) -> None:
        usable = True
        if isinstance(item, LiveSample) and item.take and _is_followed(item):
            try:
                usable = self._outline(item, item.take)
            except Exception as error:
                usable, item.take.error = False, str(error)
                if not isinstance(error, LearnerError):
                    self._context.diagnostics.fail(error)
        with self._wake:
            if not self._queue:  # It was closed meanwhile.
                return
            self._queue.popleft()
            if not usable and isinstance(item, LiveSample):
                self._context.backlog.leave([item.label], "samples_failed")
            else:
                self._pass_on([item])

    def _outline(self, sample: LiveSample, take: LiveTake) -> bool:
        """Whether the object is in sight. Without a region, the whole frame is still named."""
        if take.refusal:
            raise NoObjectError(take.refusal)
        if target := self._taught.get(take):
            outline = self._follow(target, sample.frame)
        else:
            image = self._decoder.image(sample.frame)
            try:
                target, outline = self._start(sample.frame, image, sample.region, take.label)
            except InputError as error:
                take.refusal = str(error)
                raise
            with self._wake:
                self._taught = self._taught | {take: target}
        if not outline:
            take.out_of_sight += 1
            return False
        sample.outline = outline = outline.turned(self._context.rotation.back)
        sample.region = sample.region and outline.box
        return True

    def _start(
        self, frame: Frame, image: Image, roi: Region | None, label: str
    ) -> tuple[_Target, Outline]:
        upright, mark = self._context.rotation.image(image), self._upright_mark(image, roi)
        if mark and len(mark) == 4 and is_background(label):
            # It need not be an object, so its box stays as it was drawn.
            outline = Outline.of_box(mark, upright.shape)
            flow, preview = (CarriedOutline(frame.arrived, upright, outline) for _ in range(2))
            return _Target(partial(_while_unchanged, flow), preview), outline
        outline = self._segmenter.outline(upright, mark)
        return self._target(frame, upright, outline), outline

    def _target(self, frame: Frame, upright: Image, outline: Outline) -> _Target:
        following = Following(self._segmenter.network, upright, outline)
        preview = CarriedOutline(frame.arrived, upright, outline)
        return _Target(following.follow, preview, last=frame)

    def _follow(self, target: _Target, frame: Frame) -> Outline | None:
        target.last, start = frame, time.monotonic()
        outline = target.follow(upright := self._context.rotation.image(self._decoder.image(frame)))
        self._step_seconds += 0.3 * (time.monotonic() - start - self._step_seconds)
        target.preview.correct(frame.arrived, upright, outline)
        return outline

    def _keep_up(self, marked: _Target, frame: Frame) -> None:
        # Perception counts and explains a frame that cannot be decoded.
        with suppress(ImageError):
            self._follow(marked, frame)

    def _answer(
        self, frame: Frame, roi: Region | None, corrects: bool, answer: Future[Outline]
    ) -> None:
        rotation = self._context.rotation
        try:
            image = self._decoder.image(frame)
            upright, mark = rotation.image(image), self._upright_mark(image, roi)
            earlier = self._follow(self._marked, frame) if corrects and self._marked else None
            if earlier and mark and len(mark) == 2:
                outline = self._segmenter.corrected(upright, earlier, mark)
            else:
                outline = self._segmenter.outline(upright, mark)
            target = self._target(frame, upright, outline)
        except Exception as error:
            answer.set_exception(error)
            return
        target.roi = (outline := outline.turned(rotation.back)).box
        with self._wake:
            self._replace_mark(target)
        answer.set_result(outline)

    def _replace_mark(self, target: _Target | None) -> None:
        if self._marked:
            self._old_marks.append(self._marked.roi)
        while target and target.roi in self._old_marks:
            self._old_marks.remove(target.roi)
        self._marked = target

    def _upright_mark(self, image: Image, roi: Region | None) -> Region | Point | None:
        """A region of one pixel is a point."""
        if not roi:
            return None
        x, y, width, height = self._context.rotation.box(clip(image, roi), image.shape)
        return (x + 0.5, y + 0.5) if roi[2:] == (1, 1) else (x, y, width, height)


def _while_unchanged(flow: CarriedOutline, image: Image) -> Outline | None:
    """Once the box holds something else, that may be a taught object."""
    outline = flow.in_frame(math.inf, image)
    return None if flow.has_slipped else outline


def _unload() -> None:
    network.unload()
    trim_heap()


def _is_followed(item: Work) -> bool:
    """Background without a region is the whole empty scene, with nothing in it to follow."""
    if not isinstance(item, LiveSample) or not item.take:
        return False
    return bool(item.region) or not is_background(item.label)
