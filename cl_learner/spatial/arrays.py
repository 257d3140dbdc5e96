"""Checks the depth images and camera matrices that a program hands over as arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import InputError, PositionError
from cl_learner.inputs import Image, check_size, same_shape
from cl_learner.spatial.camera import Pinhole
from cl_learner.spatial.depth import Depth

_UNITS = "uint16 millimetres or float metres"


def camera_of_matrix(matrix: Any) -> Pinhole:
    values = numbers_in(matrix)
    if values is not None and values.shape in ((3, 3), (9,)):
        fx, _, cx, _, fy, cy, *last_row = values.ravel().tolist()
        if fx > 0 and fy > 0 and last_row == [0, 0, 1]:
            return Pinhole(fx, fy, cx, cy)
    raise InputError(
        "camera_matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] in pixels, or those 9 "
        f"numbers, not {matrix!r:.120}"
    )


def numbers_in(values: Any) -> NDArray | None:
    """None unless they are all finite numbers."""
    try:
        array = np.asarray(values)
    except ValueError:
        return None
    return array.astype(float) if array.dtype.kind in "iuf" and np.isfinite(array).all() else None


def check_depth(depth: Any, image: Image | None) -> None:
    if depth is None:
        return
    if not isinstance(depth, np.ndarray):
        raise InputError(f"a depth image must be a NumPy array or None, not {type(depth).__name__}")
    if depth.ndim != 2 or not (depth.dtype.kind == "f" or depth.dtype.name == "uint16"):
        raise InputError(f"a depth image must be H x W {_UNITS}, not {depth.shape} {depth.dtype}")
    check_size(depth.shape[1], depth.shape[0])
    if image is not None and not same_shape(depth.shape, image.shape[:2]):
        raise InputError(
            f"a depth image has the shape {depth.shape}, and its frame {image.shape[:2]}: give "
            "depth that is aligned to colour"
        )


def depth_of(values: NDArray) -> Depth:
    try:
        return Depth.of(values)
    except PositionError:
        raise PositionError(f"the depths cannot be true: give {_UNITS}") from None
