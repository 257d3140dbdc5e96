"""The value that travels down the pipeline: propose, name, track, place."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cl_learner.inputs import Box, Region, class_name, trimmed

if TYPE_CHECKING:
    from cl_learner.prediction import Prediction
    from cl_learner.spatial.position import Placement, Vector

THRESHOLD = 0.5
"""Scores are scaled so that an object counts as found from here."""

_BACKGROUND_NAMES = ("background", "nothing")


@dataclass(frozen=True)
class Detection:
    """One object in one image. Each stage of the pipeline fills in its own fields."""

    box: Box
    """x, y, width and height, in the image's pixels."""
    label: str = ""
    score: float = 0.0
    """From 0 to 1."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """The score of each name that it may have, the best first."""
    has_twin: bool = False
    """Whether it stands so close beside another of its kind that their boxes overlap."""
    id: int = 0
    """That of its track, from 1."""
    placement: Placement | None = None
    no_position_reason: str = ""
    prediction: Prediction | None = None
    """All that the strategy said of a box that it was given: a region, or another detector's."""

    @property
    def region(self) -> Region:
        """Its box in whole pixels."""
        x, y, width, height = map(round, self.box)
        return x, y, width, height

    @property
    def position(self) -> Vector | None:
        """The middle of its visible surface, in metres in the camera's optical frame."""
        return self.placement.position if self.placement else None


def name_or_none(name: object, classes: Collection[str]) -> str:
    """The class for a correction. With no name, it is the one that holds what is no object."""
    if name is None or (isinstance(name, str) and not trimmed(name)):
        return next(filter(is_background, sorted(classes)), _BACKGROUND_NAMES[0])
    return class_name(name, classes)


def is_background(label: str) -> bool:
    """Such a class holds what is no object. It is never reported as one."""
    return label.strip().casefold() in _BACKGROUND_NAMES
