"""Turns the searches of a video into objects with a lasting id, one name and a position."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from cl_learner.detections import THRESHOLD, Detection
from cl_learner.errors import NoDepthAtThatTime, PositionError
from cl_learner.inputs import Box, Image, Region, clip
from cl_learner.spatial.camera import Pinhole
from cl_learner.spatial.depth import Depth
from cl_learner.spatial.position import Placement, locate
from cl_learner.tracking.flow import GreyFrame, alike, camera_motion, carried, followed
from cl_learner.vision.boxes import (
    Corners,
    box_of,
    centres,
    corners_of,
    overlaps,
    region_of_box,
    sizes,
)
from cl_learner.vision.outline import Outline
from cl_learner.vision.rotation import Rotation

KEEPING_SHARE = 0.6
"""Once reported, an object stays so down to this share of the threshold."""
_CLEAR_SHARE = 0.3
"""A score this far from the threshold towards 1 needs no second search to confirm it."""
_UNHARMED_SHARE = 0.9
"""A new finder that leaves a weak track this much of its score was not taught against it."""
_BLINK_SECONDS = 0.5
"""After a longer absence, a track must reach the threshold again to be reported."""
_AVERAGED_SEARCHES = 8
_RENAMING_LEAD, _RENAMING_SEARCHES = 0.05, 3

_HIDDEN_SECONDS = 2.0
_BEHIND_SECONDS = 10.0
"""How long a track lasts behind another object, which explains why it is not seen."""
_BEHIND_OVERLAP = 0.1
_VELOCITY_SECONDS = 0.5

_MOST_DISTANCE = 1.0
"""See `_distances`. Two equal boxes that touch side by side are this far apart."""
_SWERVE_SECONDS = 0.3
"""A moving object may be farther off, by what it covers in this time and since it was found."""
_MOST_WEAK_DISTANCE = 0.6
"""For a box below the threshold."""
_MOST_STRANGER_DISTANCE = 0.4
"""For a box that has none of the track's names."""
_HIDDEN_COST, _FALLBACK_COST, _UNCONFIRMED_COST, _NAME_COST, _SCORE_COST = 0.1, 0.1, 0.3, 0.3, 0.3
_ABSENCE_COST = 0.2
"""For each second since a hidden track was found."""
_SHARPNESS = 3.0
"""A pair is worth exp(-this * cost), so one close pair outweighs two far ones."""

_KEPT_POSITION_SECONDS = 2.0
_STILL_SHIFT = 0.003
"""As a share of the frame's longer side."""
_STILL_GROWTH = 0.01
_STILL_OVERLAP = 0.6

_OUTLINE_SECONDS, _PLACELESS_SECONDS, _MOST_OUTLINE_SECONDS = 1.0, 0.5, 16.0
"""An outline takes as long as a search. So there is one a second at most, for a track that has
had no position for a while; and each that does not help doubles that track's wait."""

_EARLY_SHARE = 0.1
"""Of the period, so that a camera at just the search rate has every frame searched."""

DepthSource = Callable[[], tuple[Depth, Pinhole]]
"""Gives a frame's depth and camera, or raises PositionError. Called only if anything is in view."""


class Model(Protocol):
    """What names boxes. It never changes: whatever is taught or corrected gives a new one."""

    @property
    def labels(self) -> Sequence[str]: ...


class Finder(Model, Protocol):
    @property
    def detectable(self) -> Sequence[str]: ...
    def search(self, image: Image, min_score: float) -> list[Detection]: ...


class Outliner(Protocol):
    def standing_out(self, image: Image, box: Region) -> Outline | None: ...


@dataclass(frozen=True)
class _Naming:
    """What the recent searches have called a track."""

    label: str = ""
    scores: Mapping[str, float] = field(default_factory=dict)
    searches: int = 0
    outvoted: int = 0
    """For so many searches in a row, another name has had the clearly better average."""

    def after(self, new: Mapping[str, float]) -> "_Naming":
        weight = 1 / min(self.searches + 1, _AVERAGED_SEARCHES)
        scores = {
            name: (1 - weight) * self.scores.get(name, 0) + weight * new.get(name, 0)
            for name in {**self.scores, **new}
        }
        best = max(scores, key=scores.__getitem__)
        label = self.label or best
        outvoted = self.outvoted + 1 if scores[best] > scores[label] + _RENAMING_LEAD else 0
        if outvoted == _RENAMING_SEARCHES:
            label, outvoted = best, 0
        names = sorted(scores, key=lambda name: (name != label, -scores[name]))
        kept = {n: scores[n] for n in names if n == label or n in new or scores[n] > 0.01}
        return _Naming(label, kept, self.searches + 1, outvoted)

    def agreement(self, new: Mapping[str, float]) -> float:
        """From 0, with no name in common, to 1."""
        shared = sum(score * self.scores.get(name, 0) for name, score in new.items())
        return shared / (math.hypot(*new.values()) * math.hypot(*self.scores.values()) + 1e-9)


