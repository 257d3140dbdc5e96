"""What the pipeline's threads share."""

import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any

from cl_learner.feedback import Watcher
from cl_learner.live.depth_buffer import DepthBuffer
from cl_learner.live.diagnostics import Diagnostics, Log
from cl_learner.memory.ids import new_id
from cl_learner.settings import PredictionSettings, Settings, part_of
from cl_learner.settings.node import LiveOptions
from cl_learner.vision.rotation import Rotation

LIVE_OPTIONS = (
    "region",
    "max_rate",
    "smoothing_seconds",
    "session_idle_seconds",
    "teach_seconds",
    "current_label_seconds",
    "duplicate_threshold",
    "ask_period",
    "ask_below_score",
    "find_threshold",
    "search_rate",
    "depth_tolerance",
    "depth_unit",
    "rectified",
    "depth_rectified",
    "optical_frame",
)
"""These may change at any time."""
_PREDICTION_RATE_WITH_FIND = 3.0


class Backlog:
    """Bounds the samples under way. Each that enters leaves under exactly one counter."""

    def __init__(self, limit: int, diagnostics: Diagnostics) -> None:
        self.limit = limit
        self._diagnostics = diagnostics
        self._lock = threading.Lock()
        self._waiting: Counter[str] = Counter()

    def __len__(self) -> int:
        with self._lock:
            return self._waiting.total()

    def enter(self, label: str) -> bool:
        with self._lock:
            # The last quarter is kept from any one class, so a flood cannot starve a new one.
            if self._waiting.total() >= self.limit or self._waiting[label] >= 0.75 * self.limit:
                return False
            self._waiting[label] += 1
            return True

    def leave(self, labels: list[str], counter: str) -> None:
        self._diagnostics.count(counter, len(labels))
        with self._lock:
            self._waiting -= Counter(labels)


class Context:
    """`prediction` and `options` are replaced whole when a parameter changes."""

    def __init__(
        self,
        given: Mapping[str, Any],
        options: LiveOptions,
        log: Log,
        robot: str = "",
        depths: DepthBuffer | None = None,
    ) -> None:
        self.prediction = PredictionSettings(**part_of(given, PredictionSettings))
        self.given = {**given, **self.prediction.model_dump()}
        """The settings that were asked for. They override a stored learner's own."""
        self.options = options
        self.robot = robot
        self.run = new_id()
        """Tells these objects' ids from those of an earlier start."""
        self.diagnostics = Diagnostics(log)
        self.backlog = Backlog(options.backlog_limit, self.diagnostics)
        self.depths = depths or DepthBuffer()
        self.rotation = Rotation(options.rotation)
        self.watcher = Watcher(self.rotation)
        self.is_heard = False
        """Whether anyone listens to its questions."""
        self.learning = True
        self.following = False
        """Whether the segmenter is at work on a take, which learns more if it has the cores."""

    def prediction_rate(self, settings: Settings) -> float:
        """Naming every whole frame would take a third of the cores from the search."""
        return self.options.max_rate or (_PREDICTION_RATE_WITH_FIND if settings.find else 0.0)
