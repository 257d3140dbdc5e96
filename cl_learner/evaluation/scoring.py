"""Tests a learner on labelled pictures, and teaches it nothing."""

import heapq
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from cl_learner.errors import StreamError
from cl_learner.evaluation import metrics
from cl_learner.evaluation.results import RunResult, SessionResult
from cl_learner.evaluation.run import score_test, score_unknowns
from cl_learner.evaluation.summary import SAID, TITLES
from cl_learner.learner import Learner
from cl_learner.memory.history import count_held
from cl_learner.prediction import Prediction
from cl_learner.streams.stream import Sample, Stream
from cl_learner.streams.summary import counted, listed

_HEADLINES = {
    "final_accuracy": "Best guess right, mean over classes",
    "top1": "Best guess right, over all pictures",
    **{name: TITLES[name] for name in SAID},
}
CLASS_COLUMNS = ("Class", "Pictures", "Right, %", "Wrong, %", "Unknown, %", "Taken for")
_BATCH = 32
_MISTAKES_KEPT = 24


@dataclass(frozen=True)
class Scored:
    run: RunResult
    """With one session, in which nothing was taught."""
    mistakes: list[tuple[Sample, Prediction]]
    """Wrong answers that were given as known, the surest first."""

    def headlines(self) -> dict[str, float | None]:
        return {name: getattr(self.run, name) for name in _HEADLINES}

    def summary(self) -> list[tuple[str, str]]:
        """The title and the figure of each headline that was measured."""
        headlines = self.headlines().items()
        return [
            (_HEADLINES[name], f"{value:.1f}") for name, value in headlines if value is not None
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
    for start in range(0, len(samples), _BATCH):
        encoded = learner.encode(sample.load() for sample in samples[start : start + _BATCH])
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
    score_test(run, [sample.label for sample in taught], answers[: len(taught)])
    score_unknowns(run, answers[: len(taught)], answers[len(taught) :])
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
