"""Checks a take against a model that never saw it."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cl_learner.finding.examples import Examples
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.lessons import Lesson, evenly_spaced, feature_rows
from cl_learner.strategies.base import Strategy

_MOST_FRAMES = 64
UNKNOWN_NOVELTY = 0.5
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


def leave_out(strategy: Strategy, examples: Examples | None, take: str, label: str) -> LeftOutTake:
    """With finding's `examples`, a take is judged by its boxes, as a search would name them."""
    lessons = strategy.memory.lessons_of(take, label)
    if not len(rows := _some_rows(strategy, examples, lessons)):
        return LeftOutTake(take, label, sum(lesson.frames for lesson in lessons) == 1)
    # A box's colours come after its features, on another scale.
    views = rows[:, : (width := strategy.encoder.shape[0])]
    one_view = _ONE_VIEW_SPREAD * strategy.settings.view_spread * np.square(views).sum(1).mean()
    trial = LeftOutTake(take, label, bool(views.var(0).sum() <= one_view))
    if not (classifier := (examples or strategy).classifier_without(lessons)):
        return trial
    scores, novelties = classifier.classify(rows)
    known = scores.argmax(1)[novelties <= UNKNOWN_NOVELTY]
    named = Counter(classifier.labels[index] for index in known)
    shares = {name: count / len(rows) for name, count in named.most_common()}
    trial = replace(trial, class_remains=label in classifier.labels, shares=shares)
    if trial.class_remains or not shares:
        return trial
    others = _some_rows(strategy, examples, strategy.memory.by_class[next(iter(shares))].values())
    return replace(trial, separation=_separation(views, others[..., :width], one_view))


def _separation(first: NDArray, second: NDArray, least_spread: float) -> float:
    """The squared distance of the means, in units of the spread, less what chance would give."""
    if not len(second):
        return math.inf
    scatter = sum(np.square(rows - rows.mean(0)).sum() for rows in (first, second))
    spread = max(scatter / max(len(first) + len(second) - 2, 1), least_spread, 1e-12)
    distance = np.square(first.mean(0) - second.mean(0)).sum()
    return float((distance - spread / len(first) - spread / len(second)) / spread)


def _some_rows(
    strategy: Strategy, examples: Examples | None, lessons: Iterable[Lesson]
) -> NDArray[np.float64]:
    if examples:
        return np.array(
            evenly_spaced(examples.taught_boxes(list(lessons)), _MOST_FRAMES), np.float64
        )
    memory, width = strategy.memory, strategy.encoder.shape[0]
    chosen = evenly_spaced([lesson for lesson in lessons if lesson.form == "rows"], _MOST_FRAMES)
    with reporting_damage("the memory"):
        rows = [row for lesson in chosen for row in feature_rows(memory.features(lesson), width)]
    return np.array(evenly_spaced(rows, _MOST_FRAMES), np.float64)


Kind = Literal["looks_like", "disagrees", "one_view"]

# Chosen on training pictures. docs/benchmarks.md says how often they flag a good take.
_MOST_FRAMES_SHARE = 0.6
_LEAST_SEPARATION = 0.3
"""A new object often passes as a known one, so its first take must lie among that one's too."""
_AGREEING_SHARE = 0.3


@dataclass(frozen=True)
class TakeWarning:
    """A reason to doubt a take. The take is learned all the same."""

    take: str
    label: str
    kind: Kind
    message: str
    """What is wrong and what would help, in plain words."""
    other: str = ""
    """With the kind `looks_like`, the class that it looks like."""


def warnings_about(trial: LeftOutTake) -> list[TakeWarning]:
    take, label, warnings = trial.take, trial.label, []
    if other := _lookalike(trial):
        message = (
            f"This take of {label} looks like {other}. If it is {other}, move it there. If not, "
            "teach both again, closer and from the sides where they differ."
        )
        warnings.append(TakeWarning(take, label, "looks_like", message, other))
    elif trial.class_remains and trial.shares.get(label, 0) < _AGREEING_SHARE:
        message = (
            f"This take does not look like the other takes of {label}. If it shows something "
            "else, undo it or move it. If it shows a new side or a new room, keep it."
        )
        warnings.append(TakeWarning(take, label, "disagrees", message))
    if trial.is_one_view:
        message = (
            f"This take shows {label} from only one view. Teach it again while you turn it, or "
            "move the camera."
        )
        warnings.append(TakeWarning(take, label, "one_view", message))
    return warnings


def _lookalike(trial: LeftOutTake) -> str:
    name, share = next(iter(trial.shares.items()), ("", 0.0))
    is_close = trial.class_remains or trial.separation < _LEAST_SEPARATION
    return name if name != trial.label and share >= _MOST_FRAMES_SHARE and is_close else ""
