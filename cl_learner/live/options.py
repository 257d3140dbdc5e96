"""The node's own settings, and which of them may change while it runs."""

from cl_learner.settings.node import LiveOptions

__all__ = ["LIVE_OPTIONS", "LiveOptions"]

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
