"""How each class does on pictures that are left out, with all that are nearly the same.

A picture whose near twin stays in the model is recognised whatever the model is worth.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from cl_learner.detections import is_background
from cl_learner.finding import Finding
from cl_learner.finding.trials import TRIED_PICTURES
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.lessons import Lesson, by_take, evenly_spaced, feature_rows
from cl_learner.review.takes import UNKNOWN_NOVELTY, TakeWarning
from cl_learner.strategies.base import Strategy
from cl_learner.wording import counted

FOLDS = 5
_GOOD_SHARE = 0.8
_MOST_ROWS, _LEAST_OF_A_TAKE = 200, 8
_VIDEO_STEP = 0.8
"""In a video, neighbouring frames lie closer than this share of the usual distance."""
_LEAST_GROUPS_OF_ONE_TAKE = 5
_ASSUMED_MISSES = 0.5
"""Of a group. That a few were all recognised does not show that the next will be."""
_CONFUSIONS_SAID = 3


@dataclass(frozen=True)
class ClassHealth:
    """How one class is doing."""

    label: str
    takes: int
    summary: str
    """All of it in plain words, or why nothing can be told."""
    warnings: list[TakeWarning] = field(default_factory=list)
    recognised: float | None = None
    """The share of new views that should be named rightly and known, judged by left-out ones.
    None if it cannot be told, as with `find`."""
    unknown: float | None = None
    """The share that are called unknown."""
    confused_with: dict[str, float] = field(default_factory=dict)
    """The share that each other class gets, the largest first."""
    missed: int | None = None
    """With `find`: in how many left-out pictures a search missed it, or misnamed it."""
    corrections: int = 0
    """Since it was last taught: how often a person said that a box was not it, or was it."""
    doubts: int = 0
    """Since then, and since the learner started: how many of its tracks stayed doubtful."""

    def with_mistakes(self, corrections: int, doubts: int) -> "ClassHealth":
        """A copy with these counts, which its summary tells too."""
        counts = {"correction": corrections, "doubt": doubts}
        said = " and ".join(counted(n, noun) for noun, n in counts.items() if n)
        summary = f"{self.summary} {said} since it was last taught." if said else self.summary
        return replace(self, summary=summary, corrections=corrections, doubts=doubts)


def ranked(classes: Iterable[ClassHealth]) -> list[ClassHealth]:
    """The weakest first. One that cannot be judged comes between the weak and the good."""

    def strength(health: ClassHealth) -> tuple:
        share = _GOOD_SHARE if health.recognised is None else health.recognised
        if health.missed is not None:
            share = 1 - health.missed / TRIED_PICTURES
        return is_background(health.label), share, -health.corrections, -health.doubts, health.label

    return sorted(classes, key=strength)


class _Group(NamedTuple):
    """What is left out together: whole takes, or some photos of a class's only take."""

    rows: NDArray
    """What is tried."""
    weights: NDArray
    lessons: list[Lesson]


def naming_health(strategy: Strategy) -> dict[str, ClassHealth]:
    """All classes leave a fifth of their groups out at once, so it costs five solves."""
    groups = {label: _groups(strategy, label) for label in strategy.memory.counts}
    names: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for fold in range(FOLDS):
        out = [(label, each) for label, own in groups.items() for each in own[fold::FOLDS]]
        lessons = [lesson for _, each in out for lesson in each.lessons]
        photos: dict[str, list[NDArray]] = defaultdict(list)
        for label, group in out:
            photos[label] += [] if group.lessons else list(group.rows)
        rows = {label: np.array(each) for label, each in photos.items() if each}
        if not out or not (classifier := strategy.classifier_without(lessons, rows)):
            continue
        for label, group in out:
            scores, novelties = classifier.classify(group.rows)
            said = np.where(novelties <= UNKNOWN_NOVELTY, scores.argmax(1), -1)
            for best, weight in zip(said, group.weights, strict=True):
                names[label][classifier.labels[best] if best >= 0 else ""] += weight
    return {label: _of_names(label, each, len(groups[label])) for label, each in names.items()}


