"""Learning on the job: corrections, questions, and the views that the robot keeps by itself."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from cl_learner.core import Core
from cl_learner.detections import Detection, is_background
from cl_learner.errors import InputError, NoDepthAtThatTime
from cl_learner.feedback.missed_views import Episodes
from cl_learner.feedback.new_things import NewThings
from cl_learner.feedback.questions import Asked, Question, doubt_about
from cl_learner.feedback.views import Correction, HeldFrame, Sighting, View, with_view
from cl_learner.inputs import Image
from cl_learner.tracking.tracker import KEEPING_SHARE, Model, Tracker
from cl_learner.vision.boxes import overlap
from cl_learner.vision.rotation import Rotation

REMEMBERED_SECONDS = 120.0
_REMEMBERED_TRACKS = 256
_VIEW_PERIOD = 0.25
_COUNTED_DOUBTS, _REMEMBERED_CORRECTIONS = 10_000, 32


@dataclass(frozen=True)
class Wishes:
    """What the watcher is to look out for."""

    questions: bool
    missed_views: bool
    threshold: float
    sure_score: float


class Watcher:
    """Sees the result of every search on one thread, and is asked about it on any other."""

    def __init__(self, rotation: Rotation | None = None) -> None:
        self._doubts: deque[tuple[str, float]] = deque(maxlen=_COUNTED_DOUBTS)
        self._taught: deque[Correction] = deque(maxlen=_REMEMBERED_CORRECTIONS)
        """Since the last question. Comparing them can wait, and a correction cannot."""
        self._corrected: deque[tuple[int, str, str]] = deque(maxlen=_REMEMBERED_CORRECTIONS)
        """Each track, its right name, and the take that taught that."""
        self._rotation = rotation or Rotation()
        self._lock = threading.Lock()
        self._asked = Asked()
        self.episodes = Episodes()
        self._begin(None)

    def _begin(self, video: object) -> None:
        self._video = video
        self._sightings: dict[int, Sighting] = {}
        """By id, the last seen last. Those of boxes that are too weak to report are negative."""
        self._searches: dict[int, int] = {}
        """Of each, since the model changed."""
        self._settled: set[int] = set()
        self._doubted: set[int] = set()
        self._candidates: dict[int, tuple[float, Question]] = {}
        self.episodes.open.clear()
        self._model: Model | None = None
        self._weak, self._new_things = Tracker(), NewThings()
        self._held_at = -float("inf")

    def see(
        self, image: Image, tracker: Tracker, objects: Sequence[Detection], wishes: Wishes
    ) -> None:
        """After a frame that the tracker has searched. `objects` are what it reported."""
        if tracker.video is not self._video:
            with self._lock:
                self._begin(tracker.video)
        now, upright = tracker.time, cache(lambda: self._rotation.image(image))
        held = cache(lambda: HeldFrame(upright()))
        objects, found = (self._upright(each, image) for each in (objects, tracker.found))
        weak, change = [], None
        if wishes.questions:
            weak = self._weak_tracks(upright(), tracker, objects, found, wishes.threshold)
            change = self._new_things.held_up(upright(), now, [each.box for each in objects])
        with self._lock:
            if tracker.model is not self._model:
                self._model, self._searches = tracker.model, {}
                self._candidates = {key: e for key, e in self._candidates.items() if not key}
            self._remember([*objects, *weak], now, held)
            self._note_doubts([*objects, *weak], wishes.sure_score)
            if change:
                views = [View(held(), held().region(change.box), now)]
                point = held().region((*change.point, 1, 1))[:2]
                # First of all, as someone is waiting. No track has the id 0.
                self._candidates[0] = 2.0, Question("new", (), views, point)
            if wishes.missed_views:
                self.episodes.record(objects, found, self._sightings, now, held)

    def correction(self, track: int, label: str) -> Correction:
        with self._lock:
            if track < 1 or not (sighting := self._sightings.get(track)):
                raise InputError(
                    f"no object has had the id {track} in the last {REMEMBERED_SECONDS:.0f} seconds"
                )
            self._settle(track)
            if label != sighting.last.label:
                self.episodes.open.pop(sighting.last.label, None)
            return Correction(sighting.views, label, sighting.last.label, track)

    def note_taught(self, correction: Correction, take: str) -> None:
        """So that it does not ask about that thing."""
        self._taught.append(correction)
        if correction.track:
            self._corrected.append((correction.track, correction.label, take))

    def note_undone(self, is_held: Callable[[str, str], object]) -> None:
        """`is_held` tells whether a take still has that name. On the core's thread."""
        for undone in [each for each in self._corrected if not is_held(each[2], each[1])]:
            self._corrected.remove(undone)

    def corrected(self) -> dict[int, str]:
        """The right names of the tracks that were last corrected. Empty is no taught object."""
        return {track: "" if is_background(e) else e for track, e, _ in self._corrected.copy()}

    def doubts(self) -> list[tuple[str, float]]:
        """The name of each track that was in doubt, and when, by the wall clock."""
        with self._lock:
            return list(self._doubts)

    def has_question(self, model: Model | None) -> bool:
        """An earlier model's doubts may have been settled."""
        return 0 in self._candidates or bool(self._candidates and model is self._model)

    def question(self, core: Core) -> Question | None:
        """The one that would help most. On the core's thread."""
        while self._taught:
            self._asked.add(core, self._taught.popleft())
        is_current = core.finding and core.finding.finder() is self._model
        return self._asked.first_new(core, self._best_candidates(only_new=not is_current))

    def end_episodes(self) -> None:
        with self._lock:
            for label in list(self.episodes.open):
                self.episodes.end(label)

    def _upright(self, boxes: Sequence[Detection], image: Image) -> list[Detection]:
        return [replace(e, box=self._rotation.box(e.box, image.shape)) for e in boxes]

    def _weak_tracks(
        self,
        image: Image,
        tracker: Tracker,
        objects: list[Detection],
        found: list[Detection],
        threshold: float,
    ) -> list[Detection]:
        """A missed object is most often a box that stays just under the threshold."""
        rest = [each for each in found if all(overlap(each.box, e.box) <= 0.5 for e in objects)]
        least = threshold * KEEPING_SHARE
        tracked = self._weak.follow(image, tracker.time, tracker.model, rest, _no_depth, least)
        return [replace(each, id=-each.id) for each in tracked]

    def _remember(self, seen: list[Detection], now: float, held: Callable[[], HeldFrame]) -> None:
        sightings = self._sightings
        if is_due := bool(seen) and now - self._held_at >= _VIEW_PERIOD:
            self._held_at = now
        for each in seen:
            views = earlier.views if (earlier := sightings.pop(each.id, None)) else []
            if is_due or not views:
                views = with_view(views, View(held(), held().region(each.box), now))
            sightings[each.id] = Sighting(each, now, views)
            self._searches[each.id] = self._searches.get(each.id, 0) + 1
        for track, sighting in list(sightings.items()):
            if len(sightings) > _REMEMBERED_TRACKS or now - sighting.time > REMEMBERED_SECONDS:
                del sightings[track]
                self._searches.pop(track, None)
                self._candidates.pop(track, None)
                self._settled.discard(track)
                self._doubted.discard(track)

    def _note_doubts(self, seen: list[Detection], sure_score: float) -> None:
        for each in seen:
            self._candidates.pop(each.id, None)
            doubt = doubt_about(each, self._searches.get(each.id, 0), sure_score)
            if not doubt or each.id in self._settled:
                continue
            reason, worth = doubt
            views = self._sightings[each.id].views
            question = Question(reason, tuple(each.scores.items()), views, track=max(each.id, 0))
            self._candidates[each.id] = worth, question
            if each.id not in self._doubted:
                self._doubted.add(each.id)
                self._doubts.append((each.label, time.time()))

    def _best_candidates(self, only_new: bool) -> Iterator[Question]:
        while True:
            with self._lock:
                candidates = self._candidates
                keys = candidates.keys() & {0} if only_new else candidates
                if (best := max(keys, key=lambda key: candidates[key][0], default=None)) is None:
                    return
                _, question = candidates[best]
                self._settle(best)
            yield question

    def _settle(self, track: int) -> None:
        self._candidates.pop(track, None)
        self._settled.add(track)


def _no_depth() -> tuple:
    raise NoDepthAtThatTime("weak boxes are not placed")
