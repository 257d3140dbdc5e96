"""Tracks frames that a program hands over, as the node tracks a camera's."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cl_learner.detections import Detection
from cl_learner.errors import InputError, NoDepthAtThatTime
from cl_learner.inputs import Image, check_image
from cl_learner.spatial.arrays import camera_of_matrix, check_depth, depth_of, numbers_in
from cl_learner.spatial.camera import Pinhole
from cl_learner.spatial.depth import Depth
from cl_learner.tracking.tracker import Finder, Outliner, Tracker

_RATE = 10.0
"""Searches for each second of the video."""
_END = object()


def track_frames(
    earlier: Tracker | None,
    finder: Finder,
    frames: Any,
    times: Any,
    depths: Any,
    matrix: Any,
    outliner: Outliner | None = None,
    on_search: Callable[[Image, Tracker, list[Detection]], None] | None = None,
) -> tuple[list[list[Detection]], Tracker]:
    """The objects in each frame, and the tracker after them. `earlier` itself does not change."""
    seconds = _checked_times(times)
    if depths is not None and matrix is None:
        raise InputError("depths give positions only with a camera_matrix")
    camera = None if matrix is None else camera_of_matrix(matrix)
    images = _each(frames, "frames", 3, len(seconds))
    depths = repeat(None, len(seconds)) if depths is None else depths
    goes_on = earlier and (not seconds or seconds[0] > earlier.time)
    tracker, tracked = earlier.copy() if earlier and goes_on else Tracker(), []
    for image, depth, time in zip(
        images, _each(depths, "depths", 2, len(seconds)), seconds, strict=True
    ):
        check_depth(depth, check_image(image))
        search, source = tracker.search_due(time, _RATE, finder), partial(_depth, depth, camera)
        tracked.append(tracker.update(image, time, finder, search, source, outliner=outliner))
        if search and on_search:
            on_search(image, tracker, tracked[-1])
    return tracked, tracker


def _each(items: Any, name: str, dimensions: int, count: int) -> Iterator[Any]:
    """A list of the wrong length is refused before any work, and a generator once that shows."""
    if not hasattr(items, "__iter__") or getattr(items, "ndim", dimensions + 1) != dimensions + 1:
        raise InputError(f"expected a list of {name}; put a single one in a list")
    if hasattr(items, "__len__") and len(items) != count:
        raise InputError(f"got {len(items)} {name} and {count} times")
    remaining = iter(items)
    for number in range(count):
        if (item := next(remaining, _END)) is _END:
            raise InputError(f"got {number} {name} and {count} times")
        yield item
    if next(remaining, _END) is not _END:
        raise InputError(f"got more {name} than the {count} times")


def _checked_times(times: Any) -> list[float]:
    seconds = numbers_in(list(times) if isinstance(times, Iterator) else times)
    if seconds is None or seconds.ndim != 1:
        raise InputError("times must be a list of finite numbers: the seconds of each frame")
    if len(back := np.flatnonzero(np.diff(seconds) < 0)):
        at = back[0] + 1
        raise InputError(f"times go back at frame {at}, from {seconds[at - 1]} to {seconds[at]}")
    return seconds.tolist()


def _depth(values: NDArray | None, camera: Pinhole | None) -> tuple[Depth, Pinhole]:
    if values is None or camera is None:
        raise NoDepthAtThatTime("no depth image was given for this frame")
    return depth_of(values), camera
