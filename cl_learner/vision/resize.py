"""Bring pictures of any size to the backbone's square."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image
from cl_learner.settings import Recipe


def resize_batch(images: Sequence[Image], recipe: Recipe) -> NDArray[np.uint8]:
    """Return a new N x size x size x 3 array. Pictures are stretched, so no edge is lost."""
    size = recipe.image_size
    batch = np.empty((len(images), size, size, 3), np.uint8)
    for image, target in zip(images, batch, strict=True):
        _resize(image, target)
    return batch


def _resize(image: Image, target: Image) -> None:
    size = len(target)
    factor = min(max(image.shape[:2]) // size, 8)
    if factor < 2:
        cv2.resize(image, (size, size), target, interpolation=cv2.INTER_CUBIC)
        return
    # Area averaging avoids aliasing, but OpenCV does it quickly only by a factor of two.
    side = size << (factor.bit_length() - 1)
    shrunk = cv2.resize(image, (side, side), interpolation=cv2.INTER_LINEAR)
    while side > size:
        side //= 2
        shrunk = cv2.resize(shrunk, (side, side), interpolation=cv2.INTER_AREA)
    target[:] = shrunk
