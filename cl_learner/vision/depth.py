"""Turns a sensor_msgs Image of depth into metres."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import ImageError
from cl_learner.inputs import check_size
from cl_learner.vision.decode import message_rows

_ENCODINGS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}
"""The type and the unit of each, as in REP 118."""
_RANGE = (0.02, 60.0)
"""Outside it lie the values that drivers write for no reading: 0, 65535, and so on."""


@dataclass(frozen=True)
class Depth:
    values: NDArray
    unit: float
    """In metres."""

    def at(self, across: NDArray, down: NDArray) -> NDArray[np.float64]:
        """Metres at shares of the width and height. NaN where there is no reading, or no image."""
        height, width = self.values.shape
        inside = (across >= 0) & (across < 1) & (down >= 0) & (down < 1)
        rows, columns = (down * height * inside).astype(int), (across * width * inside).astype(int)
        metres = self.values[rows, columns].astype(float) * self.unit
        return np.where(inside & (metres > _RANGE[0]) & (metres < _RANGE[1]), metres, np.nan)


def decode_depth(message: Any) -> Depth:
    """It is a view of the message's data, so only the pixels that are used cost time."""
    if message.encoding not in _ENCODINGS:
        raise ImageError(
            f"depth must be 16UC1 or 32FC1, not {message.encoding[:60]!r}", "unsupported_encoding"
        )
    kind, unit = _ENCODINGS[message.encoding]
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    check_size(message.width, message.height)
    return Depth(
        message_rows(message, message.height, message.width * dtype.itemsize).view(dtype), unit
    )
