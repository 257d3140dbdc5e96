"""Turns a depth image, raw or from compressed_depth_image_transport, into metres."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import ImageError, PositionError
from cl_learner.inputs import check_size
from cl_learner.vision.decode import message_rows, unpack

_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
_RANGE = (0.02, 60.0)
"""In metres. Outside it lie the values that drivers write for no reading."""
_FAR = 20.0
"""With nothing nearer, the values are more likely centimetres."""
_SATURATED = 65535
_TRANSPORT_HEADER = struct.Struct("<4xff")
"""An unused number, and the two constants with which floats were turned into inverse depth."""


@dataclass(frozen=True)
class Depth:
    values: NDArray
    unit: float
    """In metres."""
    from_colour: Callable[[NDArray, NDArray], NDArray] | None = None
    """Where it shows each point of the colour image, if only one of the two is rectified."""

    @classmethod
    def of(cls, values: NDArray, unit: float = 0.0) -> "Depth":
        """Without a unit, floats are metres and integers millimetres, as in REP 118.

        Raises PositionError if the values cannot be distances in that unit.
        """
        farthest = _RANGE[1] if unit else _FAR
        unit = unit or (1.0 if values.dtype.kind == "f" else 0.001)
        sample = values[:: len(values) // 48 + 1, :: values.shape[1] // 48 + 1].astype(float)
        readings = np.sort(sample[np.isfinite(sample) & (sample != 0) & (sample != _SATURATED)])
        if len(readings):
            near, far = readings[[len(readings) // 100, -1 - len(readings) // 100]] * unit
            if far < _RANGE[0] or near > farthest:
                raise PositionError(
                    f"the depths run from {near:.3g} to {far:.3g} m, which cannot be true: set "
                    f"depth_unit to the metres that a value of 1 stands for, in place of {unit:g}"
                )
        return cls(values, unit)

    @property
    def size(self) -> tuple[int, int]:
        return self.values.shape[1], self.values.shape[0]

    def at(self, across: NDArray, down: NDArray) -> NDArray[np.float64]:
        """Metres at shares of the colour image's size. NaN where there is no reading."""
        if self.from_colour:
            across, down = self.from_colour(across, down)
        width, height = self.size
        inside = (across >= 0) & (across < 1) & (down >= 0) & (down < 1)
        rows, columns = np.where(inside, [down * height, across * width], 0).astype(int)
        values = self.values[rows, columns].astype(float)
        metres = values * self.unit
        known = inside & (values != _SATURATED) & (metres > _RANGE[0]) & (metres < _RANGE[1])
        return np.where(known, metres, np.nan)


def depth_values(message: Any) -> NDArray:
    """Of a raw image it is a view of the data, so only the pixels that are used cost time."""
    if not hasattr(message, "encoding"):
        return _decompressed(message.format, bytes(message.data))
    if message.encoding not in _TYPES:
        raise ImageError(f"depth must be 16UC1 or 32FC1, not {message.encoding[:60]!r}")
    dtype = np.dtype((">" if message.is_bigendian else "<") + _TYPES[message.encoding])
    check_size(message.width, message.height)
    return message_rows(message, message.height, message.width * dtype.itemsize).view(dtype)


def _decompressed(format_: str, data: bytes) -> NDArray:
    """The format is like "16UC1; compressedDepth png". A plain 16-bit PNG will do too."""
    plain = data.startswith(b"\x89PNG")
    if not plain and "compressedDepth" not in format_:
        raise ImageError(f"compressed depth must be compressedDepth, not {format_[:60]!r}")
    packed = data if plain else data[_TRANSPORT_HEADER.size :]
    values = _run_lengths(packed) if "rvl" in format_ else unpack(packed, cv2.IMREAD_UNCHANGED)
    if values.dtype != np.uint16 or values.ndim != 2:
        raise ImageError(f"{format_[:60]!r} holds no 16-bit depth: use the compressedDepth topic")
    if not format_.startswith("32FC1"):
        return values
    if plain:
        raise ImageError("32FC1 depth lacks the header of compressedDepth, which gives its scale")
    scale, offset = _TRANSPORT_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values, scale / (values.astype(np.float32) - offset), np.nan)


def _run_lengths(data: bytes) -> NDArray[np.uint16]:
    """RVL (Wilson, 2017), which no Python library reads: runs of zeros, and of differences."""
    damaged = ImageError("the RVL depth data is damaged or cut short")
    words = np.frombuffer(data, "<u4", len(data) // 4)
    if len(words) < 3:
        raise damaged
    width, height = words[:2].tolist()
    check_size(width, height)
    # A number has three bits in each nibble, the lowest first. The fourth bit says "more".
    nibbles = (words[2:, None] >> np.arange(28, -1, -4, dtype=np.uint32)).ravel() & 15
    starts = np.flatnonzero(np.r_[True, nibbles[:-1] < 8])
    places = np.arange(len(nibbles)) - np.repeat(starts, np.diff(starts, append=len(nibbles)))
    numbers = np.add.reduceat((nibbles & 7) << 3 * places.clip(0, 10), starts)
    is_reading, is_difference = np.zeros(width * height, bool), np.zeros(len(numbers), bool)
    pixel = index = 0
    while pixel < width * height:
        if index + 2 > len(numbers):
            raise damaged
        zeros, readings = numbers[index : index + 2].tolist()
        pixel, index = pixel + zeros + readings, index + 2 + readings
        if pixel > width * height or index > len(numbers) or not zeros + readings:
            raise damaged
        is_reading[pixel - readings : pixel] = is_difference[index - readings : index] = True
    zigzag, values = numbers[is_difference], np.zeros(width * height, np.uint16)
    values[is_reading] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return values.reshape(height, width)


_LEAST_READINGS = 50
_LEAST_SHARE = 0.25
_GUESSES = 48
_JUDGES = 200


def on_largest_plane(
    across: NDArray, down: NDArray, distances: NDArray, among: NDArray, tolerance: float
) -> NDArray[np.bool_]:
    """Which readings lie on the plane that most of those marked in `among` share, by RANSAC.

    The tolerance is a share of the range. On a plane, inverse depth is linear in the pixel.
    """
    nowhere = np.zeros(distances.shape, bool)
    if among.sum() < _LEAST_READINGS:
        return nowhere
    random, pixels = np.random.default_rng(0), np.dstack([across, down, np.ones_like(down)])
    judges = random.integers(among.sum(), size=_JUDGES)
    points, inverses = pixels[among][judges], 1 / distances[among][judges]
    triples = random.integers(_JUDGES, size=(_GUESSES, 3))
    triples = triples[np.abs(np.linalg.det(points[triples])) > 1e-6]
    planes = np.linalg.solve(points[triples], inverses[triples][..., None])[..., 0]
    fits = np.abs(planes @ points.T / inverses - 1) < tolerance
    if not len(fits) or (best := fits[fits.sum(1).argmax()]).mean() < _LEAST_SHARE:
        return nowhere
    plane = np.linalg.lstsq(points[best], inverses[best], rcond=None)[0]
    return np.abs(pixels @ plane * distances - 1) < tolerance
