"""Turns features so that every direction varies alike within a class."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack


@dataclass(frozen=True)
class Whitening:
    centre: NDArray[np.float32]
    factor: NDArray[np.float32]
    """The covariance's Cholesky factor, in the lower triangle."""

    @classmethod
    def of(cls, centre: NDArray, covariance: NDArray[np.float32], ridge: float) -> "Whitening":
        """It overwrites the covariance, of which it needs only the lower triangle."""
        covariance[np.diag_indices(len(covariance))] += ridge
        factor, failed = lapack.spotrf(covariance, lower=1, clean=0, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        return cls(centre.astype(np.float32), factor)

    def __call__(self, rows: NDArray) -> NDArray[np.float32]:
        centred = rows.astype(np.float32) - self.centre
        if len(centred) == 1:
            return blas.strsv(self.factor, centred[0], lower=1)[None]
        return blas.strsm(1.0, self.factor, centred.T, lower=1).T

    def inverse_trace(self) -> float:
        """Of the covariance. It takes as long as `of`."""
        inverse = lapack.strtri(self.factor, lower=1)[0]
        return float(np.einsum("ij,ij->j", inverse, inverse).sum(dtype=np.float64))
