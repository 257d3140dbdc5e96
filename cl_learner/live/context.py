"""What the pipeline's threads share."""

from cl_learner.live.health import Health, Log
from cl_learner.live.options import LiveOptions
from cl_learner.live.work import Backlog
from cl_learner.settings import Settings


class Context:
    """`settings` and `options` are replaced whole when a parameter changes."""

    def __init__(self, settings: Settings, options: LiveOptions, log: Log) -> None:
        self.settings = settings
        self.options = options
        self.health = Health(log)
        self.backlog = Backlog(options.backlog_limit, self.health)