@dataclass(eq=False)
class _Track:
    """Its fields are replaced, and never changed in place, so that a shallow copy is enough."""

    box: Corners | None
    """By optical flow since it was last found. None once that has lost it."""
    last_box: Corners
    """Where it was last found."""
    resting_box: Corners
    """Where it is now if only the camera has moved since."""
    patch: NDArray
    found_at: float
    expires: float = math.inf
    velocity: NDArray = field(default_factory=lambda: np.zeros(2))
    """Its own, in pixels a second, without the camera's."""
    age: float = 0.0
    """The seconds over which the velocity was measured."""
    id: int = 0
    """Given when it is first reported."""
    naming: _Naming = field(default_factory=_Naming)
    confirmed: bool = False
    missed: bool = False
    outdated: bool = False
    """Its names come from an earlier model."""
    placement: Placement | None = None
    placed: tuple[float, Corners] | None = None
    """When and in which box that was measured."""
    drift: Corners = field(default_factory=lambda: np.zeros(4))
    """How far the optical flow has moved each edge since. A search's jitter is no motion."""
    outline_due: float = -math.inf
    outline_wait: float = _OUTLINE_SECONDS

    @property
    def hidden(self) -> bool:
        return self.missed or self.box is None

    def expected_box(self, now: float) -> Corners:
        return self.resting_box + np.tile(self.velocity, 2) * (now - self.found_at)


