"""What a run measured. Scores are as in metrics.py, or None where there was nothing to score."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel

from cl_learner.evaluation import metrics

TITLES = {
    "amca": "AMCA",
    "final_accuracy": "Final",
    "top1": "Top-1",
    "forgetting": "Forgetting",
    "learn_seconds": "Seconds learning",
    "unknown_auroc": "Unknown AUROC",
    "known_rejected": "Called unknown",
    "unknown_rejected": "Never taught, called unknown",
    "calibration_error": "Calibration error",
    "right_and_known": "Right and known",
    "wrong_and_known": "Wrong and known",
}
SAID = ("right_and_known", "wrong_and_known", "known_rejected", "unknown_rejected")
"""What a robot would say after the last session. The first three add up to 100."""
HEADLINES = tuple(TITLES)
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

    @property
    def sessions_played(self) -> int:
        """By every seed."""
        return min(len(run.sessions) for run in self.runs)

    def class_histories(self) -> Iterator[tuple[str, list[float], float]]:
        """Each tested class, its accuracy after each session, and its forgetting: seeds' means."""
        sessions = list(zip(*(run.sessions for run in self.runs), strict=False))
        forgetting = [run.class_forgetting for run in self.runs]
        for name in filter(self.confusion.__contains__, self.runs[0].classes):
            history = [fmean(one.per_class.get(name, 0) for one in seeds) for seeds in sessions]
            yield name, history, fmean(one.get(name, 0) for one in forgetting)

    def mistakes(self) -> list[tuple[float, str, str]]:
        """The percentage of a class, that class and the wrong guess; the most frequent first."""
        shares = (
            (100 * count / sum(answers.values()), truth, answer)
            for truth, answers in self.confusion.items()
            for answer, count in answers.items()
            if answer != truth
        )
        return sorted(shares, reverse=True)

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


def summary_table(rows: Sequence[Row], headlines: Sequence[str] = HEADLINES) -> list[list[str]]:
    """Return the header and a line for each row, without the columns that nothing measured."""
    measured = [name for name in headlines if any(row.mean(name) is not None for row in rows)]
    header = ["Method", "Seeds", *(TITLES[name] for name in measured)]
    return [header, *(_line(row, measured) for row in rows)]


def _line(row: Row, headlines: Sequence[str]) -> list[str]:
    title = row.name if row.valid else f"{row.name} (INVALID)"
    return [title, str(len(row.runs)), *(_mean_and_spread(row, name) for name in headlines)]


def _mean_and_spread(row: Row, headline: str) -> str:
    digits = 3 if headline == "unknown_auroc" else 1
    values = (row.mean(headline), row.spread(headline))
    return " ± ".join(f"{value:.{digits}f}" for value in values if value is not None)
