"""What the map believes of one real object, and how each sighting changes that."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cl_learner.detections import THRESHOLD
from cl_learner.spatial.position import Vector

VIEW_SECONDS = 0.15
"""Frames that are closer in time count as one view."""
_LEAST_VIEWS, _LEAST_SECONDS, _LEAST_EVIDENCE = 4, 0.75, 3.0
_WEAKEST_VIEW, _CUT_VIEW, _MISS, _MOST_EVIDENCE = 0.15, 0.4, 0.15, 10.0
"""In evidence, of which a sure and whole view gives 1."""
_AVERAGED_VIEWS = 10
_VOTE_DECAY = 0.9
_STRAYS_TO_MOVE = 2
_EMPTY_VIEWS = 3
_MERIT_DECAY = 0.97
"""So that a newer picture comes to replace a slightly better one."""


@dataclass(frozen=True)
class MapObject:
    """One real object, as the map remembers it. Lengths are metres in the map's frame."""

    id: int
    label: str
    position: Vector
    """The middle of what was seen of it."""
    size: Vector
    """Width, height and visible depth, as the camera saw them."""
    last_seen: float
    confidence: float
    """From 0 to 1."""
    seen_from: Vector
    """x, y and heading of the robot when it saw it well."""
    gone: bool
    """Its place was seen to be empty."""
    picture: bytes = field(repr=False)
    """A small JPEG, or empty."""


@dataclass(frozen=True, eq=False)
class Observed:
    """A placed object in one frame."""

    track: int
    label: str
    score: float
    position: NDArray
    size: NDArray
    distance: float
    is_cut: bool
    """By the frame's edge, so that its middle is not the object's."""
    picture: bytes

    @property
    def weight(self) -> float:
        sureness = max((self.score - THRESHOLD) / (1 - THRESHOLD), _WEAKEST_VIEW)
        return sureness * (_CUT_VIEW if self.is_cut else 1)


@dataclass(eq=False)
class Entry:
    """Times are on the map's own clock, which never goes back, but for `stamp`."""

    votes: dict[str, float]
    position: NDArray
    size: NDArray
    first_seen: float
    id: int = 0
    """0 until it is confirmed."""
    seen: float = -math.inf
    stamp: float = 0.0
    evidence: float = 0.0
    weight: float = 0.0
    """Of the views that `position` is the mean of."""
    fill: float = 0.0
    """See `CameraView.fill`."""
    distance: float = 0.0
    """The farthest from which it was seen."""
    gone: bool = False
    has_twin: bool = False
    """It was seen together with another of its kind, close by."""
    elsewhere: NDArray | None = None
    """Where it is if the localisation was wrong before it jumped."""
    seen_from: Vector = (0.0, 0.0, 0.0)
    merit: float = 0.0
    """Of the view that `seen_from` and the picture are from."""
    picture: bytes = b""

    tracks: list[int] = field(default_factory=list)
    """The latest last. This and the rest are not stored."""
    views: int = 0
    judged: float = -math.inf
    """When it last counted a view, with or without the object in it."""
    strays: int = 0
    empty_views: int = 0

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)

    @property
    def is_proven(self) -> bool:
        is_lasting = self.views >= _LEAST_VIEWS and self.seen - self.first_seen >= _LEAST_SECONDS
        return is_lasting and self.evidence >= _LEAST_EVIDENCE

    def is_due(self, now: float) -> bool:
        return now - self.judged >= VIEW_SECONDS

    def follows(self, seen: Observed) -> bool:
        """A candidate's track is far from it. Once, that is bad depth; again, it has moved."""
        self.strays += 1
        if self.strays >= _STRAYS_TO_MOVE:
            self.move_to(seen.position)
            # It must come to rest before it is confirmed.
            self.views, self.evidence = 0, 0.0
        return self.strays >= _STRAYS_TO_MOVE

    def move_to(self, position: NDArray) -> None:
        self.position, self.elsewhere = position, None
        self.weight = self.merit = self.empty_views = 0

    def note_sighting(self, seen: Observed, now: float, stamp: float) -> None:
        self.seen, self.stamp = now, stamp
        self.gone, self.elsewhere, self.empty_views = False, None, 0
        self.tracks = [*(each for each in self.tracks[-15:] if each != seen.track), seen.track]

    def count_view(self, seen: Observed, now: float, fill: float, robot: Vector) -> None:
        weight = seen.weight
        self.judged, self.views = now, self.views + 1
        self.evidence = min(self.evidence + weight, _MOST_EVIDENCE)
        self.weight = min(self.weight + weight, _AVERAGED_VIEWS)
        share = weight / self.weight
        self.position = self.position + share * (seen.position - self.position)
        self.size = self.size + share * (seen.size - self.size)
        self.fill += share * (fill - self.fill)
        self.distance = max(self.distance, seen.distance)
        kept = {name: v * _VOTE_DECAY for name, v in self.votes.items() if v > _WEAKEST_VIEW / 2}
        self.votes = kept | {seen.label: kept.get(seen.label, 0) + weight}
        self.merit *= _MERIT_DECAY
        if (merit := weight / (1 + seen.distance)) > self.merit and seen.label == self.label:
            self.merit, self.seen_from, self.picture = merit, robot, seen.picture

    def count_miss(self, now: float, is_empty: bool) -> None:
        """Its place is in view, and it was not found there."""
        self.judged, self.evidence = now, max(self.evidence - _MISS, 0.0)
        self.empty_views = self.empty_views + 1 if is_empty else 0
        if self.empty_views < _EMPTY_VIEWS:
            return
        if self.elsewhere is None:
            self.gone = True
        else:
            self.move_to(self.elsewhere)

    def rename(self, names: dict[str, str]) -> None:
        """An empty new name takes the old one's votes away."""
        votes: dict[str, float] = {}
        for old, count in self.votes.items():
            if new := names.get(old, old):
                votes[new] = votes.get(new, 0) + count
        self.votes = votes

    def shown(self, may_have_moved: bool) -> MapObject:
        confidence = 1 - math.exp(-(self.evidence + 0.5) / _LEAST_EVIDENCE)
        doubts = may_have_moved + (self.elsewhere is not None)
        return MapObject(
            id=self.id,
            label=self.label,
            position=tuple(self.position.tolist()),
            size=tuple(self.size.tolist()),
            last_seen=self.stamp,
            confidence=0.0 if self.gone else confidence / 2**doubts,
            seen_from=self.seen_from,
            gone=self.gone,
            picture=self.picture,
        )


def size_ratio(first: NDArray, second: NDArray) -> float:
    """Of the longer sides: 1 or more."""
    sides = np.sort([first[:2].max(), second[:2].max()]) + 1e-3
    return float(sides[1] / sides[0])
