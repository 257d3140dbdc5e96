"""Leaves takes out of a strategy, and remembers the outcomes until something is taught."""

from collections.abc import Sequence

from cl_learner.errors import InputError
from cl_learner.memory.lessons import by_take
from cl_learner.review.boxed_takes import BoxedTakes
from cl_learner.review.class_health import ClassHealth, class_health
from cl_learner.review.left_out import LeftOutTake, leave_out
from cl_learner.review.take_warnings import TakeWarning, warnings_about
from cl_learner.strategies.base import Strategy

MOST_TAKES = 20
"""Of each class, the newest. Each costs one solve of the model."""


class Reviewer:
    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self._memory = strategy.memory
        self._boxed = BoxedTakes(strategy) if strategy.settings.find else None
        self._judge = strategy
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
            self._judge = self._boxed.as_strategy() if self._boxed else self._strategy
            self._trials, self._revision = {}, self._memory.revision
        if (take, label) not in self._trials:
            self._trials[take, label] = leave_out(self._judge, take, label)
        return self._trials[take, label]

    def health_from(self, label: str, trials: Sequence[LeftOutTake]) -> ClassHealth:
        """For a caller that makes the trials one by one, between other work."""
        held = [trial for trial in trials if self._memory.lessons_of(trial.take, label)]
        takes = len(self._takes_of(label))
        return class_health(label, takes, held, self._strategy.settings.keeps_features)

    def _takes_of(self, label: str) -> list[str]:
        takes = by_take(self._memory.by_class.get(label, {}).values())
        return [lessons[0].take for lessons in takes]
