"""Remembers where each object was seen, and notices when one has moved or gone."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from cl_learner.detections import Detection, is_background
from cl_learner.errors import InputError
from cl_learner.inputs import Image, check_image, check_label, class_name
from cl_learner.mapping.entry import Entry, MapObject, Observed, size_ratio
from cl_learner.mapping.files import StoredEntry, StoredMap, read_map, write_map
from cl_learner.mapping.jumps import Jumps
from cl_learner.mapping.view import CameraView
from cl_learner.spatial.arrays import camera_of_matrix, check_depth, depth_of, numbers_in
from cl_learner.spatial.camera import Size
from cl_learner.spatial.position import Vector
from cl_learner.vision.thumbnails import thumbnail

MAX_ENTRIES = 10_000
_MAX_CANDIDATES = 256
_CANDIDATE_SECONDS = 20.0
_GATE, _GATE_BY_RANGE, _GATE_BY_SIZE = 0.06, 0.03, 0.4
"""A sighting may lie so far from its entry: in metres, and shares of its range and its size."""
_OTHER_NAME_GATE, _OTHER_NAME_SIZE = 0.5, 1.4
"""Under another name it must lie closer, and be as large: else it is a pen on a book."""
_TRACK_BONUS, _OTHER_NAME_COST, _GONE_COST, _CANDIDATE_COST, _STRAY_COST = 0.5, 1.0, 0.5, 0.5, 2.5
_NO_MATCH = 100.0
_MOST_SURVEYS = 4
"""Of places in a frame. The others wait for their turn."""
_FARTHER = 1.5
"""From so much farther than it was ever found, not finding it tells nothing."""
_SAME_PLACE = 0.05
_LONGEST_STEP = 3600.0
_EDGE_PIXELS = 2


class ObjectMap:
    """One entry for each real object that `Learner.track` has seen. Use it from one thread.

    Bad input raises a `LearnerError`, and changes nothing.
    """

    def __init__(self) -> None:
        self.revision = 0
        """Rises when an object enters, moves far, goes, or is renamed or removed."""
        self._entries: list[Entry] = []
        self._last_id = 0
        self._clock = self._opened_at = 0.0
        self._stamp: float | None = None
        self._jumps = Jumps()
        self._last_jump = ""
        self._refused: set[int] = set()
        self._names: dict[int, str] = {}
        """Of corrected tracks, until the learner agrees."""

    def update(
        self,
        objects: Iterable[Detection],
        camera_to_world: ArrayLike,
        time: float,
        depth: NDArray | None,
        camera_matrix: ArrayLike,
        image: Image | None = None,
    ) -> None:
        """Take in one frame of `Learner.track`, with the depth and the matrix that it was given.

        `camera_to_world` is the optical frame's 4 x 4 pose, and `time` is in seconds. With the
        `image`, it keeps a small picture of each object. A frame without depth tells nothing.
        """
        listed = list(objects) if isinstance(objects, Iterable) else [objects]
        if not all(isinstance(each, Detection) for each in listed):
            raise InputError("expected the objects of one frame of `track`")
        if not isinstance(time, numbers.Real) or not math.isfinite(time):
            raise InputError(f"time must be a finite number of seconds, not {time!r:.80}")
        pose, camera = _checked_pose(camera_to_world), camera_of_matrix(camera_matrix)
        check_depth(depth, None if image is None else check_image(image))
        if depth is None:
            return
        height, width = (depth if image is None else image).shape[:2]
        if max(abs(camera.cx / width - 0.5), abs(camera.cy / height - 0.5)) > 0.3:
            raise InputError(
                f"camera_matrix is not that of a {width} x {height} picture: give the image too, "
                "if the depth has another size"
            )
        view = CameraView(pose, depth_of(depth), camera, (width, height))
        pictures = [b"" if image is None else thumbnail(image, each.region) for each in listed]
        self.observe(listed, pictures, view, float(time))

    def observe(
        self,
        objects: Sequence[Detection],
        pictures: Sequence[bytes],
        view: CameraView,
        stamp: float,
        robot: Vector | None = None,
    ) -> None:
        """What `update` does once it has checked its input. `robot` is x, y and heading."""
        if self._stamp is not None:
            # A bag may loop, and a robot's clock may be set.
            step = stamp - self._stamp
            self._clock += min(max(step, 0), _LONGEST_STEP) if step > -1 else 1
        self._stamp = stamp
        if (jump := self._jumps.before(stamp, view)) is not None:
            self._allow_for(jump, view)
        sightings = [
            self._observed(each, picture, view)
            for each, picture in zip(objects, pictures, strict=True)
            if each.placement and each.id not in self._refused
        ]
        places = np.array([each.position for each in self._entries]).reshape(-1, 3)
        known, matches = list(self._entries), self._matches(sightings, places)
        for index, seen in enumerate(sightings):
            if index not in matches:
                matches[index] = Entry({seen.label: 0}, seen.position, seen.size, self._clock)
                self._entries.append(matches[index])
            self._take_in(matches[index], seen, view, robot)
        found = {matches[index]: seen for index, seen in enumerate(sightings)}
        unplaced = {each.id for each in objects if not each.placement}
        self._judge_places(known, places, view, found, unplaced)
        self._join_doubles(known, places, found)
        for entry in found:
            if not entry.id and entry.is_proven and entry in self._entries:
                self._confirm(entry)
        self._drop_candidates()

    def where(self, label: str = "", gone: bool = False) -> list[MapObject]:
        """The objects of that name, or all, the likeliest first.

        With `gone`, it gives instead those whose place was seen to be empty.
        """
        entries = [each for each in self._entries if each.id]
        if label != "":
            label = class_name(label, {each.label for each in entries})
            entries = [each for each in entries if each.label == label]
        arrivals = {e.label: e.first_seen for e in sorted(entries, key=lambda e: e.first_seen)}
        latest_first = sorted((e for e in entries if e.gone == gone), key=lambda e: -e.seen)
        shown = (each.shown(each.seen < arrivals[each.label]) for each in latest_first)
        return sorted(shown, key=lambda each: -round(each.confidence, 1))

    @property
    def doubt(self) -> str:
        """Why some positions may be off, if any may."""
        count = sum(e.elsewhere is not None for e in self._entries if e.id and not e.gone)
        if not count:
            return ""
        objects = "1 object was" if count == 1 else f"{count} objects were"
        return (
            f"The localisation jumped{self._last_jump}. {objects} not seen since, and may be off."
        )

    def rename(self, old: str, new: str) -> None:
        """As `Learner.rename`."""
        self.relabel({class_name(old, self.labels): check_label(new)})

    def forget(self, label: str) -> None:
        """As `Learner.forget`: the objects of that name go, with their pictures."""
        self.relabel({class_name(label, self.labels): ""})

    def relabel(self, names: Mapping[str, str]) -> None:
        """Several renames at once. An empty new name forgets."""
        self._remove([each for each in self._entries if names.get(each.label) == ""])
        for entry in self._entries:
            entry.rename(dict(names))
        self._names = {track: e for track, e in self._names.items() if e not in names}
        self.revision += 1

    @property
    def labels(self) -> set[str]:
        """Every name that it holds, if only as a second guess."""
        return {name for each in self._entries for name in each.votes}

    def correct(self, track_id: int, label: str | None = None) -> None:
        """As `Learner.correct`, with the id that `track` gave."""
        name = check_label(label) if label else ""
        entries = [each for each in self._entries if track_id in each.tracks]
        if not name or is_background(name):
            self._refused.add(track_id)
            self._remove(entries)
            return
        self._refused.discard(track_id)
        self._names[track_id] = name
        for entry in entries:
            entry.votes = {name: sum(entry.votes.values())}
        self.revision += 1

    def undo_correction(self, track_id: int) -> None:
        """Call it when the learner's correction is undone. The track then counts as it is named."""
        self._refused.discard(track_id)
        self._names.pop(track_id, None)

    def remove(self, object_id: int) -> None:
        """Take one object off the map, by the id that `where` gave."""
        if not (entries := [each for each in self._entries if each.id and each.id == object_id]):
            raise InputError(f"no object on the map has the id {object_id!r:.80}")
        self._remove(entries)

    def clear(self) -> None:
        """Remove all objects. Their ids are not used again."""
        self._remove(self._entries)

    def restart_tracks(self) -> None:
        """Call it when the ids of `track` begin again, as with a new learner or a new video."""
        self._refused, self._names = set(), {}
        for entry in self._entries:
            entry.tracks = []

    def save(self, folder: str | Path) -> None:
        """Write it for `load`. A crash leaves the old map or the new one, whole."""
        write_map(Path(folder).expanduser(), self.stored())

    def stored(self) -> StoredMap:
        """A copy of what `save` writes, for `restore`."""
        entries = [StoredEntry.of(each) for each in self._entries if each.id]
        return StoredMap(last_id=self._last_id, clock=self._clock, entries=entries)

    @classmethod
    def load(cls, folder: str | Path) -> "ObjectMap":
        """Open what `save` wrote, or the object_map folder of a node."""
        return cls.restore(read_map(Path(folder).expanduser()))

    @classmethod
    def restore(cls, stored: StoredMap) -> "ObjectMap":
        """A new map from what `stored` gave."""
        world = cls()
        world._last_id = stored.last_id
        world._clock = world._opened_at = stored.clock + 1
        world._entries = [each.entry() for each in stored.entries]
        return world

    def _observed(self, seen: Detection, picture: bytes, view: CameraView) -> Observed:
        assert seen.placement
        if self._names.get(seen.id) == seen.label:
            del self._names[seen.id]
        position = np.array(seen.placement.position)
        return Observed(
            track=seen.id,
            label=self._names.get(seen.id, seen.label),
            score=seen.score,
            position=view.to_map(position),
            size=np.array(seen.placement.size),
            distance=float(np.linalg.norm(position)),
            is_cut=_is_cut(seen, view.size),
            picture=picture,
        )

    def _allow_for(self, jump: NDArray, view: CameraView) -> None:
        """Either pose may be the true one, so an entry has two places until it is seen again."""
        for entry in self._entries:
            if entry.seen >= self._opened_at:
                before = entry.position if entry.elsewhere is None else entry.elsewhere
                after = jump[:3, :3] @ before + jump[:3, 3]
                entry.elsewhere = after if math.dist(after, entry.position) > _SAME_PLACE else None
        shift = math.dist(view.pose[:3, 3], np.linalg.solve(jump, view.pose)[:3, 3])
        turn = math.degrees(math.acos(np.clip((jump.trace() - 2) / 2, -1, 1)))
        self._last_jump = f" by {shift:.1f} m and {turn:.0f} degrees"
        self.revision += 1

    def _matches(self, sightings: list[Observed], places: NDArray) -> dict[int, Entry]:
        """By the sighting's index. One assignment for all, so that two of a kind stay two."""
        if not sightings or not self._entries:
            return {}
        gates = np.array(list(map(_gate, sightings)))[:, None]
        is_near = (cdist([each.position for each in sightings], places) < gates).any(0)
        tracks = {each.track for each in sightings}
        entries = [
            each
            for each, near in zip(self._entries, is_near.tolist(), strict=True)
            if near or each.elsewhere is not None or (each.tracks and each.tracks[-1] in tracks)
        ]
        costs = np.array([[_cost(seen, entry) for entry in entries] for seen in sightings])
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        return {
            int(row): entries[column] for row, column in pairs if costs[row, column] < _NO_MATCH
        }

    def _take_in(
        self, entry: Entry, seen: Observed, view: CameraView, robot: Vector | None
    ) -> None:
        before = entry.label, entry.gone, entry.elsewhere is None
        if math.dist(entry.position, seen.position) < _gate(seen):
            entry.strays = 0
        elif entry.elsewhere is not None and _offset(seen, entry) < 1:
            entry.move_to(seen.position)
        elif not entry.follows(seen):
            return
        assert self._stamp is not None
        entry.note_sighting(seen, self._clock, self._stamp)
        if entry.is_due(self._clock):
            fill = view.fill(seen.position, seen.size)
            entry.count_view(seen, self._clock, fill, robot or _facing(view, seen.position))
        self.revision += bool(entry.id) and before != (entry.label, False, True)

    def _judge_places(
        self,
        entries: list[Entry],
        places: NDArray,
        view: CameraView,
        found: Mapping[Entry, Observed],
        unplaced: set[int],
    ) -> None:
        """Of the entries that should be in this frame, and are not."""
        beyond, distances = view.beyond(places), np.linalg.norm(places - view.pose[:3, 3], axis=1)
        in_view = np.flatnonzero(beyond > -_GATE)
        surveys = 0
        for index in sorted(in_view.tolist(), key=lambda index: entries[index].judged):
            entry = entries[index]
            if entry.gone or entry in found or unplaced.intersection(entry.tracks[-1:]):
                continue
            may_be_empty = beyond[index] > 0
            if not entry.is_due(self._clock) or (may_be_empty and surveys == _MOST_SURVEYS):
                continue
            surveys += may_be_empty
            is_empty = may_be_empty and view.shows_empty(entry.position, entry.size, entry.fill)
            if is_empty or distances[index] < _FARTHER * entry.distance:
                entry.count_miss(self._clock, is_empty)
            else:
                entry.judged = self._clock
            if entry.gone:
                self._note_gone(entry)

    def _note_gone(self, entry: Entry) -> None:
        if not entry.id:
            self._remove([entry])
            return
        self.revision += 1
        later = (e for e in self._entries if e.id and not e.gone and _may_follow(e, entry))
        if moved := min(later, key=lambda each: each.first_seen, default=None):
            self._inherit(moved, entry)

    def _confirm(self, entry: Entry) -> None:
        self.revision += 1
        left = (e for e in self._entries if e.id and (e.gone or e.tracks[-1:] == entry.tracks[:1]))
        missing = (each for each in left if _may_follow(entry, each))
        if moved := max(missing, key=lambda each: each.seen, default=None):
            self._inherit(entry, moved)
            return
        self._last_id = entry.id = self._last_id + 1
        if len(confirmed := [each for each in self._entries if each.id]) > MAX_ENTRIES:
            self._remove([min(confirmed, key=lambda each: (not each.gone, each.seen))])

    def _inherit(self, heir: Entry, former: Entry) -> None:
        heir.id = former.id
        self._remove([former])

    def _join_doubles(
        self, entries: list[Entry], places: NDArray, found: Mapping[Entry, Observed]
    ) -> None:
        """A view from another side, or a poor pose, may have entered one object twice."""
        for entry, seen in found.items():
            alike = (e for e in found if e is not entry and e.label == entry.label)
            entry.has_twin |= any(_offset(seen, each) < 3 for each in alike)
            is_near = np.linalg.norm(places - entry.position, axis=1) < _gate(seen)
            for other in compress(entries, is_near.tolist()):
                is_double = other not in found and other.label == entry.label
                if is_double and not (entry.has_twin and other.has_twin) and other in self._entries:
                    entry.id = min(filter(None, [entry.id, other.id]), default=0)
                    entry.first_seen = min(entry.first_seen, other.first_seen)
                    self._remove([other])

    def _drop_candidates(self) -> None:
        candidates = sorted((e for e in self._entries if not e.id), key=lambda e: -e.seen)
        recent = sum(self._clock - each.seen < _CANDIDATE_SECONDS for each in candidates)
        if stale := candidates[min(recent, _MAX_CANDIDATES) :]:
            self._remove(stale)

    def _remove(self, entries: Iterable[Entry]) -> None:
        leaving = set(entries)
        self.revision += any(each.id for each in leaving)
        self._entries = [each for each in self._entries if each not in leaving]


