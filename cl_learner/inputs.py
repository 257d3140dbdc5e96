"""What the learner accepts as an image or a label, and the limits on both."""

import unicodedata

import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import ImageError, InputError

Image = NDArray[np.uint8]
"""H x W x 3, RGB."""

Region = tuple[int, int, int, int]
"""x, y, width, height, in pixels."""

MAX_PIXELS = 64_000_000
MAX_LABEL_LENGTH = 256


def check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise ImageError(f"the image is empty ({width} x {height})", "empty")
    if width * height > MAX_PIXELS:
        raise ImageError(
            f"the image is {width} x {height}; the limit is {MAX_PIXELS:,} pixels", "too_large"
        )


def check_image(image: object) -> Image:
    if not isinstance(image, np.ndarray):
        raise ImageError(f"an image must be a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise ImageError(f"an image must be H x W x 3 uint8, not {image.shape} {image.dtype}")
    check_size(image.shape[1], image.shape[0])
    return image


def check_label(label: object) -> str:
    """Return the label in NFC, so that an accent names one class however it was typed."""
    if not isinstance(label, str):
        raise InputError(f"a label must be a string, not {type(label).__name__}")
    if len(label) > MAX_LABEL_LENGTH:
        raise InputError(f"a label has {len(label)} characters; the limit is {MAX_LABEL_LENGTH}")
    if not label.strip():
        raise InputError("a label must not be blank")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in label):
        raise InputError(f"the label {label!r} has a control character or is not valid Unicode")
    return unicodedata.normalize("NFC", str(label))


def crop(image: Image, region: Region | None) -> Image:
    """Return a view of the region, clipped to the image."""
    if region is None:
        return image
    x, y, width, height = region
    view = image[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
    if view.size == 0:
        size = f"{image.shape[1]} x {image.shape[0]}"
        raise ImageError(f"the region {region} lies outside the {size} image", "bad_region")
    return view
