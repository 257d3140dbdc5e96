"""What a run measured. Scores are as in metrics.py, or None where there was nothing to score."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel

from cl_learner.evaluation import metrics

HEADLINES = (
    "amca",
    "final_accuracy",
    "top1",
    "forgetting",
    "learn_seconds",
    "unknown_auroc",
    "known_rejected",
    "unknown_rejected",
    "calibration_error",
    "right_and_known",
    "wrong_and_known",
)
"""The attributes of a RunResult that sum it up."""


class SessionResult(BaseModel):
    """One session, and the test that followed it."""

    taught: dict[str, int]
    learn_seconds: float
    per_class: dict[str, float] = {}
    top1: float | None = None

    @property
    def accuracy(self) -> float | None:
        """The mean over classes."""
        return _mean(self.per_class.values())


class RunResult(BaseModel):
    """One learner's pass through one stream."""

    stream: str
    notes: list[str] = []
    problems: list[str] = []
    """Reasons not to trust the scores. Adding one makes the result invalid."""
    settings: dict[str, Any] = {}
    sessions: list[SessionResult] = []
    # The rest describes the last test.
    confusion: metrics.Confusion = {}
    """Of the best guesses, known or not."""
    said: metrics.Confusion = {}
    """The same, with no answer wherever `known` was false."""
    said_of_unknown: dict[str, int] = {}
    """What the objects that were never taught were called."""
    calibration_error: float | None = None
    right_and_known: float | None = None
    wrong_and_known: float | None = None
    known_rejected: float | None = None
    unknown_rejected: float | None = None
    unknown_auroc: float | None = None

    @property
    def valid(self) -> bool:
        return not self.problems

    @property
    def seed(self) -> int | None:
        return self.settings.get("seed")

    @property
    def classes(self) -> list[str]:
        """In the order in which they were first taught; then those that were only tested."""
        taught = (name for session in self.sessions for name in session.taught)
        return list(dict.fromkeys([*taught, *self.confusion]))

    @property
    def amca(self) -> float | None:
        return _mean(session.accuracy for session in self.sessions)

    @property
    def final_accuracy(self) -> float | None:
        return self.sessions[-1].accuracy if self.sessions else None

    @property
    def top1(self) -> float | None:
        return self.sessions[-1].top1 if self.sessions else None

    @property
    def learn_seconds(self) -> float:
        return sum(session.learn_seconds for session in self.sessions)

    @property
    def class_forgetting(self) -> dict[str, float]:
        return metrics.forgetting([session.per_class for session in self.sessions])

    @property
    def forgetting(self) -> float | None:
        return _mean(self.class_forgetting.values())


@dataclass(frozen=True)
class Row:
    """One method in a comparison: its runs differ only in their seed."""

    name: str
    runs: list[RunResult]

    @property
    def valid(self) -> bool:
        return not self.problems

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(problem for run in self.runs for problem in run.problems))

    @property
    def confusion(self) -> metrics.Confusion:
        """Summed over seeds."""
        return _summed(run.confusion for run in self.runs)

    @property
    def said(self) -> metrics.Confusion:
        """Summed over seeds. The objects that were never taught are the blank class."""
        tested = (run.said or run.confusion for run in self.runs)
        strangers = ({"": run.said_of_unknown} for run in self.runs if run.said_of_unknown)
        return _summed([*tested, *strangers])

    def mean(self, headline: str) -> float | None:
        return _mean(self._values(headline))

    def spread(self, headline: str) -> float | None:
        """The sample standard deviation over seeds."""
        values = self._values(headline)
        return stdev(values) if len(values) > 1 else None

    def _values(self, headline: str) -> list[float]:
        return [value for run in self.runs if (value := getattr(run, headline)) is not None]


def _summed(confusions: Iterable[metrics.Confusion]) -> metrics.Confusion:
    total: dict[str, Counter[str]] = defaultdict(Counter)
    for confusion in confusions:
        for truth, answers in confusion.items():
            total[truth].update(answers)
    return {truth: dict(answers) for truth, answers in total.items()}


def _mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def problems_of(rows: Iterable[Row]) -> list[str]:
    return [f"{row.name}: {problem}" for row in rows for problem in row.problems]
