"""What a model that never saw a take makes of that take's frames."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.lessons import Lesson, feature_rows
from cl_learner.strategies.base import Strategy

T = TypeVar("T")

_MOST_FRAMES = 64
_UNKNOWN_NOVELTY = 0.5
_ONE_VIEW_SPREAD = 0.06
"""Frames of one view differ by less than this share of `view_spread`."""


@dataclass(frozen=True)
class LeftOutTake:
    take: str
    label: str
    is_one_view: bool
    class_remains: bool = False
    """Whether that model knows the take's class, from other takes."""
    shares: dict[str, float] = field(default_factory=dict)
    """The share of the frames that each class got, the largest first. The rest are unknown."""
    separation: float = math.inf
    """Of a class's only take: how far it lies from the class that got most of its frames."""


def leave_out(strategy: Strategy, take: str, label: str) -> LeftOutTake:
    lessons = strategy.memory.lessons_of(take, label)
    if not len(rows := _some_rows(strategy, lessons)):
        return LeftOutTake(take, label, sum(lesson.frames for lesson in lessons) == 1)
    one_view = _ONE_VIEW_SPREAD * strategy.settings.view_spread * np.square(rows).sum(1).mean()
    trial = LeftOutTake(take, label, bool(rows.var(0).sum() <= one_view))
    if not (classifier := strategy.classifier_without(lessons)):
        return trial
    scores, novelties = classifier.classify(rows)
    known = scores.argmax(1)[novelties <= _UNKNOWN_NOVELTY]
    named = Counter(classifier.labels[index] for index in known)
    shares = {name: count / len(rows) for name, count in named.most_common()}
    trial = replace(trial, class_remains=label in classifier.labels, shares=shares)
    if trial.class_remains or not shares:
        return trial
    others = _some_rows(strategy, strategy.memory.by_class[next(iter(shares))].values())
    return replace(trial, separation=_separation(rows, others, one_view))


def _separation(first: NDArray, second: NDArray, least_spread: float) -> float:
    """The squared distance of the means, in units of the spread, less what chance would give."""
    if not len(second):
        return math.inf
    scatter = sum(np.square(rows - rows.mean(0)).sum() for rows in (first, second))
    spread = max(scatter / max(len(first) + len(second) - 2, 1), least_spread, 1e-12)
    distance = np.square(first.mean(0) - second.mean(0)).sum()
    return float((distance - spread / len(first) - spread / len(second)) / spread)


def _some_rows(strategy: Strategy, lessons: Iterable[Lesson]) -> NDArray[np.float64]:
    memory, width = strategy.memory, strategy.encoder.shape[0]
    chosen = evenly_spaced([lesson for lesson in lessons if lesson.form == "rows"])
    with reporting_damage("the memory"):
        rows = [row for lesson in chosen for row in feature_rows(memory.features(lesson), width)]
    return np.array(evenly_spaced(rows), np.float64)


def evenly_spaced(items: Sequence[T], most: int = _MOST_FRAMES) -> list[T]:
    count = min(len(items), most)
    return [items[step * len(items) // count] for step in range(count)]
