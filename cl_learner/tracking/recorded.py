"""Tracks frames that a program hands over, as the node tracks a camera's."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cl_learner.detections import Detection
from cl_learner.errors import InputError, NoDepthAtThatTime, PositionError
from cl_learner.inputs import Image, check_image, same_shape
from cl_learner.settings.node import LiveOptions
from cl_learner.spatial.camera import Pinhole
from cl_learner.spatial.depth import Depth
from cl_learner.tracking.tracker import Finder, Tracker

_END = object()
_UNITS = "uint16 millimetres or float metres"


def track_frames(
    earlier: Tracker | None,
    finder: Finder,
    frames: Any,
    times: Any,
    depths: Any,
    matrix: Any,
    on_search: Callable[[Image, Tracker, list[Detection]], None] | None = None,
) -> tuple[list[list[Detection]], Tracker]:
    """The objects in each frame, and the tracker after them. `earlier` itself does not change."""
    seconds, rate = _checked_times(times), LiveOptions().search_rate
    if depths is not None and matrix is None:
        raise InputError("depths give positions only with a camera_matrix")
    camera = None if matrix is None else _camera_of(matrix)
    images = _each(frames, "frames", 3, len(seconds))
    depths = repeat(None, len(seconds)) if depths is None else depths
    goes_on = earlier and (not seconds or seconds[0] > earlier.time)
    tracker, tracked = earlier.copy() if earlier and goes_on else Tracker(), []
    for image, depth, time in zip(
        images, _each(depths, "depths", 2, len(seconds)), seconds, strict=True
    ):
        _check_depth(depth, check_image(image))
        search = tracker.search_due(time, rate, finder)
        tracked.append(tracker.update(image, time, finder, search, partial(_depth, depth, camera)))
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
    seconds = _numbers(list(times) if isinstance(times, Iterator) else times)
    if seconds is None or seconds.ndim != 1:
        raise InputError("times must be a list of finite numbers: the seconds of each frame")
    if len(back := np.flatnonzero(np.diff(seconds) < 0)):
        at = back[0] + 1
        raise InputError(f"times go back at frame {at}, from {seconds[at - 1]} to {seconds[at]}")
    return seconds.tolist()


def _camera_of(matrix: Any) -> Pinhole:
    values = _numbers(matrix)
    if values is not None and values.shape in ((3, 3), (9,)):
        fx, _, cx, _, fy, cy, *last_row = values.ravel().tolist()
        if fx > 0 and fy > 0 and last_row == [0, 0, 1]:
            return Pinhole(fx, fy, cx, cy)
    raise InputError(
        "camera_matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] in pixels, or those 9 "
        f"numbers, not {matrix!r:.120}"
    )


def _numbers(values: Any) -> NDArray | None:
    try:
        array = np.asarray(values)
    except ValueError:
        return None
    return array.astype(float) if array.dtype.kind in "iuf" and np.isfinite(array).all() else None


def _check_depth(depth: Any, image: Image) -> None:
    if depth is None:
        return
    if not isinstance(depth, np.ndarray):
        raise InputError(f"a depth image must be a NumPy array or None, not {type(depth).__name__}")
    if depth.ndim != 2 or not (depth.dtype.kind == "f" or depth.dtype.name == "uint16"):
        raise InputError(f"a depth image must be H x W {_UNITS}, not {depth.shape} {depth.dtype}")
    if not same_shape(depth.shape, image.shape[:2]):
        raise InputError(
            f"a depth image has the shape {depth.shape}, and its frame {image.shape[:2]}: give "
            "depth that is aligned to colour"
        )


def _depth(values: NDArray | None, camera: Pinhole | None) -> tuple[Depth, Pinhole]:
    if values is None or camera is None:
        raise NoDepthAtThatTime("no depth image was given for this frame")
    try:
        return Depth.of(values), camera
    except PositionError:
        raise PositionError(f"the depths cannot be true: give {_UNITS}") from None
