"""How each class does on pictures that are left out, with all that are nearly the same.

A picture whose near twin stays in the model is recognised whatever the model is worth.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from cl_learner.detection.scenes import source_of
from cl_learner.detections import THRESHOLD, Detection
from cl_learner.finding import Finding
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.lessons import Lesson, by_take, feature_rows
from cl_learner.review.takes import UNKNOWN_NOVELTY, TakeWarning, evenly_spaced
from cl_learner.strategies.base import Strategy
from cl_learner.vision.boxes import overlap

FOLDS = 5
_MOST_ROWS, _LEAST_OF_A_TAKE = 200, 8
_VIDEO_STEP, _VIDEO_FRAMES = 0.8, 4
"""In a video, neighbouring frames lie closer than this share of the usual distance."""
_VIDEO_WEIGHT = 10
"""A video counts as so many photos, however long it is."""
_LEAST_PHOTO_GROUPS = 5
_SEARCHED_PICTURES = 4
_CONFUSIONS_SAID = 3


@dataclass(frozen=True)
class ClassHealth:
    label: str
    takes: int
    summary: str
    """All of it in plain words, or why nothing can be told."""
    warnings: list[TakeWarning] = field(default_factory=list)
    recognised: float | None = None
    """The share of left-out frames that are named rightly and known. None if it cannot be told,
    as with `find`."""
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
        counts = {"correction": corrections, "doubt": doubts}
        said = " and ".join(f"{n} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n)
        summary = f"{self.summary} {said} since it was last taught." if said else self.summary
        return replace(self, summary=summary, corrections=corrections, doubts=doubts)


class _Group(NamedTuple):
    """What is left out together."""

    rows: NDArray
    weights: NDArray
    videos: list[Lesson]
    """The lessons of its videos, of which `rows` are only some frames."""
    photos: NDArray


def naming_health(strategy: Strategy) -> dict[str, ClassHealth]:
    """All classes leave a fifth of their groups out at once, so it costs five solves."""
    groups = {label: _groups(strategy, label) for label in strategy.memory.counts}
    names: dict[str, Counter[str]] = defaultdict(Counter)
    for fold in range(FOLDS):
        out = {
            label: each[fold::FOLDS] for label, each in groups.items() if len(each) > max(fold, 1)
        }
        lessons = [lesson for part in out.values() for each in part for lesson in each.videos]
        photos = {label: np.vstack([each.photos for each in part]) for label, part in out.items()}
        if not out or not (classifier := strategy.classifier_without(lessons, photos)):
            continue
        for label, group in ((label, each) for label, part in out.items() for each in part):
            scores, novelties = classifier.classify(group.rows)
            for best, novelty, weight in zip(
                scores.argmax(1), novelties, group.weights, strict=True
            ):
                names[label][classifier.labels[best] if novelty <= UNKNOWN_NOVELTY else ""] += (
                    weight
                )
    return {label: _of_names(label, each) for label, each in names.items()}


def _groups(strategy: Strategy, label: str) -> list[_Group]:
    """Each video is one, and so are photos that lie within `view_spread`. Too few give none."""
    memory, width = strategy.memory, strategy.encoder.shape[0]
    takes = by_take(e for e in memory.selection(label).used.values() if e.form == "rows")
    takes = evenly_spaced(takes, _MOST_ROWS)
    most, parts = max(_MOST_ROWS // max(len(takes), 1), _LEAST_OF_A_TAKE), []
    for take in takes:
        with reporting_damage("the memory"):
            lessons = [feature_rows(memory.features(e), width) for e in evenly_spaced(take, most)]
        rows = np.concatenate(lessons)
        parts.append(
            (np.array(evenly_spaced(list(rows), most), float), _is_video(rows[:_MOST_ROWS]))
        )
    if sum(len(rows) for rows, _ in parts) < 2:
        return []
    rows = np.vstack([rows for rows, _ in parts])
    videos = np.concatenate([[n if e else -1] * len(part) for n, (part, e) in enumerate(parts)])
    weights = np.where(videos < 0, 1, _VIDEO_WEIGHT / np.bincount(videos + 1)[videos + 1])
    lengths = np.square(rows).sum(1)
    distances = (lengths[:, None] + lengths - 2 * rows @ rows.T).clip(0)
    distances[(videos[:, None] == videos) & (videos >= 0)] = 0
    nearly_same = strategy.settings.view_spread * lengths.mean()
    numbers = fcluster(
        linkage(squareform(distances, checks=False), "average"), nearly_same, "distance"
    )
    if numbers.max() < (2 if videos.max() >= 0 else _LEAST_PHOTO_GROUPS):
        return []
    groups = []
    for inside in (numbers == number for number in np.unique(numbers)):
        lessons_of_videos = [e for n in np.unique(videos[inside]) if n >= 0 for e in takes[n]]
        groups.append(
            _Group(rows[inside], weights[inside], lessons_of_videos, rows[inside & (videos < 0)])
        )
    return groups


def _is_video(rows: NDArray) -> bool:
    if len(rows) < _VIDEO_FRAMES:
        return False
    steps = np.square(np.diff(rows := rows.astype(float), axis=0)).sum(1)
    return bool(np.median(steps) <= _VIDEO_STEP * np.median(pdist(rows, "sqeuclidean")))


def _of_names(label: str, names: Counter[str]) -> ClassHealth:
    shares = {name: float(weight / names.total()) for name, weight in names.most_common()}
    recognised, unknown = shares.pop(label, 0.0), shares.pop("", 0.0)
    parts = [f"Recognised in {recognised:.0%} of frames that were left out"]
    if worst := [f"{name} in {share:.0%}" for name, share in shares.items() if share >= 0.005]:
        parts.append(f"taken for {', '.join(worst[:_CONFUSIONS_SAID])}")
    if unknown >= 0.005:
        parts.append(f"called unknown in {unknown:.0%}")
    return ClassHealth(label, 0, "; ".join(parts) + ".", [], recognised, unknown, shares)


class FindingHealth:
    """Searches a few of each class's pictures, and names the boxes without that picture's help.

    The detector has seen them, and they show no other place. So a miss tells of a weak class, but
    the share of finds would flatter, and is not given.
    """

    def __init__(self, finding: Finding) -> None:
        self._finding = finding
        self._proposals: dict[str, tuple[object, dict[str, list[Detection]]]] = {}
        """By class: the detector, and what it proposes in each picture."""

    def search(self, label: str) -> Mapping[str, list[Detection]]:
        """The slow part, which is kept until the class gets another detector."""
        search = self._finding.detectors.search
        self._proposals = {e: self._proposals[e] for e in self._proposals.keys() & search.detectors}
        if not (detector := search.detectors.get(label)):
            return {}
        names = evenly_spaced(self._finding.main_pictures(label), _SEARCHED_PICTURES)
        former, proposals = self._proposals.get(label, (None, {}))
        if former is not detector or not proposals.keys() <= set(names):
            pictures = ((name, self._finding.outlines.picture(name)) for name in names)
            own = search.only(label)
            proposals = {
                n: own.propose(source_of(picture).image) for n, picture in pictures if picture
            }
            self._proposals[label] = detector, proposals
        return proposals

    def of(self, labels: Iterable[str]) -> dict[str, ClassHealth]:
        searched = {label: e for label in labels if len(e := self.search(label)) > 1}
        names: dict[str, list[str]] = defaultdict(list)
        for half in range(2):
            left_out = {n for e in searched for n in self._finding.main_pictures(e)[half::2]}
            kernel = self._finding.examples.classifier_without_pictures(left_out)
            finder = replace(self._finding.finder(), classifier=kernel)
            for label, proposals in searched.items():
                for name in sorted(proposals.keys() & left_out):
                    if kernel and (picture := self._finding.outlines.picture(name)):
                        source = source_of(picture)
                        near = [e for e in proposals[name] if overlap(e.box, source.box) > 0.5]
                        found = finder.name(source.image, near, THRESHOLD)
                        names[label].append(found[0].label if found else "")
        return {label: _of_finds(label, each) for label, each in names.items()}


def _of_finds(label: str, names: Sequence[str]) -> ClassHealth:
    others = Counter(name for name in names if name not in ("", label)).most_common()
    summary = f"Not missed in {len(names)} of its own pictures, which says little of other places."
    if missed := len(names) - names.count(label):
        taken_for = ", ".join(name for name, _ in others[:_CONFUSIONS_SAID])
        summary = f"Missed in {missed} of {len(names)} of its own pictures"
        summary += f"{taken_for and f', and taken for {taken_for}'}. Teach it again."
    confused = {name: count / len(names) for name, count in others}
    return ClassHealth(label, 0, summary, confused_with=confused, missed=missed)
