"""Answers ~/segment: an object's mask, points and oriented box, from a recent frame."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from numpy.typing import NDArray

from cl_learner.errors import InputError, PositionError
from cl_learner.inputs import Point, check_inside, clip
from cl_learner.live.searcher import TrackedFrame
from cl_learner.segmentation.segmenter import Segmenter
from cl_learner.spatial.shape import OrientedBox, shape_in_outline
from cl_learner.vision.outline import Outline
from cl_learner.vision.rotation import Rotation

MAX_WAITING_CALLS = 8
_KEPT_FRAMES = 6
"""Depth may come with every third frame or so."""
_OLD_SECONDS = 5.0

Up = Callable[[TrackedFrame], NDArray | None]
"""Which way is up in that frame, if that is known."""


@dataclass(frozen=True)
class Segmented:
    tracked: TrackedFrame
    outline: Outline
    points: NDArray | None = None
    box: OrientedBox | None = None
    is_upright: bool = False
    no_points_reason: str = ""


class Shapes:
    """It has a thread of its own, as an outline takes a while."""

    def __init__(self, segmenter: Segmenter, rotation: Rotation) -> None:
        self._segmenter = segmenter
        self._rotation = rotation
        self._recent: deque[TrackedFrame] = deque(maxlen=_KEPT_FRAMES)
        self._slots = threading.BoundedSemaphore(MAX_WAITING_CALLS)
        self._worker = ThreadPoolExecutor(1, "shapes")

    def offer(self, tracked: TrackedFrame) -> None:
        self._recent.append(tracked)

    def segment(self, target: int | Point, up: Up) -> Future[Segmented]:
        """`target` is an object's id, or a point in the picture."""
        if not self._slots.acquire(blocking=False):
            raise InputError(f"{MAX_WAITING_CALLS} requests are waiting")
        answer = self._worker.submit(self._segment, target, up)
        answer.add_done_callback(lambda _: self._slots.release())
        return answer

    def close(self) -> None:
        self._worker.shutdown(wait=False)

    def _segment(self, target: int | Point, up_in: Up) -> Segmented:
        tracked = self._frame_for(target)
        outline = self._outline(tracked, target)
        try:
            depth, up = tracked.depth(), up_in(tracked)
            return Segmented(
                tracked, outline, *shape_in_outline(outline, *depth, up), up is not None
            )
        except PositionError as error:
            return Segmented(tracked, outline, no_points_reason=str(error))

    def _frame_for(self, target: int | Point) -> TrackedFrame:
        """The newest that shows it, with depth if any has."""
        now = time.monotonic()
        frames = [e for e in reversed(self._recent.copy()) if now - e.frame.arrived < _OLD_SECONDS]
        if not frames:
            raise InputError("no frame is arriving from the camera")
        if isinstance(target, int):
            frames = [e for e in frames if any(seen.id == target for seen in e.objects)]
        if not frames:
            raise InputError(f"no object with the id {target} is in view")
        for tracked in frames:
            with suppress(PositionError):
                tracked.depth()
                return tracked
        return frames[0]

    def _outline(self, tracked: TrackedFrame, target: int | Point) -> Outline:
        image, rotation = tracked.image, self._rotation
        upright = rotation.image(image)
        if isinstance(target, int):
            box = clip(image, next(each.region for each in tracked.objects if each.id == target))
            outline = self._segmenter.in_box(upright, rotation.box(box, image.shape))
        else:
            check_inside(image, target)
            x, y, _, _ = rotation.box((int(target[0]), int(target[1]), 1, 1), image.shape)
            outline = self._segmenter.outline(upright, (x + 0.5, y + 0.5))
        return outline.turned(rotation.back)
