"""Data sets as sessions to learn in order and a fixed test set."""

from cl_learner.streams.opening import open_stream
from cl_learner.streams.stream import Sample, Stream, StreamOptions, check_stream, hold_out

__all__ = [
    "Sample",
    "Stream",
    "StreamOptions",
    "check_stream",
    "hold_out",
    "open_stream",
]
