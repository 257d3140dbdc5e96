"""An exponential average over time, which stops predictions from flickering."""

import math
from collections.abc import Sequence

from numpy.typing import NDArray


class Smoother:
    def __init__(self) -> None:
        self._last: tuple[float, Sequence[str], NDArray, float] | None = None

    def update(
        self, now: float, labels: Sequence[str], scores: NDArray, novelty: float, seconds: float
    ) -> tuple[NDArray, float]:
        if seconds and self._last and self._last[1] == labels:
            then, _, old_scores, old_novelty = self._last
            kept = math.exp(-(now - then) / seconds)
            scores = kept * old_scores + (1 - kept) * scores
            novelty = kept * old_novelty + (1 - kept) * novelty
        self._last = (now, labels, scores, novelty)
        return scores, novelty
