"""Brings 16-bit pictures to 8 bits, by the range that they really use."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_SENSOR_BITS = (8, 10, 12, 14, 16)
_NARROW_SHARE = 1 / 8
_OUTLIERS_PERCENT = 0.2
_SAMPLED_SIDE = 128


def to_8_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Many sensors fill only the low bits, and a thermal one a narrow band somewhere between."""
    if pixels.dtype == np.uint8:
        return pixels
    step = max(1, min(pixels.shape[:2]) // _SAMPLED_SIDE)
    # A few dead or hot pixels must not decide the range.
    low, high = np.percentile(pixels[::step, ::step], [_OUTLIERS_PERCENT, 100 - _OUTLIERS_PERCENT])
    if low == high:
        low, high = float(pixels.min()), float(pixels.max())
    full = next(2**bits - 1 for bits in _SENSOR_BITS if high < 2**bits)
    if not 0 < high - low < _NARROW_SHARE * full:
        low, high = 0, full
    gain = 255 / (high - low)
    # One pass that scales, rounds and clips.
    return np.asarray(
        cv2.addWeighted(pixels, gain, pixels, 0, -low * gain, dtype=cv2.CV_8U), np.uint8
    )
