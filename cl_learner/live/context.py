"""What the pipeline's threads share."""

from collections.abc import Mapping
from typing import Any

from cl_learner.live.depth_buffer import DepthBuffer
from cl_learner.live.health import Health, Log
from cl_learner.live.options import LiveOptions
from cl_learner.live.work import Backlog, Frame
from cl_learner.settings import PredictionSettings, Settings, part_of
from cl_learner.spatial.depth import Depth
from cl_learner.vision.rotation import Rotation

_PREDICTION_RATE_WITH_FIND = 3.0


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
        self.health = Health(log)
        self.backlog = Backlog(options.backlog_limit, self.health)
        self.depths = depths or DepthBuffer()
        self.rotation = Rotation(options.rotation)

    def depth_of(self, frame: Frame, size: tuple[int, int]) -> Depth:
        """For a colour frame of that size. It may wait a moment, or raise PositionError."""
        return self.depths.depth_for(frame.message.header, frame.arrived, size, self.options)

    def prediction_rate(self, settings: Settings) -> float:
        """Naming every whole frame would take a third of the cores from the search."""
        return self.options.max_rate or (_PREDICTION_RATE_WITH_FIND if settings.find else 0.0)
