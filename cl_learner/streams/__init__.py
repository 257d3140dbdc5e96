"""Data sets as sessions to learn in order and a fixed test set."""

from cl_learner.streams.check import check_stream
from cl_learner.streams.holdout import hold_out
from cl_learner.streams.layouts import open_stream
from cl_learner.streams.options import StreamOptions
from cl_learner.streams.stream import Sample, Stream

__all__ = [
    "Sample",
    "Stream",
    "StreamOptions",
    "check_stream",
    "hold_out",
    "open_stream",
]
