"""What the learner says about one object in an image."""

from dataclasses import dataclass

from cl_learner.inputs import Box

OWN_LINE = 0.5
"""Scores are scaled so that the learner's own line between found and not found lies here."""

_BACKGROUND_NAMES = ("background", "nothing")


@dataclass(frozen=True)
class Found:
    """One taught object in an image."""

    label: str
    score: float
    """From 0 to 1."""
    box: Box
    """x, y, width and height, in the image's pixels."""


def is_background(label: str) -> bool:
    """Such a class holds empty scenes. It is never found, and others learn from it."""
    return label.strip().casefold() in _BACKGROUND_NAMES