def _groups(strategy: Strategy, label: str) -> list[_Group]:
    """Too few give none."""
    memory, width = strategy.memory, strategy.encoder.shape[0]
    takes = by_take(e for e in memory.selection(label).used.values() if e.form == "rows")
    if not (takes := evenly_spaced(takes, _MOST_ROWS)):
        return []
    most, parts = max(_MOST_ROWS // len(takes), _LEAST_OF_A_TAKE), []
    for take in takes:
        with reporting_damage("the memory"):
            rows = np.vstack(
                [feature_rows(memory.features(e), width) for e in evenly_spaced(take, most)]
            )
        if len(takes) == 1 and (len(rows) < _LEAST_GROUPS_OF_ONE_TAKE or _is_video(rows[:most])):
            return []
        parts.append(np.array(evenly_spaced(list(rows), most), float))
    rows, sizes = np.vstack(parts), np.array(list(map(len, parts)))
    take_of = np.repeat(np.arange(len(takes)), sizes)
    units = take_of if len(takes) > 1 else np.arange(len(rows))
    numbers = _nearly_same(rows, units, strategy.settings.view_spread)
    if numbers.max() < (2 if len(takes) > 1 else _LEAST_GROUPS_OF_ONE_TAKE):
        return []
    groups = []
    for inside in (numbers == number for number in np.unique(numbers)):
        lessons = [e for n in np.unique(take_of[inside]) if len(takes) > 1 for e in takes[n]]
        groups.append(_Group(rows[inside], 1 / sizes[take_of[inside]], lessons))
    return groups


def _nearly_same(rows: NDArray, units: NDArray, view_spread: float) -> NDArray:
    """Each row's cluster, from 1. The rows of one unit stay together."""
    lengths = np.square(rows).sum(1)
    distances = (lengths[:, None] + lengths - 2 * rows @ rows.T).clip(1e-9)
    distances[units[:, None] == units] = 0
    tree = linkage(squareform(distances, checks=False), "average")
    return fcluster(tree, view_spread * lengths.mean(), "distance")


def _is_video(rows: NDArray) -> bool:
    steps = np.square(np.diff(rows := rows.astype(float), axis=0)).sum(1)
    return bool(np.median(steps) <= _VIDEO_STEP * np.median(pdist(rows, "sqeuclidean")))


def _of_names(label: str, names: dict[str, float], groups: int) -> ClassHealth:
    total = sum(names.values()) * (1 + _ASSUMED_MISSES / groups)
    often = sorted(filter(None, names), key=lambda name: -names[name])
    shares = {name: float(names[name] / total) for name in often}
    unknown, recognised = 1 - sum(shares.values()), shares.pop(label, 0.0)
    parts = [f"It should be recognised in about {recognised:.0%} of new views"]
    if worst := [f"{name} in {share:.0%}" for name, share in shares.items() if share >= 0.005]:
        parts.append(f"taken for {', '.join(worst[:_CONFUSIONS_SAID])}")
    if unknown >= 0.005:
        parts.append(f"called unknown in {unknown:.0%}")
    return ClassHealth(label, 0, "; ".join(parts) + ".", [], recognised, unknown, shares)


def finding_health(finding: Finding, labels: Iterable[str]) -> dict[str, ClassHealth]:
    """Names the boxes found in a few of each class's pictures, without that picture's help.

    The detector has seen them, and they show no other place. So a miss tells of a weak class, but
    the share of finds would flatter, and is not given.
    """
    trials = {label: each for label in labels if len(each := finding.trials.of(label)) > 1}
    names: dict[str, list[str]] = defaultdict(list)
    for half in range(2):
        left_out = {n for label in trials for n in finding.main_pictures(label)[half::2]}
        if trials and (kernel := finding.examples.classifier_without_pictures(left_out)):
            finder = replace(finding.finder(), classifier=kernel)
            for label, own in trials.items():
                tried = (each for each in own if each.picture in left_out)
                names[label] += [finder.name_of(label, e.score, e.sample) for e in tried]
    return {label: _of_finds(label, each) for label, each in names.items() if each}


def _of_finds(label: str, names: Sequence[str]) -> ClassHealth:
    others = Counter(name for name in names if name not in ("", label)).most_common()
    summary = f"Not missed in {len(names)} of its own pictures, which says little of other places."
    if missed := len(names) - names.count(label):
        taken_for = ", ".join(name for name, _ in others[:_CONFUSIONS_SAID])
        summary = f"Missed in {missed} of {len(names)} of its own pictures"
        summary += f"{taken_for and f', and taken for {taken_for}'}. Teach it again."
    confused = {name: count / len(names) for name, count in others}
    return ClassHealth(label, 0, summary, confused_with=confused, missed=missed)
