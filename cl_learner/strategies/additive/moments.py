"""Class means and the within-class covariance, kept up to date at the cost of what changed."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from cl_learner.strategies.additive.ledger import Contribution
from cl_learner.strategies.additive.statistics import Statistics, add_grams, new_gram

_CLASS_VOICE = 64
"""In a balanced covariance, no class counts for more than this many samples."""


class Moments:
    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self.labels: list[str] = []
        self.counts: NDArray = np.zeros(0)
        self.means: NDArray = np.zeros((0, dimension))
        self._parts: dict[str, list[Statistics]] = {}
        self._totals: dict[str, NDArray] = {}
        self._gram = new_gram(dimension)
        self._in_gram: set[tuple[Statistics, float]] = set()

    def select(self, contributions: Iterable[Contribution]) -> None:
        """Describe these contributions from now on."""
        parts = defaultdict(list)
        for contribution in contributions:
            parts[contribution.label].append(contribution.statistics)
        self.labels = sorted(parts)
        self._totals = {label: self._total(label, parts[label]) for label in self.labels}
        self._parts = dict(parts)
        self.counts = np.array([sum(p.count for p in parts[label]) for label in self.labels], float)
        self.means = np.stack(list(self._totals.values())) / self.counts[:, None]

    @property
    def freedom(self) -> float:
        """The covariance's degrees of freedom."""
        return float((self.counts - 1).sum())

    def covariance(self, balanced: bool) -> NDArray[np.float64]:
        """The lower triangle, in a new array."""
        weights = np.ones(len(self.labels))
        if balanced:
            # Powers of two change only when a class doubles, so its sum is rarely redone.
            weights = 0.5 ** np.ceil(np.log2(np.maximum(self.counts / _CLASS_VOICE, 1)))
        by_class = zip(self.labels, weights.tolist(), strict=True)
        wanted = {(part, weight) for label, weight in by_class for part in self._parts[label]}
        removed = [(part, -weight) for part, weight in self._in_gram - wanted]
        add_grams(self._gram, removed + list(wanted - self._in_gram))
        self._in_gram = wanted
        scale = 1 / max(weights @ (self.counts - 1), 1)
        centres = self.means * np.sqrt(weights * self.counts)[:, None]
        return blas.dsyrk(-scale, centres.T, scale, self._gram, lower=1)

    def _total(self, label: str, parts: list[Statistics]) -> NDArray:
        before = self._parts.get(label, [])
        if before and parts[: len(before)] == before:
            return sum((part.total() for part in parts[len(before) :]), self._totals[label])
        return sum((part.total() for part in parts[1:]), parts[0].total())
