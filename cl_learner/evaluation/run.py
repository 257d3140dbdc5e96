"""Scores naming: after each session of a stream, or once for a learner that is already taught."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Protocol

from cl_learner.errors import SettingsError, StreamError
from cl_learner.evaluation import metrics
from cl_learner.evaluation.results import SAID, TITLES, RunResult, SessionResult
from cl_learner.inputs import Image, checked_batches
from cl_learner.learner import Learner
from cl_learner.memory.history import count_held
from cl_learner.prediction import Prediction
from cl_learner.streams.stream import Sample, Stream
from cl_learner.streams.summary import listed
from cl_learner.wording import counted

CLASS_COLUMNS = ("Class", "Pictures", "Right, %", "Wrong, %", "Unknown, %", "Taken for")
_SCORED_TITLES = {
    "final_accuracy": "Best guess right, mean over classes",
    "top1": "Best guess right, over all pictures",
    **{name: TITLES[name] for name in SAID},
}
_TEST_BATCH = 32
_MISTAKES_KEPT = 24


class Answer(Protocol):
    @property
    def label(self) -> str | None: ...
    @property
    def score(self) -> float: ...
    @property
    def novelty(self) -> float: ...
    @property
    def known(self) -> bool: ...


class Evaluated(Protocol):
    """A Learner, or whatever stands in for one: a node across the ROS graph, another library."""

    def learn(self, images: list[Image], labels: list[str], /) -> object: ...
    def end_session(self) -> object: ...
    def predict(self, images: list[Image], /) -> Sequence[Answer]: ...


@dataclass(frozen=True)
class Progress:
    done: int
    """Pictures learned or predicted, out of `total` in the whole run."""
    total: int
    activity: str
    """Such as "session 2/6: testing"."""


def evaluate(
    learner: Evaluated,
    stream: Stream,
    experience_size: int,
    on_progress: Callable[[Progress], None] | None = None,
    *,
    on_session: Callable[[RunResult], None] | None = None,
    resume: RunResult | None = None,
    test_batch: int = _TEST_BATCH,
) -> RunResult:
    """Teach each session in order, end it, and predict the test set; at the end, the unknowns.

    `on_session` gets the result so far after each session's test. To go on from there later,
    pass that result as `resume`, with the learner as it was then.
    """
    if min(experience_size, test_batch) < 1:
        raise SettingsError("experience_size and test_batch must be at least 1")
    fresh = RunResult(stream=stream.name, notes=list(stream.notes))
    result = resume.model_copy(deep=True) if resume else fresh
    feed = _Feed(stream, len(result.sessions), on_progress)

    def predict(samples: Sequence[Sample], activity: str) -> list[Answer]:
        batches = feed.batches(samples, test_batch, activity)
        parts = (part for images, _ in batches for part in checked_batches(images))
        return [answer for images in parts for answer in learner.predict(images)]

    for index in range(len(result.sessions), len(stream.sessions)):
        title = f"session {index + 1}/{len(stream.sessions)}"
        samples = stream.sessions[index]
        seconds = _teach(learner, feed.batches(samples, experience_size, f"{title}: learning"))
        taught = dict(Counter(sample.label for sample in samples))
        result.sessions.append(SessionResult(taught=taught, learn_seconds=seconds))
        answers = predict(stream.test, f"{title}: testing")
        _score_test(result, [sample.label for sample in stream.test], answers)
        if index == len(stream.sessions) - 1:
            _score_unknowns(result, answers, predict(stream.unknown, "unknown objects"))
        if on_session:
            on_session(result)
    return result


_Batch = tuple[Iterator[Image], list[str]]


class _Feed:
    """Loads pictures a batch at a time, and reports each batch once it has been used."""

    def __init__(
        self, stream: Stream, sessions_done: int, on_progress: Callable[[Progress], None] | None
    ) -> None:
        work = [len(session) + len(stream.test) for session in stream.sessions]
        self._done = sum(work[:sessions_done])
        self._total = sum(work) + len(stream.unknown)
        self._on_progress = on_progress

    def batches(self, samples: Sequence[Sample], size: int, activity: str) -> Iterator[_Batch]:
        for start in range(0, len(samples), size):
            batch = samples[start : start + size]
            yield (sample.load() for sample in batch), [sample.label for sample in batch]
            self._done += len(batch)
            if self._on_progress:
                self._on_progress(Progress(self._done, self._total, activity))


def _teach(learner: Evaluated, experiences: Iterator[_Batch]) -> float:
    """Return the seconds spent in the learner, which leaves out reading the pictures."""
    seconds = 0.0
    for loading, labels in experiences:
        images = list(loading)
        start = perf_counter()
        learner.learn(images, labels)
        seconds += perf_counter() - start
        del images
    start = perf_counter()
    learner.end_session()
    return seconds + perf_counter() - start


def _score_test(result: RunResult, truths: list[str], answers: Sequence[Answer]) -> None:
    correct = [answer.label == truth for truth, answer in zip(truths, answers, strict=True)]
    result.confusion = metrics.confusion(truths, (answer.label for answer in answers))
    result.sessions[-1].per_class = metrics.class_accuracies(result.confusion)
    result.sessions[-1].top1 = metrics.share(correct)
    result.said = metrics.confusion(truths, map(_said, answers))
    outcomes = [(right, answer.known) for right, answer in zip(correct, answers, strict=True)]
    result.right_and_known = metrics.share([right and known for right, known in outcomes])
    result.wrong_and_known = metrics.share([not right and known for right, known in outcomes])
    result.known_rejected = metrics.share([not answer.known for answer in answers])
    scores = [answer.score for answer in answers]
    if all(map(math.isfinite, scores)):
        result.calibration_error = metrics.calibration_error(scores, correct)
    else:
        result.calibration_error = None
        result.problems.append(f"Some scores after session {len(result.sessions)} are not finite.")


def _said(answer: Answer) -> str:
    return answer.label if answer.known and answer.label else metrics.NO_ANSWER


def _score_unknowns(result: RunResult, known: Sequence[Answer], unknown: Sequence[Answer]) -> None:
    result.said_of_unknown = dict(Counter(map(_said, unknown)))
    result.unknown_rejected = metrics.share([not answer.known for answer in unknown])
    result.unknown_auroc = metrics.auroc(
        [answer.novelty for answer in known], [answer.novelty for answer in unknown]
    )


@dataclass(frozen=True)
class Scored:
    run: RunResult
    """With one session, in which nothing was taught."""
    mistakes: list[tuple[Sample, Prediction]]
    """Wrong answers that were given as known, the surest first."""

    def headlines(self) -> dict[str, float | None]:
        return {name: getattr(self.run, name) for name in _SCORED_TITLES}

    def summary(self) -> list[tuple[str, str]]:
        """The title and the figure of each headline that was measured."""
        headlines = self.headlines().items()
        return [
            (_SCORED_TITLES[name], f"{value:.1f}") for name, value in headlines if value is not None
        ]


def score_naming(
    learner: Learner, stream: Stream, on_progress: Callable[[int, int], object]
) -> Scored:
    """On the stream's test set; without one, on all of its pictures."""
    given = stream.test or [sample for session in stream.sessions for sample in session]
    names, notes = match_names({sample.label for sample in given}, learner.classes)
    taught = [replace(each, label=names[each.label]) for each in given if each.label in names]
    strangers = [*(each for each in given if each.label not in names), *stream.unknown]
    if stream.test and any(stream.sessions):
        notes.append(f"Only its {counted(len(stream.test), 'picture')} to test are scored.")
    samples, answers, repeats = [*taught, *strangers], [], 0
    count_repeats = count_held(learner.strategy.memory)
    for start in range(0, len(samples), _TEST_BATCH):
        encoded = learner.encode(sample.load() for sample in samples[start : start + _TEST_BATCH])
        answers += learner.predict_encoded(encoded)
        repeats += count_repeats(encoded)
        on_progress(len(answers), len(samples))
    if repeats:
        notes.append(
            f"Warning: it was taught {repeats} of these pictures, so the score flatters it."
        )
    run = RunResult(
        stream=stream.name,
        notes=[*stream.notes, *notes],
        settings=learner.settings.model_dump(mode="json"),
        sessions=[SessionResult(taught={}, learn_seconds=0)],
    )
    _score_test(run, [sample.label for sample in taught], answers[: len(taught)])
    _score_unknowns(run, answers[: len(taught)], answers[len(taught) :])
    wrong = [
        (s, a) for s, a in zip(samples, answers, strict=True) if a.known and a.label != s.label
    ]
    return Scored(run, heapq.nlargest(_MISTAKES_KEPT, wrong, key=lambda each: each[1].confidence))