def _gate(seen: Observed) -> float:
    by_size = _GATE_BY_SIZE * (1 + seen.is_cut) * seen.size[:2].max()
    return _GATE + _GATE_BY_RANGE * seen.distance + by_size


def _offset(seen: Observed, entry: Entry) -> float:
    """In gates, from the nearer of its places."""
    places = [entry.position] if entry.elsewhere is None else [entry.position, entry.elsewhere]
    return min(math.dist(each, seen.position) for each in places) / _gate(seen)


def _cost(seen: Observed, entry: Entry) -> float:
    offset, is_tracked = _offset(seen, entry), entry.tracks[-1:] == [seen.track]
    is_named_alike = seen.label == entry.label
    if is_tracked and offset >= 1:
        # A track may slip onto a look-alike, so a new place needs the proof of a new object.
        return _STRAY_COST if is_named_alike and not entry.id else _NO_MATCH
    if not (is_named_alike or is_tracked):
        is_as_large = size_ratio(seen.size, entry.size) < _OTHER_NAME_SIZE
        if entry.gone or offset > _OTHER_NAME_GATE or not is_as_large:
            return _NO_MATCH
    doubts = _OTHER_NAME_COST * (not is_named_alike) + _GONE_COST * entry.gone
    doubts += _CANDIDATE_COST * (not entry.id)
    return offset + doubts - _TRACK_BONUS * is_tracked if offset < 1 else _NO_MATCH


def _may_follow(later: Entry, earlier: Entry) -> bool:
    """Whether the two may be one object, before and after it was moved."""
    return later.first_seen > earlier.seen and later.label == earlier.label


def _is_cut(seen: Detection, size: Size) -> bool:
    x, y, width, height = seen.box
    return min(x, y, size[0] - x - width, size[1] - y - height) < _EDGE_PIXELS


def _facing(view: CameraView, place: NDArray) -> Vector:
    """Under the camera, and turned to the place."""
    x, y = view.pose[:2, 3].tolist()
    return x, y, math.atan2(place[1] - y, place[0] - x)


def _checked_pose(pose: ArrayLike) -> NDArray:
    matrix = numbers_in(pose)
    if matrix is not None and matrix.shape == (4, 4) and np.allclose(matrix[3], [0, 0, 0, 1]):
        turn = matrix[:3, :3]
        if np.abs(turn @ turn.T - np.eye(3)).max() < 0.02 and np.linalg.det(turn) > 0:
            return matrix
    raise InputError(
        "camera_to_world must be 4 x 4: a rotation, a shift in the last column, and 0, 0, 0, 1 "
        "in the last row"
    )
