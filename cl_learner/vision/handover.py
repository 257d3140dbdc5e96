"""Lets `learn` reuse the features that `predict` has just computed, and the other way round."""

import hashlib
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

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
