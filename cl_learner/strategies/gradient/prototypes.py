"""Where each class has lately lain in feature space: the gradient methods' sense of novelty."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cl_learner.strategies.gradient.som import squared_distances

_PACE = 0.1
"""The backbone moves, so each training sample pulls its class's centre this far."""
_SPREAD_PACE = 0.02
_MARGIN = 1.5


class Prototypes(NamedTuple):
    """Immutable. Distances are squared, between features of length one."""

    centres: dict[str, NDArray]
    spread: float = 0.0
    samples: int = 0

    def updated(self, features: NDArray, labels: Sequence[str]) -> "Prototypes":
        centres, spread, samples = dict(self.centres), self.spread, self.samples
        for point, label in zip(_unit(features), labels, strict=True):
            if label in centres:
                offset, samples = point - centres[label], samples + 1
                spread += max(_SPREAD_PACE, 1 / samples) * (float(offset @ offset) - spread)
                centres[label] = centres[label] + _PACE * offset
            else:
                centres[label] = point.copy()
        return Prototypes(centres, spread, samples)

    def relabelled(self, old: str, new: str | None) -> "Prototypes":
        centres = dict(self.centres)
        if (centre := centres.pop(old, None)) is not None and new is not None:
            centres[new] = (centre + centres.get(new, centre)) / 2
        return self._replace(centres=centres)

    def novelty(self, features: NDArray, margin: float) -> NDArray:
        if not self.centres:
            return np.ones(len(features))
        centres = np.stack(list(self.centres.values()))
        nearest = squared_distances(_unit(features), centres).min(1).clip(0)
        return nearest / (nearest + _MARGIN * margin * self.spread + 1e-6)


def _unit(features: NDArray) -> NDArray:
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-12)
