"""What a model that never saw a take makes of that take's frames."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.lessons import Lesson, feature_rows
from cl_learner.strategies.base import Strategy

_MOST_FRAMES = 64
_UNKNOWN_NOVELTY = 0.5


@dataclass(frozen=True)
class LeftOutTake:
    take: str
    label: str
    frames: int
    variety: float | None = None
    """How much its frames differ, as a share of an object's usual views. None without features."""
    class_remains: bool = False
    """Whether that model knows the take's class, from other takes."""
    guesses: tuple[tuple[str, float], ...] = ()
    """The best class and the novelty of each frame that was tried."""

    def shares(self, most_novelty: float = _UNKNOWN_NOVELTY) -> dict[str, float]:
        """The share of the frames that each class got, the largest first. The rest are unknown."""
        named = Counter(label for label, novelty in self.guesses if novelty <= most_novelty)
        return {label: count / len(self.guesses) for label, count in named.most_common()}


def leave_out(strategy: Strategy, take: str, label: str) -> LeftOutTake:
    lessons = strategy.memory.lessons_of(take, label)
    frames = sum(lesson.frames for lesson in lessons)
    if not (with_rows := [lesson for lesson in lessons if lesson.form == "rows"]):
        return LeftOutTake(take, label, frames)
    rows = _evenly_spaced_rows(strategy, with_rows)
    points = rows.astype(np.float64)
    usual = strategy.settings.view_spread * np.square(points).sum(1).mean()
    variety = float(points.var(0).sum() / usual) if usual else None
    if not (classifier := strategy.classifier_without(lessons)):
        return LeftOutTake(take, label, frames, variety)
    scores, novelties = classifier.classify(rows)
    best = [classifier.labels[index] for index in scores.argmax(1)]
    guesses = tuple(zip(best, novelties.tolist(), strict=True))
    return LeftOutTake(take, label, frames, variety, label in classifier.labels, guesses)


def _evenly_spaced_rows(strategy: Strategy, lessons: list[Lesson]) -> NDArray[np.float16]:
    memory, width = strategy.memory, strategy.encoder.shape[0]
    with reporting_damage("the memory"):
        rows = np.concatenate([feature_rows(memory.features(each), width) for each in lessons])
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_FRAMES)).round().astype(int)]
