"""A few free photos that ship with the package, for when a robot has seen nothing yet."""

import random
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from numpy.random import Generator

from cl_learner.inputs import Image

_CHANNELS_SWAPPED = 0.6


@cache
def sample_photos() -> list[Image]:
    paths = sorted((Path(__file__).parent / "photos").glob("*.jpg"))
    return [np.array(PIL.Image.open(path).convert("RGB")) for path in paths]


def sample_crops(count: int) -> list[Image]:
    """Squares of many sizes, which stand for pictures in general. They never change."""
    # Unlike NumPy's generators, this one gives the same numbers in every version.
    uniform, photos, crops = random.Random(0).random, sample_photos(), []
    for index in range(count):
        photo = photos[index % len(photos)]
        side = int(48 * (min(photo.shape[:2]) / 48) ** uniform())
        top, left = (int(uniform() * (length - side)) for length in photo.shape[:2])
        # The photos are mostly warm, so their colours take turns.
        crops.append(np.roll(photo[top : top + side, left : left + side], index, axis=2))
    return crops


def random_piece(rng: Generator, side: int) -> Image:
    """A square of some photo, turned and scaled, and often in other colours."""
    photo = sample_photos()[rng.integers(len(sample_photos()))]
    middle = rng.uniform(0.25, 0.75, 2) * photo.shape[1::-1]
    angle = rng.choice([0, 90, 180]) + rng.normal(0, 15)
    pose = cv2.getRotationMatrix2D(tuple(middle), angle, np.exp(rng.uniform(-0.6, 0.2)))
    pose = pose + np.outer(side / 2 - middle, (0, 0, 1))
    piece = cv2.warpAffine(photo, pose, (side, side), borderMode=cv2.BORDER_REFLECT)
    channels = rng.permutation(3) if rng.random() < _CHANNELS_SWAPPED else np.arange(3)
    return np.ascontiguousarray(piece[..., channels], np.uint8)
