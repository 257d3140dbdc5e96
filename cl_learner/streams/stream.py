"""What every data set becomes: sessions to learn in order, and a fixed test set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cl_learner.inputs import Image


@dataclass(frozen=True, slots=True)
class Sample:
    label: str
    """Empty for an object that is never taught."""
    load: Callable[[], Image]
    """Reads the picture on demand, or raises StreamError that names `source`."""
    source: str
    """Where a user would look for it, such as a list and line."""


@dataclass(frozen=True)
class Stream:
    name: str
    sessions: Sequence[Sequence[Sample]]
    test: Sequence[Sample] = ()
    unknown: Sequence[Sample] = ()
    notes: Sequence[str] = ()
    """What a reader of the score must know, such as that a bag was cut short."""
    layout: str = ""
    """How `open_stream` read it."""