class Tracker:
    """The stage between a finder and `~/objects`. It goes by the times that it is given."""

    def __init__(self, rotation: Rotation | None = None) -> None:
        """`rotation` turns a frame upright for the finder."""
        self.time = -math.inf
        """Of the last frame."""
        self.video = object()
        """Its copies have the same, and so go on with its ids."""
        self.finder: Finder | None = None
        """That of the last search."""
        self.model: Model | None = None
        """What named the boxes of that search, or another detector's."""
        self.found: list[Detection] = []
        """Those boxes, the weak ones too."""
        self._rotation = rotation or Rotation()
        self._tracks: list[_Track] = []
        self._last_id = 0
        self._grey: GreyFrame | None = None
        self._last_search = self._next_search = self._last_outline = -math.inf

    def copy(self) -> "Tracker":
        twin = copy(self)
        twin._tracks = list(map(copy, self._tracks))
        return twin

    def search_due(self, now: float, rate: float, finder: Finder) -> bool:
        """If it is, the search counts as made. A new finder need not wait for its turn."""
        period = 1 / rate if rate else 0.0
        # The rate may have been raised since.
        self._next_search = min(self._next_search, self._last_search + period)
        if finder is not self.finder:
            self._next_search = now
        if now < self._next_search - _EARLY_SHARE * period:
            return False
        # From when it was due, so that waiting for a frame does not lower the rate.
        self._next_search = max(self._next_search + period, now + period / 2)
        self._last_search = now
        return True

    def update(
        self,
        image: Image,
        time: float,
        finder: Finder,
        search: bool,
        depth: DepthSource,
        threshold: float = THRESHOLD,
        outliner: Outliner | None = None,
    ) -> list[Detection]:
        """The objects in the next frame, the best first. Without `search`, flow moves the boxes."""
        found = None
        if search:
            found, self.finder = self.search(image, finder, threshold), finder
        return self.follow(image, time, finder, found, depth, threshold, outliner)

    def follow(
        self,
        image: Image,
        time: float,
        model: Model | None,
        found: list[Detection] | None,
        depth: DepthSource,
        threshold: float,
        outliner: Outliner | None = None,
    ) -> list[Detection]:
        """The same, from the boxes that `model` has named in the frame, whoever proposed them."""
        before, grey = self._grey, GreyFrame(image)
        # Another detector may answer for its frames out of order.
        self.time, self._grey = max(time, self.time), grey
        self._tracks = [t for t in self._tracks if not t.hidden or time <= t.expires]
        if before and self._tracks:
            self._move(before, grey)
        if found is not None:
            for track in self._tracks:
                track.outdated |= model is not self.model
            self.model, self.found = model, found
            self._correct(found, grey, threshold)
        outline = partial(self._outline, outliner, image)
        return self._report(model.labels if model else (), grey, depth, found is not None, outline)

    def _move(self, before: GreyFrame, after: GreyFrame) -> None:
        motion = camera_motion(before, after)
        for track in self._tracks:
            track.resting_box = carried(track.resting_box, motion)
        old = {track: track.box for track in self._tracks if track.box is not None}
        for track, box in zip(old, followed(before, after, np.array([*old.values()])), strict=True):
            # Flow would carry a hidden track off with whatever hides it.
            if box is None or (track.missed and not alike(track.patch, after.patch(box))):
                track.box = None
            else:
                track.drift, track.box = track.drift + box - old[track], box

    def search(self, image: Image, finder: Finder, threshold: float) -> list[Detection]:
        """The boxes for `follow`. It changes nothing, so any thread may call it."""
        upright = self._rotation.image(image)
        found = finder.search(upright, threshold * KEEPING_SHARE)
        return [
            replace(
                each,
                box=self._rotation.back.box(each.box, upright.shape),
                scores=each.scores or {each.label: each.score},
            )
            for each in found
        ]

    def _correct(self, found: list[Detection], grey: GreyFrame, threshold: float) -> None:
        now, boxes = self.time, corners_of([each.box for each in found])
        matches = self._matches(found, boxes, threshold)
        # What was never reported was a fluke, unless this search finds it again.
        missed = [t for t in self._tracks if t.id and t not in matches.values()]
        hides = np.zeros(len(found), bool)
        for track in missed:
            track.missed = True
            places = np.array([track.expected_box(now), track.resting_box])
            in_front = overlaps(places, boxes).max(0) > _BEHIND_OVERLAP
            if any(in_front[index] and other.id for index, other in matches.items()):
                track.expires = min(now + _HIDDEN_SECONDS, track.found_at + _BEHIND_SECONDS)
            hides |= in_front
        self._tracks = missed
        for index, (each, box) in enumerate(zip(found, boxes, strict=True)):
            if index not in matches and each.score < threshold:
                continue
            patch = grey.patch(box)
            track = matches.get(index) or _Track(box, box, box, patch, now)
            # A box on two objects at once moves like neither.
            if (seconds := now - track.found_at) and not hides[index]:
                track.age += seconds
                weight = min(1.0, seconds / min(track.age, _VELOCITY_SECONDS))
                velocity = centres(box - track.resting_box) / seconds
                track.velocity = track.velocity + weight * (velocity - track.velocity)
            if track.hidden:
                track.placement = track.placed = None
            self._name(track, each, threshold)
            track.box = track.last_box = track.resting_box = box
            track.patch, track.missed = patch, False
            track.found_at, track.expires = now, now + _HIDDEN_SECONDS
            self._tracks.append(track)

    def _name(self, track: _Track, found: Detection, threshold: float) -> None:
        if track.outdated:
            old, track.naming, track.outdated = track.naming, _Naming(), False
            if found.scores.get(old.label, 0) < _UNHARMED_SHARE * old.scores[old.label]:
                track.confirmed = False
        if track.missed and self.time - track.found_at > _BLINK_SECONDS:
            track.confirmed = False
        track.naming = track.naming.after(found.scores)
        seen_before = track.id or self.time > track.found_at
        doubt = 0 if seen_before else _CLEAR_SHARE * (1 - threshold)
        track.confirmed |= found.score >= threshold + doubt
        if track.confirmed and not track.id:
            track.id = self._last_id = self._last_id + 1

    def _matches(
        self, found: list[Detection], boxes: Corners, threshold: float
    ) -> dict[int, _Track]:
        """By the index of the box. One assignment for all, so that neighbours do not swap."""
        if not found or not self._tracks:
            return {}
        costs = np.array([self._costs(track, found, boxes, threshold) for track in self._tracks])
        worth = np.exp(-_SHARPNESS * costs)
        return {
            int(index): self._tracks[row]
            for row, index in zip(*linear_sum_assignment(worth, maximize=True), strict=True)
            if worth[row, index]
        }

    def _costs(
        self, track: _Track, found: list[Detection], boxes: Corners, threshold: float
    ) -> NDArray:
        expected, seconds = track.expected_box(self.time), self.time - track.found_at
        flowed = expected if track.box is None else track.box
        by_motion, by_flow, resting, unmoved = _distances(
            np.array([expected, flowed, track.resting_box, track.last_box]), boxes
        )
        # It may have stopped, or what was taken for the camera's motion was a large passer-by.
        fallback = np.minimum(resting, unmoved + _FALLBACK_COST) + _FALLBACK_COST
        nearest = np.min([by_motion, by_flow, fallback], 0)
        absence = _HIDDEN_COST + _ABSENCE_COST * min(seconds, _HIDDEN_SECONDS)
        costs = nearest + absence if track.hidden else (by_motion + by_flow) / 2
        scores = np.array([each.score for each in found])
        agreement = np.array([track.naming.agreement(each.scores) for each in found])
        # Another name is the same object only if the picture, or a correction, says so.
        may_be_renamed = track.box is not None or track.outdated
        speed = float(np.linalg.norm(track.velocity / sizes(expected)))
        swerve = min(speed * (seconds + _SWERVE_SECONDS), _MOST_DISTANCE)
        reach = np.where(scores >= threshold, _MOST_DISTANCE + swerve, _MOST_WEAK_DISTANCE)
        reach = np.where(agreement > 0.1, reach, _MOST_STRANGER_DISTANCE * may_be_renamed)
        costs += _NAME_COST * (1 - agreement) + _SCORE_COST * (1 - scores)
        return np.where(nearest < reach, costs + _UNCONFIRMED_COST * (not track.id), np.inf)

    def _report(
        self,
        labels: Collection[str],
        grey: GreyFrame,
        source: DepthSource,
        searched: bool,
        outline: Callable[[_Track, Box], Outline | None],
    ) -> list[Detection]:
        shown = {}
        for track in self._tracks:
            named = track.confirmed and track.naming.label in labels
            if named and not track.missed and track.box is not None:
                shown[track] = box_of(track.box.clip(0, np.tile(grey.size, 2)))
            else:
                track.placement = track.placed = None
        if not shown:
            return []
        reasons = {}
        try:
            depth, camera = source()
        except PositionError as error:
            for track in shown:
                if not (isinstance(error, NoDepthAtThatTime) and self._is_still(track, grey)):
                    track.placement, track.placed, reasons[track] = None, None, str(error)
        else:
            for track, box in shown.items():
                try:
                    earlier, its_outline = track.placement, partial(outline, track, box)
                    if searched and earlier and not earlier.by_outline:
                        earlier = None
                    track.placement = locate(box, depth, camera, grey.size, earlier, its_outline)
                    track.outline_wait = _OUTLINE_SECONDS
                    if not track.placement.by_outline:
                        track.outline_due = self.time + _PLACELESS_SECONDS
                    track.placed, track.drift = (self.time, corners_of(box)[0]), np.zeros(4)
                except PositionError as error:
                    track.placement, track.placed, reasons[track] = None, None, str(error)
        objects = [
            Detection(
                box=box,
                label=track.naming.label,
                score=track.naming.scores[track.naming.label],
                scores=dict(track.naming.scores),
                id=track.id,
                placement=track.placement,
                no_position_reason=reasons.get(track, ""),
            )
            for track, box in shown.items()
        ]
        return sorted(objects, key=lambda each: (-each.score, each.id))

    def _outline(
        self, outliner: Outliner | None, image: Image, track: _Track, box: Box
    ) -> Outline | None:
        now = self.time
        if not outliner or now < max(track.outline_due, self._last_outline + _OUTLINE_SECONDS):
            return None
        self._last_outline, track.outline_due = now, now + track.outline_wait
        track.outline_wait = min(2 * track.outline_wait, _MOST_OUTLINE_SECONDS)
        x, y, width, height = region_of_box(box)
        inside = min(x, image.shape[1] - 1), min(y, image.shape[0] - 1), width, height
        return outliner.standing_out(image, clip(image, inside))

    def _is_still(self, track: _Track, grey: GreyFrame) -> bool:
        """Whether it has kept its place and size in the picture since it was placed, just now."""
        if track.placed is None or track.box is None:
            return False
        when, box = track.placed
        return bool(
            self.time - when < _KEPT_POSITION_SECONDS
            and np.abs(centres(track.drift)).max() < _STILL_SHIFT * max(grey.size)
            and np.abs(sizes(track.drift) / sizes(box)).max() < _STILL_GROWTH
            and overlaps(box[None], track.box[None]).item() > _STILL_OVERLAP
        )


def _distances(first: Corners, second: Corners) -> NDArray:
    """For each pair, the mean of what they lack in overlap, and their offset in box sizes."""
    extents = np.maximum(sizes(first)[:, None], sizes(second))
    offsets = np.linalg.norm((centres(first)[:, None] - centres(second)) / extents, axis=2)
    return (1 - overlaps(first, second) + offsets) / 2