def match_names(
    labels: Iterable[str], classes: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """The class that each label means, and notes. A label that means none is a stranger's."""
    names, labels = {}, sorted(labels)
    for label in labels:
        alike = [name for name in classes if name.casefold() == label.casefold()]
        if label in classes or len(alike) == 1:
            names[label] = label if label in classes else alike[0]
        elif alike:
            raise StreamError(f"{label} may mean any of the learner's {listed(alike)}: spell it so")
    if not names:
        raise StreamError(
            f"the learner knows none of these classes ({listed(labels)}); it knows "
            f"{listed(list(classes)) or 'nothing'}"
        )
    notes = {
        "Matched in spite of letter case": [label for label in names if names[label] != label],
        "Never taught, so any name for them is wrong": [n for n in labels if n not in names],
        "Taught, but not tested here": [name for name in classes if name not in names.values()],
    }
    return names, [f"{what}: {listed(which)}." for what, which in notes.items() if which]


def class_rows(run: RunResult) -> list[Sequence[str | float]]:
    """For each class, the weakest first: its pictures, what was said, and its commonest mistake."""
    rows: list[Sequence[str | float]] = []
    for label, said in run.said.items():
        total, unknown = sum(said.values()), said.get(metrics.NO_ANSWER, 0)
        wrong = {name: n for name, n in said.items() if name not in (label, metrics.NO_ANSWER)}
        counts = (said.get(label, 0), sum(wrong.values()), unknown)
        shares = [round(100 * count / total, 1) for count in counts]
        rows.append((label, total, *shares, max(wrong, key=wrong.__getitem__, default="")))
    return sorted(rows, key=lambda row: row[2])
