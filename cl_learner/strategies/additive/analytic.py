"""Our own learner: class means, compared by angle in a whitened feature space.

docs/methods.md derives the scores and the novelty threshold.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cl_learner.memory.memory import Memory
from cl_learner.settings import Settings
from cl_learner.strategies.additive.angle_rule import angle_classifier, usual_spread
from cl_learner.strategies.additive.base import AdditiveStrategy
from cl_learner.strategies.additive.distance_rule import distance_classifier
from cl_learner.strategies.additive.moments import Moments
from cl_learner.strategies.additive.views import AlteredViews
from cl_learner.strategies.base import Classifier, State
from cl_learner.strategies.boxes import KernelClassifier
from cl_learner.vision.encoders import Encoder, FeatureEncoder

_VIEWS_WEIGHT = 0.5
_VIEWS_A_REAL_SAMPLE_IS_WORTH = 4.0


class Analytic(AdditiveStrategy):
    encoder: FeatureEncoder

    def __init__(
        self, settings: Settings, encoder: Encoder, memory: Memory, state: State | None = None
    ) -> None:
        super().__init__(settings, encoder, memory, state)
        self._views = None
        if settings.altered_views:
            self._views = AlteredViews(memory, encoder, settings.altered_views)
            self.make_views = self._views.make

    def classifier(self) -> Classifier | None:
        self._update_views()
        return super().classifier()

    def box_classifier(
        self, kernel: KernelClassifier, as_boxes: Callable[[str], bool]
    ) -> Classifier:
        """The kernel is closed-form too, and does better than one mean for a whole class."""
        return kernel

    def end_session(self) -> None:
        self._update_views()

    def state(self) -> State:
        self._update_views()
        return super().state()

    def state_bytes(self, more_samples: int, more_classes: int) -> int:
        classes = len(self.memory.counts) + more_classes
        views = self._views.most_bytes(classes) if self._views else 0
        return super().state_bytes(more_samples, more_classes) + views

    def _update_views(self) -> None:
        if self._views:
            self._views.update()

    def _solve(self, moments: Moments) -> Classifier:
        settings = self.settings
        if settings.novelty_rule == "distance":
            covariance = moments.covariance(balanced=True).astype(np.float32, "F")
            self._add_views(covariance, moments)
            return distance_classifier(moments, covariance, settings)
        covariance = moments.scatter(balanced=True).astype(np.float32, "F")
        covariance /= moments.weighted_count
        real_spread = self._add_views(covariance, moments)
        return angle_classifier(moments, covariance, real_spread, self.encoder.ordinary, settings)

    def _add_views(self, covariance: NDArray[np.float32], moments: Moments) -> float:
        """Return the trace as it was. Views give way as real samples show the real variation."""
        real_spread = max(float(covariance.trace()), 0.0)
        if self._views and (count := self._views.count):
            # Near-identical frames show little of it, however many they are.
            varied_samples = moments.freedom * real_spread / usual_spread(moments, self.settings)
            weight = _VIEWS_WEIGHT / (count + _VIEWS_A_REAL_SAMPLE_IS_WORTH * varied_samples)
            self._views.add_to(covariance, weight)
        return real_spread
