"""Altered views of each class's pictures: the directions in which features move for no reason."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from cl_learner.blas_threads import one_blas_thread
from cl_learner.memory.album import ALTERED_PICTURES
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.ids import LessonId
from cl_learner.memory.lessons import feature_rows
from cl_learner.memory.memory import Memory
from cl_learner.memory.pictures import Picture
from cl_learner.memory.selection import Selection
from cl_learner.memory.store import RECORD_OVERHEAD
from cl_learner.strategies.additive.moments import Scatter
from cl_learner.vision.augmentation import altered_views
from cl_learner.vision.encoders import Encoder

MOST_PICTURES = 256
"""Of all classes together. They share one covariance, which more would hardly change."""
_COMMON_SHIFT_KEPT = 0.5
"""What all of a picture's views have in common is partly an artefact of altering it."""

_Source = tuple[str, LessonId]
"""A picture's digest and lesson."""


class AlteredViews:
    """They depend only on which pictures each class has, so neither order nor undo matters."""

    def __init__(self, memory: Memory, encoder: Encoder, per_picture: int) -> None:
        self._memory = memory
        self._encoder = encoder
        self._per_picture = per_picture
        self._width = encoder.shape[0]
        self._record_bytes = 2 * per_picture * self._width
        self._scatter = Scatter.empty(self._width)
        self._rounded = self._scatter.matrix.astype(np.float32)
        self._summed: dict[_Source, bytes] = {}
        self._lowest: dict[Selection, list[_Source]] = {}
        self._revision = -1
        memory.album.lowest = ALTERED_PICTURES

    def add_to(self, covariance: NDArray[np.float32], weight: float) -> None:
        """Add their scatter, as of the last `update`, to a matrix in Fortran order."""
        blas.saxpy(self._rounded.ravel("F"), covariance.ravel("F"), a=weight)

    @property
    def count(self) -> int:
        return sum(map(len, self._summed.values())) // (2 * self._width)

    def most_bytes(self, classes: int) -> int:
        """Of the records that `update` makes."""
        pictures = min(classes * ALTERED_PICTURES, MOST_PICTURES)
        return pictures * (self._record_bytes + RECORD_OVERHEAD)

    def make(self, picture: Picture) -> bytes:
        size, seed = self._encoder.recipe.image_size, int(picture.digest, 16)
        views = altered_views(picture.pixels(), picture.box, size, self._per_picture, seed)
        features = self._encoder.checked(self._encoder.encode(views))
        return (features[1:] - features[0]).astype("<f2").tobytes()

    def update(self) -> None:
        """Alter the pictures whose turn has come, and drop the views that are not wanted."""
        if self._revision == self._memory.revision:
            return
        wanted, album = self._wanted(), self._memory.album
        with reporting_damage("the altered views"):
            arriving = {each: self._record(*each) for each in wanted if each not in self._summed}
            rows = list(map(self._rows, arriving.values()))
        for digest, lesson in (leaving := self._summed.keys() - set(wanted)):
            if digest in album.by_digest([lesson]):
                album.views.delete(lesson, digest)
        with one_blas_thread():
            for source in leaving:
                self._scatter.add(self._rows(self._summed.pop(source)), -1)
            for each in rows:
                self._scatter.add(each, +1)
            self._scatter.flush()
        self._summed |= arriving
        if leaving and not self._summed:
            self._scatter = Scatter.empty(self._width)
        if leaving or arriving:
            self._rounded = self._scatter.matrix.astype(np.float32)
        self._revision = self._memory.revision

    def _wanted(self) -> list[_Source]:
        self._lowest = {
            each: self._lowest[each] if each in self._lowest else self._lowest_of(each.kept)
            for each in map(self._memory.selection, self._memory.counts)
        }
        ranked = (each for sources in self._lowest.values() for each in enumerate(sources))
        return [source for _, source in sorted(ranked)[:MOST_PICTURES]]

    def _lowest_of(self, lessons: Iterable[LessonId]) -> list[_Source]:
        album = self._memory.album
        sources: dict[str, LessonId] = {}
        for lesson in sorted(n for n in lessons if n in album.names or n in album.views.digests):
            for digest in (*album.by_digest([lesson]), *album.views.digests.get(lesson, ())):
                sources.setdefault(digest, lesson)
        return sorted(sources.items())[:ALTERED_PICTURES]

    def _record(self, digest: str, lesson: LessonId) -> bytes:
        album = self._memory.album
        outdated = album.views.size_of(lesson, digest) != self._record_bytes
        if outdated and (name := album.by_digest([lesson]).get(digest)):
            album.views.put(lesson, digest, self.make(album.picture(name)))
        return album.views.get(lesson, digest)

    def _rows(self, record: bytes) -> NDArray[np.float64]:
        shifts = feature_rows(record, self._width).astype(np.float64)
        return shifts - (1 - _COMMON_SHIFT_KEPT) * shifts.mean(0)
