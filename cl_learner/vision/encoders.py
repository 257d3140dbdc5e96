"""Encoders turn images into the form that a strategy learns from and predicts on."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import InputError
from cl_learner.inputs import Image
from cl_learner.settings import MachineSettings, Recipe
from cl_learner.vision.engines import open_engine
from cl_learner.vision.resize import resize_batch
from cl_learner.vision.sample_photos import sample_crops

_CAPACITY = 64


class Handover:
    """It knows pictures by their digest, so it keeps none, and notices any change in one."""

    def __init__(self) -> None:
        self._rows: dict[bytes, tuple[str, NDArray]] = {}

    def encode(
        self, pixels: NDArray, purpose: str, encode: Callable[[NDArray], NDArray]
    ) -> NDArray:
        keys = [hashlib.sha256(picture).digest() for picture in pixels]
        held = [self._rows.pop(key, None) for key in keys]
        rows = {i: entry[1] for i, entry in enumerate(held) if entry and entry[0] != purpose}
        missing = [index for index in range(len(keys)) if index not in rows]
        for index, row in zip(missing, encode(pixels[missing]) if missing else (), strict=True):
            rows[index] = row
            self._rows[keys[index]] = (purpose, row)
        while len(self._rows) > _CAPACITY:
            del self._rows[next(iter(self._rows))]
        return np.stack([rows[index] for index in range(len(keys))])


Samples = NDArray[Any]
"""What an encoder gives: one entry for each image."""

_BATCH = 16
_ORDINARY_CROPS = 25

COLOURS = 96
_COLOUR_SIDE = 16
# NumPy promises that this generator never changes, and stored examples depend on it.
_WAVES = np.random.RandomState(0).randn(3, COLOURS) * [[3.0], [9.0], [9.0]]
_PHASES = np.random.RandomState(1).uniform(0, 2 * np.pi, COLOURS)
_PROFILE = np.exp(-2 * np.linspace(-1, 1, _COLOUR_SIDE) ** 2)
_WINDOW = np.outer(_PROFILE, _PROFILE).ravel() / _PROFILE.sum() ** 2


class Encoder(ABC):
    shape: tuple[int, ...]
    """Of one sample."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.recipe_name = recipe.recipe_name

    @abstractmethod
    def encode(self, images: Sequence[Image], purpose: str = "") -> Samples:
        """Thread-safe without a purpose. Work for one, learn or predict, may serve the other."""

    def encode_with_colours(self, images: Sequence[Image]) -> Samples:
        """Features, and then a soft histogram of the middle's colours, which look-alikes need."""
        colours = np.array(list(map(_colours, images)), np.float16).reshape(-1, COLOURS)
        return np.hstack([self.checked(self.encode(images)), colours])

    def checked(self, samples: Any) -> Samples:
        """Refuse what this encoder cannot have made."""
        samples = np.asarray(samples)
        if samples.shape[1:] != self.shape or samples.dtype.kind not in "fiu":
            raise InputError(
                f"each encoded sample must have the shape {self.shape}, as `encode` gives it, "
                f"not {samples.shape[1:]} {samples.dtype}"
            )
        return samples


class FeatureEncoder(Encoder):
    """A frozen backbone."""

    def __init__(self, recipe: Recipe, machine: MachineSettings, allow_int8: bool = False) -> None:
        super().__init__(recipe)
        self.engine = open_engine(recipe, machine, allow_int8=allow_int8)
        self.shape = (self.engine.dimension,)
        self._handover = Handover()

    @cached_property
    def ordinary(self) -> NDArray[np.float64]:
        """The mean features of pictures of nothing in particular."""
        return self.encode(sample_crops(_ORDINARY_CROPS)).mean(0, dtype=np.float64)

    def encode(self, images: Sequence[Image], purpose: str = "") -> Samples:
        # Half precision halves the store and the fleet's traffic.
        rows = np.empty((len(images), *self.shape), np.float16)
        for start in range(0, len(images), _BATCH):
            pixels = resize_batch(images[start : start + _BATCH], self.recipe)
            run = self.engine.run
            batch = self._handover.encode(pixels, purpose, run) if purpose else run(pixels)
            rows[start : start + _BATCH] = batch
        return rows

    def checked(self, samples: Any) -> Samples:
        with np.errstate(over="ignore"):
            rows = super().checked(samples).astype(np.float16, copy=False)
        if not np.isfinite(rows).all():
            raise InputError("the backbone gave features that are not finite")
        return rows


class PixelEncoder(Encoder):
    """Only resizes, for a strategy that trains the backbone itself."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.shape = (recipe.image_size, recipe.image_size, 3)

    def encode(self, images: Sequence[Image], purpose: str = "") -> Samples:
        return resize_batch(images, self.recipe)

    def checked(self, samples: Any) -> Samples:
        pixels = super().checked(samples)
        if pixels.dtype != np.uint8:
            raise InputError(f"encoded samples must be uint8 pixels, not {pixels.dtype}")
        return pixels


def _colours(image: Image) -> NDArray:
    """Random Fourier features of each pixel's brightness and hue."""
    small = cv2.resize(image, (4 * _COLOUR_SIDE,) * 2)
    small = cv2.resize(small, (_COLOUR_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    red, green, blue = small.reshape(-1, 3).T / 255
    total = red + green + blue
    hues = np.array([red - green, (red + green) / 2 - blue]) / (total + 0.15)
    phases = np.vstack([total / 3, hues]).T @ _WAVES + _PHASES
    return _WINDOW @ np.cos(phases.astype(np.float32))
