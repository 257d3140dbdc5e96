"""Checks what was taught: warnings about each take, and the health of each class."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from cl_learner.detections import is_background
from cl_learner.errors import InputError
from cl_learner.finding import Finding
from cl_learner.memory.lessons import Lesson, by_take
from cl_learner.review.health import ClassHealth, finding_health, naming_health
from cl_learner.review.takes import LeftOutTake, TakeWarning, leave_out, warnings_about
from cl_learner.strategies.base import Strategy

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
        labels = self._memory.labels_of(take)
        if not labels and not self._memory.tracked_takes(take):
            raise InputError(f"there is no take {take!r:.80}")
        return [warning for label in labels for warning in self._warnings(take, label)]

    def steps(self, labels: Collection[str], with_takes: bool = True) -> list[Callable[[], object]]:
        """Parts of the work of `health`, which remembers what they gave."""
        steps: list[Callable[[], object]] = []
        for label in labels:
            takes = self._newest_takes(label) if with_takes else []
            steps += [partial(self._warnings, take, label) for take in takes]
            if self._finding and not self._finding.trials.are_stored(label):
                steps.append(partial(self._finding.trials.of, label))
        return steps

    def health(
        self, labels: Collection[str], doubts: Sequence[tuple[str, float]], with_takes: bool = True
    ) -> list[ClassHealth]:
        """`doubts` has a name and a time for each doubtful track."""
        if self._finding:
            measured = finding_health(self._finding, labels)
        else:
            # The closed-form model that stands in for a trained head flatters it by 7 points.
            measured = {} if self._strategy.order_matters else naming_health(self._strategy)
        corrections = [(name, take[0]) for name, take in self._memory.corrected_boxes()]
        classes = []
        for label in labels:
            takes = self._takes_of(label)
            health = measured.get(label) or ClassHealth(label, 0, self._why_untold(label))
            checked = self._newest_takes(label) if with_takes else []
            warnings = [each for take in checked for each in self._warnings(take, label)]
            taught = max((e[-1].order for e in takes if e[0].corrects is None), default=0)
            corrected = sum(
                e.order > taught and label in (name, e.label) for name, e in corrections
            )
            doubted = sum(name == label and when * 1e9 > taught for name, when in doubts)
            health = replace(health, takes=len(takes), warnings=warnings)
            classes.append(health.with_mistakes(corrected, doubted))
        return classes

    def _warnings(self, take: str, label: str) -> list[TakeWarning]:
        """A correction has none: that it looks like something else is why it was made."""
        lessons = self._memory.lessons_of(take, label)
        if not lessons or lessons[0].corrects is not None:
            return []
        if self._revision != self._memory.revision:
            self._trials, self._revision = {}, self._memory.revision
        if (take, label) not in self._trials:
            examples = self._finding.examples_of(label) if self._finding else None
            self._trials[take, label] = leave_out(self._strategy, examples, take, label)
        return warnings_about(self._trials[take, label])

    def _why_untold(self, label: str) -> str:
        if self._strategy.order_matters and not self._finding:
            return "A trained network cannot leave frames out. Test it with cl-learner score."
        if self._finding and is_background(label):
            return "It holds what is no object, so it is never found."
        if self._finding and label not in self._finding.detectors.search.detectors:
            return "It has no detector: that is not ready yet, or it has no pictures."
        return "Its views are too few to tell. Teach it again, in another place or light."

    def _newest_takes(self, label: str) -> list[str]:
        return [lessons[0].take for lessons in self._takes_of(label) if lessons[0].take][
            -MOST_TAKES:
        ]

    def _takes_of(self, label: str) -> list[list[Lesson]]:
        return by_take(self._memory.by_class.get(label, {}).values())
