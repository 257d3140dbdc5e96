"""Sums of outer products, to which rows can be added and from which they can be taken."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

_ROWS_AT_ONCE = 1024


class Scatter:
    """The lower triangle of a sum of outer products. BLAS is quick only on many rows at once."""

    def __init__(self, matrix: NDArray[np.float64]) -> None:
        self.matrix = matrix
        self._waiting: dict[float, list[NDArray]] = {1.0: [], -1.0: []}
        self._waiting_rows = 0

    def add(self, rows: NDArray[np.float64], weight: float) -> None:
        self._waiting[math.copysign(1.0, weight)].append(rows * math.sqrt(abs(weight)))
        self._waiting_rows += len(rows)
        if self._waiting_rows >= _ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        for sign, parts in self._waiting.items():
            if parts:
                blas.dsyrk(sign, np.concatenate(parts).T, 1.0, self.matrix, lower=1, overwrite_c=1)
                parts.clear()
        self._waiting_rows = 0

    @classmethod
    def empty(cls, dimension: int) -> "Scatter":
        # Fortran order lets BLAS update it in place.
        return cls(np.zeros((dimension, dimension), order="F"))
