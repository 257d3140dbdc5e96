"""Made-up clutter. It stands in for all the rooms in which an object was never shown.

It is a patchwork of a few photos. Drawn shapes do far worse, as they lack a camera's textures.
"""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cl_learner.inputs import Image
from cl_learner.vision.sample_photos import random_piece

SIDE = 320
_PATCHES = 30
_IN_GIVEN_COLOURS = 0.15
_PAINTED = 0.55


def clutter(random: Generator, colours: NDArray) -> Image:
    """Some patches get one of the `colours`, so that colour alone cannot make an object."""
    canvas = random_piece(random, SIDE)
    lengths = np.exp(random.uniform(np.log(20), np.log(0.4 * SIDE), _PATCHES)).astype(int)
    for length in sorted(lengths, reverse=True):
        x, y = random.integers(0, SIDE - length, 2)
        behind, weights = canvas[y : y + length, x : x + length], _shape(random, length)
        piece = random_piece(random, length)
        if (chance := random.random()) < _IN_GIVEN_COLOURS:
            piece = _painted(piece, random.choice(colours), random.uniform(0.3, 1))
        elif chance < _PAINTED:
            piece = _painted(piece, _dull_colour(random), 0.4)
        behind[:] = cv2.blendLinear(piece, behind, weights, 1 - weights)
    return canvas


def _shape(random: Generator, side: int) -> NDArray[np.float32]:
    mask = np.zeros((side, side), np.uint8)
    extent = 0.8 * side, 0.8 * side * random.uniform(0.3, 1)
    shape = (side / 2, side / 2), extent, random.uniform(0, 180)
    if random.random() < 0.5:
        cv2.ellipse(mask, shape, 255, cv2.FILLED)
    else:
        cv2.fillConvexPoly(mask, cv2.boxPoints(shape).astype(np.int32), 255)
    return np.asarray(cv2.blur(mask, (2, 2)) / 255, np.float32)


def _dull_colour(random: Generator) -> NDArray:
    grey, tint, share = random.uniform(15, 240), random.uniform(0, 255, 3), random.random() ** 2
    return grey * (1 - share) + tint * share


def _painted(piece: Image, colour: NDArray, texture: float) -> Image:
    light = cv2.blur(cv2.cvtColor(piece, cv2.COLOR_RGB2GRAY), (3, 3)).astype(np.float32)
    shading = 1 - texture + texture * light / (light.mean() + 1)
    return (shading[..., None] * colour).clip(0, 255).astype(np.uint8)
