"""Plays a stream to a learner, and tests it after each session."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Protocol

from cl_learner.errors import SettingsError
from cl_learner.evaluation import metrics
from cl_learner.evaluation.results import RunResult, SessionResult
from cl_learner.inputs import Image, checked_batches
from cl_learner.streams.stream import Sample, Stream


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
    test_batch: int = 32,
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
        score_test(result, [sample.label for sample in stream.test], answers)
        if index == len(stream.sessions) - 1:
            score_unknowns(result, answers, predict(stream.unknown, "unknown objects"))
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


def score_test(result: RunResult, truths: list[str], answers: Sequence[Answer]) -> None:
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


def score_unknowns(result: RunResult, known: Sequence[Answer], unknown: Sequence[Answer]) -> None:
    result.said_of_unknown = dict(Counter(map(_said, unknown)))
    result.unknown_rejected = metrics.share([not answer.known for answer in unknown])
    result.unknown_auroc = metrics.auroc(
        [answer.novelty for answer in known], [answer.novelty for answer in unknown]
    )
