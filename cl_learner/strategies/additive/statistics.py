"""Sufficient statistics of some samples, held in whichever exact form is smaller."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from cl_learner.strategies.base import State

_MAX_FEATURE = float(np.finfo(np.float16).max)
_MAX_COUNT = 2**40


@dataclass(frozen=True, eq=False)
class Statistics:
    """The feature rows themselves, or their count, sum and Gram matrix (its lower triangle)."""

    count: int
    rows: NDArray[np.float16] | None = None
    stored_total: NDArray[np.float64] | None = None
    gram: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, rows: NDArray) -> "Statistics":
        return cls(len(rows), np.array(rows, np.float16))

    @classmethod
    def join(cls, parts: Sequence["Statistics"]) -> "Statistics":
        count, dimension = sum(part.count for part in parts), len(parts[0].total())
        rows = [part.rows for part in parts if part.rows is not None]
        if len(rows) == len(parts) and count <= row_limit(dimension):
            return cls(count, np.concatenate(rows))
        gram = new_gram(dimension)
        add_grams(gram, [(part, 1.0) for part in parts])
        total = np.sum([part.total() for part in parts], 0)
        return cls(count, None, total, gram.T[_triangle(dimension)])

    def total(self) -> NDArray[np.float64]:
        if self.rows is not None:
            return self.rows.sum(0, dtype=np.float64)
        assert self.stored_total is not None
        return self.stored_total

    def state(self) -> State:
        if self.rows is not None:
            return {"rows": self.rows}
        return {"count": self.count, "total": self.total(), "gram": self.gram}

    @classmethod
    def restore(cls, state: State, dimension: int) -> "Statistics":
        """The state may come from a stranger, so all of it is checked."""
        if "rows" in state:
            rows = state["rows"]
            _check(rows, np.float16, (max(1, len(rows)), dimension), _MAX_FEATURE)
            return cls(len(rows), rows)
        count, total, gram = state["count"], state["total"], state["gram"]
        if not isinstance(count, int) or not 0 < count < _MAX_COUNT:
            raise ValueError(f"a contribution counts {count!r} samples")
        _check(total, np.float64, (dimension,), count * _MAX_FEATURE)
        _check(gram, np.float64, (dimension * (dimension + 1) // 2,), count * _MAX_FEATURE**2)
        return cls(count, None, total, gram)


def row_limit(dimension: int) -> int:
    """At this many rows, they take as many bytes as their Gram matrix."""
    return 2 * dimension


def new_gram(dimension: int) -> NDArray[np.float64]:
    """Fortran order lets BLAS update it in place. Only the lower triangle is used."""
    return np.zeros((dimension, dimension), order="F")


def add_grams(gram: NDArray[np.float64], terms: Sequence[tuple[Statistics, float]]) -> None:
    """Add each part's Gram matrix, times its weight, in few passes over `gram`."""
    for weight in {weight for _, weight in terms}:
        parts = [part for part, part_weight in terms if part_weight == weight]
        if rows := [part.rows for part in parts if part.rows is not None]:
            stacked = np.concatenate(rows, dtype=np.float64)
            blas.dsyrk(weight, stacked.T, 1.0, gram, lower=1, overwrite_c=1)
        for part in parts:
            if part.gram is not None:
                gram.T[_triangle(len(gram))] += weight * part.gram


def _triangle(dimension: int) -> NDArray[np.bool_]:
    return ~np.tri(dimension, k=-1, dtype=bool)


def _check(array: NDArray, dtype: type, shape: tuple[int, ...], bound: float) -> None:
    if array.dtype != dtype or array.shape != shape:
        raise ValueError(f"a contribution holds {array.shape} {array.dtype}, not {shape}")
    if not np.abs(array).max() <= bound:
        raise ValueError("a contribution holds values that are not finite or out of range")
