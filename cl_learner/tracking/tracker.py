"""Gives each object an id that lasts, and a box on the frames between two searches."""

import itertools
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

import numpy as np

from cl_learner.detections import Detection
from cl_learner.inputs import Image
from cl_learner.tracking.flow import Glimpse, followed
from cl_learner.vision.boxes import Corners, box_of, centres, corners_of, overlaps, sizes

KEEPING_SHARE = 0.6
"""Once found, an object stays so down to this share of the line, so that it does not flicker."""
_MOST_DISTANCE = 1.0
"""Between a track and a box that continues it, in box sizes."""
_REMEMBERED_SECONDS = 2.0
_STILL_SHIFT = 0.003
"""As a share of the frame's longer side."""
_STILL_GROWTH = 0.01
_STILL_OVERLAP = 0.6


@dataclass
class _Track:
    id: int
    label: str
    score: float
    corners: Corners
    found_at: float
    visible: bool = True
    anchor: Corners | None = None
    """Its box when it was last anchored, unless it has been lost since."""
    drift: Corners = field(default_factory=lambda: np.zeros(4))
    """How far the optical flow has moved each edge since. A search's jitter is no motion."""


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = itertools.count(1)
        self._glimpse: Glimpse | None = None

    def advance(self, image: Image, labels: Container[str]) -> None:
        """Move on to the next frame. `labels` are the classes that still exist."""
        before, self._glimpse = self._glimpse, Glimpse(image)
        self._tracks = [track for track in self._tracks if track.label in labels]
        if before and self._tracks:
            boxes = followed(before, self._glimpse, np.array([t.corners for t in self._tracks]))
            for track, box in zip(self._tracks, boxes, strict=True):
                if box is None:
                    track.visible, track.anchor = False, None
                else:
                    track.drift, track.corners = track.drift + box - track.corners, box

    def correct(self, found: Sequence[Detection], line: float, now: float) -> None:
        """Take in a search of the present frame, made down to `KEEPING_SHARE` of the line."""
        matches = self._matches(found)
        for track in self._tracks:
            track.visible = False
        for index, each in enumerate(found):
            corners = corners_of(each.box)[0]
            if index in matches:
                track = matches[index]
                track.score, track.corners, track.visible = each.score, corners, True
                if each.score >= line:
                    track.found_at = now
            elif each.score >= line:
                self._tracks.append(_Track(next(self._ids), each.label, each.score, corners, now))
        self._tracks = [t for t in self._tracks if now - t.found_at < _REMEMBERED_SECONDS]

    def visible(self) -> dict[int, Detection]:
        """By id, the best first."""
        limits = np.tile(self._glimpse.size, 2) if self._glimpse else None
        return {
            track.id: Detection(box_of(track.corners.clip(0, limits)), track.label, track.score)
            for track in sorted(self._tracks, key=lambda track: -track.score)
            if track.visible
        }

    def anchor(self, key: int) -> None:
        track = self._track(key)
        track.anchor, track.drift = track.corners, np.zeros(4)

    def is_still(self, key: int) -> bool:
        """Whether the object has kept its place and size in the picture since `anchor`."""
        track = self._track(key)
        if track.anchor is None or not self._glimpse:
            return False
        return bool(
            np.abs(centres(track.drift)).max() < _STILL_SHIFT * max(self._glimpse.size)
            and np.abs(sizes(track.drift) / sizes(track.anchor)).max() < _STILL_GROWTH
            and overlaps(track.anchor[None], track.corners[None]).item() > _STILL_OVERLAP
        )

    def _track(self, key: int) -> _Track:
        return next(track for track in self._tracks if track.id == key)

    def _matches(self, found: Sequence[Detection]) -> dict[int, _Track]:
        if not found or not self._tracks:
            return {}
        new = corners_of([each.box for each in found])[:, None]
        old = np.array([track.corners for track in self._tracks])
        extents = np.maximum(sizes(new), sizes(old))
        distances = np.linalg.norm((centres(new) - centres(old)) / extents, axis=2)
        same = np.array([[each.label == track.label for track in self._tracks] for each in found])
        costs = distances + np.array([[1 - each.score] for each in found])
        pairs = np.argwhere(same & (distances < _MOST_DISTANCE)).tolist()
        matches: dict[int, int] = {}
        for index, track in sorted(pairs, key=lambda pair: costs[tuple(pair)]):
            if index not in matches and track not in matches.values():
                matches[index] = track
        return {index: self._tracks[track] for index, track in matches.items()}
