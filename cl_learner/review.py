"""Checks what was taught: each take against a model that never saw it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import InputError
from cl_learner.finding import Finding
from cl_learner.finding.examples import Examples
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.lessons import Lesson, by_take, feature_rows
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
    known = scores.argmax(1)[novelties <= _UNKNOWN_NOVELTY]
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
        return np.array(evenly_spaced(examples.taught_boxes(list(lessons))), np.float64)
    memory, width = strategy.memory, strategy.encoder.shape[0]
    chosen = evenly_spaced([lesson for lesson in lessons if lesson.form == "rows"])
    with reporting_damage("the memory"):
        rows = [row for lesson in chosen for row in feature_rows(memory.features(lesson), width)]
    return np.array(evenly_spaced(rows), np.float64)


def evenly_spaced(items: Sequence[T], most: int = _MOST_FRAMES) -> list[T]:
    count = min(len(items), most)
    return [items[step * len(items) // count] for step in range(count)]


Kind = Literal["looks_like", "disagrees", "one_view"]

# docs/checking.md says how these were chosen, and how often they flag a good take.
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


_CONFUSIONS_SAID = 3


@dataclass(frozen=True)
class ClassHealth:
    """One class, with each of its takes left out in turn. Every take counts the same."""

    label: str
    takes: int
    summary: str
    """All of it in plain words, or why nothing can be told."""
    warnings: list[TakeWarning]
    recognised: float | None = None
    """The share of left-out frames that are named rightly and known. None if it cannot be told."""
    unknown: float | None = None
    """The share that are called unknown."""
    confused_with: dict[str, float] = field(default_factory=dict)
    """The share that each other class gets, the largest first."""


def class_health(
    label: str, takes: int, trials: Sequence[LeftOutTake], has_features: bool
) -> ClassHealth:
    warnings = [warning for trial in trials for warning in warnings_about(trial)]
    if not (telling := [trial for trial in trials if trial.class_remains]):
        return ClassHealth(label, takes, _why_untold(takes, has_features), warnings)
    shares: defaultdict[str, float] = defaultdict(float)
    for trial in telling:
        for name, share in trial.shares.items():
            shares[name] += share / len(telling)
    unknown = max(0.0, 1 - sum(shares.values()))
    recognised = min(1.0, shares.pop(label, 0.0))
    confused = dict(sorted(shares.items(), key=lambda each: -each[1]))
    summary = _summary(recognised, unknown, confused)
    return ClassHealth(label, takes, summary, warnings, recognised, unknown, confused)


def _why_untold(takes: int, has_features: bool) -> str:
    if not has_features:
        return "A fine-tuned network cannot leave a take out. Test it with cl-learner score."
    if takes > 1:
        return "Too little is kept of its takes to tell. Teach it again."
    return "One take is too few to tell. Teach it again, in another place or light."


def _summary(recognised: float, unknown: float, confused: dict[str, float]) -> str:
    parts = [f"Recognised in {recognised:.0%} of frames that were left out"]
    if worst := [f"{name} in {share:.0%}" for name, share in confused.items() if share >= 0.005]:
        parts.append(f"taken for {', '.join(worst[:_CONFUSIONS_SAID])}")
    if unknown >= 0.005:
        parts.append(f"called unknown in {unknown:.0%}")
    return "; ".join(parts) + "."


MOST_TAKES = 20
"""Of each class, the newest. Each costs one solve of the model."""


class Reviewer:
    def __init__(self, strategy: Strategy, finding: Finding | None) -> None:
        self._strategy = strategy
        self._memory = strategy.memory
        self._finding = finding
        self._trials: dict[tuple[str, str], LeftOutTake] = {}
        self._revision = -1

    def warnings(self, take: str) -> list[TakeWarning]:
        if not (labels := self._memory.labels_of(take)):
            raise InputError(f"there is no take {take!r:.80}")
        trials = [self.trial(take, label) for label in labels]
        return [warning for trial in trials for warning in warnings_about(trial)]

    def health(self) -> list[ClassHealth]:
        return [
            self.health_from(label, [self.trial(take, label) for take in self.takes_to_try(label)])
            for label in self._strategy.classes
        ]

    def takes_to_try(self, label: str) -> list[str]:
        return [take for take in self._takes_of(label) if take][-MOST_TAKES:]

    def trial(self, take: str, label: str) -> LeftOutTake:
        if self._revision != self._memory.revision:
            self._trials, self._revision = {}, self._memory.revision
        if (take, label) not in self._trials:
            examples = self._finding.examples_of(label) if self._finding else None
            self._trials[take, label] = leave_out(self._strategy, examples, take, label)
        return self._trials[take, label]

    def health_from(self, label: str, trials: Sequence[LeftOutTake]) -> ClassHealth:
        """For a caller that makes the trials one by one, between other work."""
        held = [trial for trial in trials if self._memory.lessons_of(trial.take, label)]
        takes = len(self._takes_of(label))
        return class_health(label, takes, held, self._strategy.settings.keeps_features)

    def _takes_of(self, label: str) -> list[str]:
        takes = by_take(self._memory.by_class.get(label, {}).values())
        return [lessons[0].take for lessons in takes]
