"""A picture as a grid of cells with features, and the features of any box in it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image, shrunk
from cl_learner.settings import Settings
from cl_learner.vision.boxes import Corners, sizes
from cl_learner.vision.cell_layout import OWN, STRIDE
from cl_learner.vision.engines import open_engine
from cl_learner.vision.products import Products, open_products

Parts = NDArray[np.floating]
"""Corners of smaller boxes, as shares of the box that they lie in or around."""

QUARTERS = np.array([[x, y, x + 0.5, y + 0.5] for y in (0, 0.5) for x in (0, 0.5)])
APPEARANCE = len(QUARTERS) * OWN
_BLOCK = np.mgrid[-1:2, -1:2].reshape(2, 1, -1)

_BANDS = ((-0.3, -0.1), (-0.1, 0.1), (0.1, 0.3))
STRIPS_PER_EDGE = len(_BANDS)
EDGE_STRIPS = np.array(
    [[outer, 0, inner, 1] for outer, inner in _BANDS]
    + [[0, outer, 1, inner] for outer, inner in _BANDS]
    + [[1 - inner, 0, 1 - outer, 1] for outer, inner in _BANDS]
    + [[0, 1 - inner, 1, 1 - outer] for outer, inner in _BANDS]
)
"""Outside, on and inside the left edge; then the same for the top, the right and the bottom."""


def search_scale(width: int, height: int, find_size: int) -> float:
    """What a frame is resized by: to the area of a 4:3 frame `find_size` wide, but never up."""
    return min(1.0, find_size * (0.75 / (width * height)) ** 0.5)


def in_whole_cells(image: Image, scale: float) -> tuple[Image, NDArray]:
    """The image at about that scale, and what its boxes' corners are multiplied by."""
    size = np.array(image.shape[1::-1])
    width, height = np.maximum(np.round(size * scale / STRIDE), 2).astype(int) * STRIDE
    return shrunk(image, (int(width), int(height))), np.tile((width, height) / size, 2)


class CellEncoder:
    """Any thread may use it."""

    def __init__(self, settings: Settings) -> None:
        self._engine = open_engine(settings, settings, "cells")
        self.products = open_products(settings.threads)

    def encode(self, image: Image) -> "Cells":
        return Cells(self._engine.run(image[None])[0], self.products)


class Cells:
    def __init__(self, features: NDArray[np.float32], products: Products) -> None:
        self._products = products
        self.rows, self.columns = features.shape[:2]
        self.features = features.reshape(self.rows * self.columns, -1)

    @cached_property
    def centres(self) -> NDArray:
        """x and y, in pixels."""
        down, across = np.divmod(np.arange(len(self.features)), self.columns)
        return (np.column_stack([across, down]) + 0.5) * STRIDE

    @cached_property
    def own(self) -> NDArray[np.float32]:
        """How each cell differs from the picture's average, which light and camera decide."""
        own = self.features[:, :OWN]
        return own - own.mean(0)

    def release(self) -> None:
        """Free what can be worked out again. A fit holds dozens of pictures' cells."""
        del self.own

    def maps(self, weights: NDArray) -> NDArray[np.float32]:
        """Rows x columns for each row of weights, less the median: most of a frame is nothing."""
        values = self._products(weights, self.features)
        values -= np.partition(values, middle := len(self.features) // 2)[:, [middle]]
        return values.reshape(len(weights), self.rows, self.columns)

    def own_maps(self, weights: NDArray) -> NDArray[np.float32]:
        """Rows x columns for each row of weights, over `own`."""
        return self._products(weights, self.own).reshape(len(weights), self.rows, self.columns)

    def pooled(self, corners: Corners, parts: Parts) -> NDArray[np.float32]:
        """Boxes x parts x `OWN`."""
        down, across = self._coverage(corners, parts)
        own = self.own.reshape(self.rows, self.columns, OWN)
        pooled = np.empty((len(corners), len(parts), OWN), np.float32)
        # A box covers few cells.
        for box, (rows, columns) in enumerate(zip(_spans(down), _spans(across), strict=True)):
            weights = down[box, :, rows, None] * across[box, :, None, columns]
            pooled[box] = weights.reshape(len(parts), -1) @ own[rows, columns].reshape(-1, OWN)
        return pooled

    def means(self, maps: NDArray, corners: Corners, parts: Parts) -> NDArray[np.float32]:
        """Boxes x parts. Each box has one map, or one for each part."""
        down, across = self._coverage(corners, parts)
        return (down[..., None, :] @ maps @ across[..., :, None])[..., 0, 0]

    def appearances(self, corners: Corners) -> NDArray[np.float32]:
        """A unit vector for each box."""
        quarters = self.pooled(corners, QUARTERS)
        quarters /= 2 * np.linalg.norm(quarters, axis=2, keepdims=True) + 1e-6
        return quarters.reshape(len(corners), APPEARANCE)

    def _coverage(self, corners: Corners, parts: Parts) -> tuple[NDArray, NDArray]:
        bounds = np.tile(corners[:, None, :2], 2) + np.tile(sizes(corners)[:, None], 2) * parts
        bounds = (bounds / STRIDE).astype(np.float32)
        return _shares(bounds[..., 1::2], self.rows), _shares(bounds[..., ::2], self.columns)


def blocks_around(places: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Each cell and the eight around it. Both are flat indices into maps of that shape."""
    maps, rows, columns = (each[:, None] for each in np.unravel_index(places, shape))
    return np.ravel_multi_index((maps, rows + _BLOCK[0], columns + _BLOCK[1]), shape, mode="clip")


def _spans(shares: NDArray) -> Iterator[slice]:
    """For each box, the cells that its parts cover."""
    is_covered = shares.max(1) > 0
    ends = shares.shape[2] - is_covered[:, ::-1].argmax(1)
    return map(slice, is_covered.argmax(1).tolist(), ends.tolist())


def _shares(bounds: NDArray, cells: int) -> NDArray[np.float32]:
    """Each cell's share of each interval, with linear interpolation between cells."""
    reach = np.clip(bounds[..., None] - np.arange(0.5, cells, dtype=np.float32), -1, 1)
    covered = reach - reach * np.abs(reach) / 2
    shares = covered[..., 1, :] - covered[..., 0, :]
    return shares / np.maximum(shares.sum(-1, keepdims=True), 1e-6)
