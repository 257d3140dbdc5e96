"""What the closed-form methods share: a model that follows from the memory's lessons alone."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from numpy.typing import NDArray

from cl_learner.blas_threads import one_blas_thread
from cl_learner.memory.lessons import Lesson
from cl_learner.memory.memory import Memory
from cl_learner.settings import Settings
from cl_learner.strategies.additive.moments import Moments
from cl_learner.strategies.base import Classifier, State, Strategy
from cl_learner.vision.encoders import Encoder, FeatureEncoder

CHECKPOINT_FRAMES = 4096
"""Summing this many frames again takes a moment, so fewer are not worth a checkpoint."""
_RUN_BYTES = 128
_CLASS_BYTES = 4096


class AdditiveStrategy(Strategy):
    """The model depends only on which samples carry which label, never on their order."""

    order_matters = False

    def __init__(
        self, settings: Settings, encoder: Encoder, memory: Memory, state: State | None = None
    ) -> None:
        super().__init__(settings, encoder, memory)
        assert isinstance(encoder, FeatureEncoder)
        self.engine = encoder.engine
        self.fingerprint = self.engine.fingerprint
        self._moments = Moments(memory, self.engine.dimension, state)
        memory.before_leaving = self._moments.exclude
        self._classifier: Classifier | None = None
        self._solved_revision = -1

    @staticmethod
    def open_encoder(settings: Settings) -> Encoder:
        return FeatureEncoder(settings, settings, settings.allow_int8)

    @abstractmethod
    def _solve(self, moments: Moments) -> Classifier: ...

    def classifier(self) -> Classifier | None:
        if self._solved_revision != self.memory.revision:
            with one_blas_thread():
                self._moments.update()
                self._classifier = self._solve(self._moments) if self.memory.counts else None
            self._solved_revision = self.memory.revision
        return self._classifier

    def classifier_without(
        self, lessons: Sequence[Lesson], rows: Mapping[str, NDArray] | None = None
    ) -> Classifier | None:
        self.classifier()
        with one_blas_thread():
            rest = self._moments.without(lessons, rows or {})
            return self._solve(rest) if rest.labels else None

    @property
    def checkpoint_due(self) -> bool:
        return self._moments.state_outdated or self._moments.frames_read >= CHECKPOINT_FRAMES

    def state(self) -> State:
        if sum(self.memory.counts.values()) < CHECKPOINT_FRAMES:
            return self._moments.no_state()
        self.classifier()
        return self._moments.state()

    def state_bytes(self, more_samples: int, more_classes: int) -> int:
        counts, width = self.memory.counts, self.engine.dimension
        if sum(counts.values()) + more_samples < CHECKPOINT_FRAMES:
            return 0
        per_class = (len(counts) + more_classes) * (8 * width + _CLASS_BYTES)
        return 4 * width * (width + 1) + per_class + _RUN_BYTES * len(self.memory.lessons)
