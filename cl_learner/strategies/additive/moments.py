"""Class means and the within-class covariance, kept up to date at the cost of what changed."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from cl_learner.blas_threads import one_blas_thread
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.ids import IdSet, LessonId
from cl_learner.memory.lessons import Lesson, feature_rows, feature_sums, from_triangle, to_triangle
from cl_learner.memory.memory import Memory
from cl_learner.memory.selection import Selection
from cl_learner.strategies.base import State

_ROWS_AT_ONCE = 1024


class Scatter:
    """The lower triangle of a sum of outer products. BLAS is quick only on many rows at once."""

    def __init__(self, matrix: NDArray[np.float64]) -> None:
        self.matrix = matrix
        self._waiting: dict[float, list[NDArray]] = {1.0: [], -1.0: []}
        self._waiting_rows = 0

    def add(self, rows: NDArray[np.float64], weight: float) -> None:
        self._waiting[math.copysign(1.0, weight)].append(rows * math.sqrt(abs(weight)))
        self._waiting_rows += len(rows)
        if self._waiting_rows >= _ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        for sign, parts in self._waiting.items():
            if parts:
                blas.dsyrk(sign, np.concatenate(parts).T, 1.0, self.matrix, lower=1, overwrite_c=1)
                parts.clear()
        self._waiting_rows = 0

    @classmethod
    def empty(cls, dimension: int) -> "Scatter":
        # Fortran order lets BLAS update it in place.
        return cls(np.zeros((dimension, dimension), order="F"))


_CLASS_VOICE = 64
"""In a balanced covariance, no class counts for more than this many samples."""


@dataclass
class _ClassSums:
    """Of those lessons of a class that are in the scatter."""

    lessons: set[LessonId]
    count: int
    total: NDArray[np.float64]
    weight: float
    selection: Selection | None = None
    """That of the last update."""


class Moments:
    def __init__(self, memory: Memory, dimension: int, state: State | None = None) -> None:
        self.dimension = dimension
        self.labels: list[str] = []
        self.counts: NDArray = np.zeros(0)
        self.means: NDArray = np.zeros((0, dimension))
        self.frames_read = 0
        """Since the last `state`, so this is what starting from it would have to read."""
        self.state_outdated = False
        """Whether a lesson in the last `state` has left its class."""
        self._memory = memory
        self._balanced = True
        self._in_state = IdSet()
        self._classes: dict[str, _ClassSums]
        self._clear()
        if state:
            self._restore(state)

    @property
    def freedom(self) -> float:
        """The covariance's degrees of freedom."""
        return float((self.counts - 1).sum())

    def covariance(self, balanced: bool) -> NDArray[np.float64]:
        """The lower triangle, in a new array."""
        scatter = self.scatter(balanced)
        freedom = sum(sums.weight * (sums.count - 1) for sums in self._classes.values())
        return scatter / max(freedom, 1)

    def scatter(self, balanced: bool) -> NDArray[np.float64]:
        """The covariance before it is divided. Do not change it."""
        if balanced != self._balanced:
            self._balanced = balanced
            self.update()
        return self._scatter.matrix

    @property
    def weighted_count(self) -> float:
        """The samples in the last `scatter`, each by its weight."""
        return sum(sums.weight * sums.count for sums in self._classes.values())

    def update(self) -> None:
        """Follow the lessons that the memory has in use."""
        with self._changing():
            for label in self._memory.counts:
                sums, selection = self._classes.get(label), self._memory.selection(label)
                weight = self._weight(selection.used_frames)
                if not sums or (sums.selection, sums.weight) != (selection, weight):
                    self._update_class(label, selection, weight)
        self._list_classes()

    def without(self, lessons: Sequence[Lesson], rows: Mapping[str, NDArray]) -> "Moments":
        """A copy as of the last `update`, less these lessons and rows. Weights stay."""
        rest = copy.copy(self)
        rest._scatter = Scatter(self._scatter.matrix.copy("F"))
        rest._classes = dict(self._classes)
        for label in {*rows, *(lesson.label for lesson in lessons)}:
            sums = self._classes[label]
            rest._classes[label] = replace(sums, lessons=set(sums.lessons))
        with rest._changing():
            for label, leaving in rows.items():
                rest._add_centre(sums := rest._classes[label], +1)
                rest._scatter.add(leaving, -sums.weight)
                sums.total, sums.count = sums.total - leaving.sum(0), sums.count - len(leaving)
                rest._add_centre(sums, -1)
        rest.exclude(lessons)
        rest._list_classes()
        return rest

    def exclude(self, lessons: Sequence[Lesson]) -> None:
        """Take these out now, as their features are about to be erased."""
        leaving = defaultdict(list)
        for lesson in lessons:
            self.state_outdated |= lesson.id in self._in_state
            if (sums := self._classes.get(lesson.label)) and lesson.id in sums.lessons:
                leaving[lesson.label].append(lesson)
        if not leaving:
            return
        with self._changing():
            for label, members in leaving.items():
                sums = self._classes[label]
                self._add_centre(sums, +1)
                sums.total = sums.total - self._add_lessons(members, -sums.weight)
                sums.count -= sum(lesson.frames for lesson in members)
                sums.lessons -= {lesson.id for lesson in members}
                self._add_centre(sums, -1)
                if not sums.count:
                    del self._classes[label]
        if not self._classes:
            self._clear()

    def state(self) -> State:
        classes = self._classes.items()
        self._note_state(IdSet.of(each for _, sums in classes for each in sums.lessons))
        return {
            "balanced": self._balanced,
            "scatter": to_triangle(self._scatter.matrix),
            "totals": np.array([sums.total for _, sums in classes]),
            "classes": [
                {"label": label, "weight": sums.weight, "lessons": IdSet.of(sums.lessons).bounds}
                for label, sums in classes
            ],
        }

    def no_state(self) -> State:
        """For when the next start is to read every lesson."""
        self._note_state(IdSet())
        return {}

    def _list_classes(self) -> None:
        self.labels = sorted(self._classes)
        self.counts = np.array([self._classes[label].count for label in self.labels], float)
        self.means = np.array([self._classes[label].total for label in self.labels])
        self.means = self.means.reshape(-1, self.dimension) / self.counts[:, None]

    def _note_state(self, lessons: IdSet) -> None:
        self._in_state, self.state_outdated, self.frames_read = lessons, False, 0

    def _restore(self, state: State) -> None:
        classes = {}
        for entry, total in zip(state["classes"], state["totals"], strict=True):
            held, ids = self._memory.by_class.get(entry["label"], {}), set()
            for lesson_id in IdSet.parse(entry["lessons"]):
                if lesson_id not in held:
                    self.state_outdated = True
                    return
                ids.add(lesson_id)
            count = sum(held[lesson_id].frames for lesson_id in ids)
            classes[entry["label"]] = _ClassSums(ids, count, total, float(entry["weight"]))
        self._classes, self._balanced = classes, bool(state["balanced"])
        self._scatter = Scatter(from_triangle(state["scatter"], self.dimension))
        self._note_state(IdSet.of(each for sums in classes.values() for each in sums.lessons))

    def _weight(self, count: int) -> float:
        # Powers of two change only when a class doubles, so its sum is rarely redone.
        halvings = ((count - 1) // _CLASS_VOICE).bit_length()
        return 0.5**halvings if self._balanced else 1.0

    def _update_class(self, label: str, selection: Selection, weight: float) -> None:
        held = self._memory.by_class[label]
        sums = self._classes.setdefault(label, _ClassSums(set(), 0, np.zeros(self.dimension), 0.0))
        self._add_centre(sums, +1)
        unused = sorted(sums.lessons - selection.used.keys())
        sums.total = sums.total - self._add_lessons((held[each] for each in unused), -sums.weight)
        sums.lessons.difference_update(unused)
        if weight != sums.weight:
            self._add_lessons((held[each] for each in sorted(sums.lessons)), weight - sums.weight)
        new = sorted(selection.used.keys() - sums.lessons)
        sums.total = sums.total + self._add_lessons((held[each] for each in new), weight)
        sums.count, sums.weight, sums.selection = selection.used_frames, weight, selection
        sums.lessons.update(new)
        self._add_centre(sums, -1)

    def _add_centre(self, sums: _ClassSums, sign: int) -> None:
        """The scatter about a mean is the Gram matrix less this term."""
        if sums.count:
            self._scatter.add(sums.total[None], sign * sums.weight / sums.count)

    def _add_lessons(self, lessons: Iterable[Lesson], weight: float) -> NDArray[np.float64]:
        """Add their Gram matrices, and return the sum of their rows."""
        total = np.zeros(self.dimension)
        for lesson in lessons:
            features = self._memory.features(lesson)
            self.frames_read += lesson.frames
            if lesson.form == "sums":
                lesson_total, gram = feature_sums(features, self.dimension)
                self._scatter.matrix += weight * gram
                total += lesson_total
            else:
                rows = feature_rows(features, self.dimension).astype(np.float64)
                self._scatter.add(rows, weight)
                total += rows.sum(0)
        return total

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            with one_blas_thread(), reporting_damage("the memory"):
                yield
                self._scatter.flush()
        except BaseException:
            # Half-made sums are of no use, and the lessons give them again.
            self._clear()
            raise

    def _clear(self) -> None:
        self._classes = {}
        self._scatter = Scatter.empty(self.dimension)
