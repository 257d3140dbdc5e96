"""Learns the views of an object that the search missed, while the segmenter could follow it.

The robot's own guess vouches for nothing. The object must first have looked like what a *person*
taught, and from there it is followed by the segmenter, which knows no classes.
"""

from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cl_learner.core import Core
from cl_learner.detections import THRESHOLD, Detection
from cl_learner.feedback.views import HeldFrame, Sighting, View
from cl_learner.inputs import Region
from cl_learner.memory.commands import KeepViews
from cl_learner.memory.ids import LessonId
from cl_learner.memory.pictures import most_varied
from cl_learner.segmentation.following import Following
from cl_learner.segmentation.network import Network
from cl_learner.vision.boxes import overlap

_SURE_SCORE = 0.9
_WAITING_EPISODES = 8
_MOST_FRAMES, _MOST_SECONDS = 64, 16.0
_VOUCHING_NOVELTY = 0.42
"""Against a person's examples alone. On a real walk, nine in ten true boxes lie below it."""
_MOST_LOST = 6
_SAME_OBJECT = 0.5
_LEAST_SIDE = 16
_KNOWN_NOVELTY = 0.42
"""A view below it was learned while its episode waited."""
_MOST_VIEWS = 12


class Searched(NamedTuple):
    frame: HeldFrame
    time: float
    found: Sequence[Detection]
    """With boxes in the held frame's pixels."""


@dataclass(eq=False)
class Episode:
    """The searches after one in which the robot was sure of an object."""

    track: int
    label: str
    start: View
    evidence: Sequence[View]
    """Of the same track, up to then."""
    searches: list[Searched] = field(default_factory=list)
    has_misses: bool = False

    @property
    def is_over(self) -> bool:
        seconds = self.searches[-1].time - self.start.time if self.searches else 0
        return len(self.searches) >= _MOST_FRAMES or seconds > _MOST_SECONDS


class Episodes:
    """One thread records them, and the core's works through those that have ended."""

    def __init__(self) -> None:
        self.open: dict[str, Episode] = {}
        """By class."""
        self._waiting: deque[Episode] = deque(maxlen=_WAITING_EPISODES)
        self._paused: tuple[Core, Generator[None, None, KeepViews | None]] | None = None

    def record(
        self,
        objects: Sequence[Detection],
        found: Sequence[Detection],
        sightings: Mapping[int, Sighting],
        now: float,
        held: Callable[[], HeldFrame],
    ) -> None:
        """An episode starts over for as long as the robot stays sure."""
        scores = {
            each.id: max(
                (e.score for e in found if overlap(e.box, each.box) > _SAME_OBJECT), default=0.0
            )
            for each in objects
        }
        for each in (each for each in objects if scores[each.id] >= _SURE_SCORE):
            episode = self.open.get(each.label)
            if not episode or (episode.track == each.id and not episode.has_misses):
                start = View(held(), held().region(each.box), now)
                evidence = [*sightings[each.id].views, start]
                self.open[each.label] = Episode(each.id, each.label, start, evidence)
        for label, episode in list(self.open.items()):
            if episode.start.time < now:
                boxes = [replace(each, box=held().region(each.box)) for each in found]
                episode.searches.append(Searched(held(), now, boxes))
                episode.has_misses |= scores.get(episode.track, 0.0) < THRESHOLD
            if episode.is_over:
                self.end(label)
            elif len(episode.searches) == 1 and episode.has_misses and not episode.start.is_inside:
                del self.open[label]  # It has left by the frame's edge, and was not missed.

    def end(self, label: str) -> None:
        if (episode := self.open.pop(label)).has_misses:
            self._waiting.append(episode)

    @property
    def are_waiting(self) -> bool:
        return bool(self._waiting or self._paused)

    def work(self, core: Core, give_way: Callable[[], object]) -> KeepViews | None:
        """On one episode. Once `give_way` is true it pauses, until the next call."""
        paused, self._paused = self._paused, None
        if paused and paused[0] is not core:
            return None
        steps = paused[1] if paused else _views_to_keep(core, self._waiting.popleft())
        try:
            while not give_way():
                next(steps)
        except StopIteration as end:
            return end.value
        self._paused = core, steps
        return None


def _views_to_keep(core: Core, episode: Episode) -> Generator[None, None, KeepViews | None]:
    """It yields after each short step, so that it can be paused."""
    if not _voucher(core, episode):
        return None
    followed = yield from _followed(core, episode)
    missed = [view for view, searched in followed if _is_missed(view, searched)]
    # Anything may have been taught or undone meanwhile.
    if not missed or not core.finding or not (lesson := _voucher(core, episode)):
        return None
    kernel = core.finding.examples.classifier()
    shares, novelties = kernel.classify(
        core.encoder.encode_with_colours([e.sample() for e in missed])
    )
    is_known = (novelties < _KNOWN_NOVELTY) & (
        shares.argmax(1) == kernel.labels.index(episode.label)
    )
    pictures = [
        each.picture(True) for each, known in zip(missed, is_known, strict=True) if not known
    ]
    chosen = [pictures[index] for index in most_varied(pictures, _MOST_VIEWS)]
    return KeepViews(lesson, chosen) if chosen else None


def _voucher(core: Core, episode: Episode) -> LessonId | None:
    """The person's lesson that the object looked most like, if it was like enough."""
    if not core.finding or not core.room_for_views(episode.label):
        return None
    examples = core.finding.examples
    if episode.label not in (kernel := examples.taught_classifier()).labels:
        return None
    samples = core.encoder.encode_with_colours([each.sample() for each in episode.evidence])
    shares, novelties = kernel.classify(samples)
    novelties[shares.argmax(1) != kernel.labels.index(episode.label)] = 1
    if novelties.min() > _VOUCHING_NOVELTY:
        return None
    return examples.nearest_take(episode.label, samples[novelties.argmin()])


def _followed(core: Core, episode: Episode) -> Generator[None, None, list[tuple[View, Searched]]]:
    """As far as it can be checked: by a search that agrees, or by following it back again."""
    assert core.segmenter
    network, image = core.segmenter.network, episode.start.frame.pixels()
    following = Following(network, image, core.segmenter.in_box(image, episode.start.box))
    seen: list[tuple[View, Searched]] = []
    checked = lost = 0
    for searched in episode.searches:
        yield
        if outline := following.follow(searched.frame.pixels()):
            seen.append((View(searched.frame, outline.box, searched.time, outline), searched))
            lost = 0
            if episode.label in _names_at(outline.box, searched):
                checked = len(seen)
        elif (lost := lost + 1) > _MOST_LOST:
            break
    views = [episode.start, *(view for view, _ in seen)]
    for end in (len(seen), (checked + len(seen)) // 2):
        if end == checked or (yield from _leads_back(network, views[checked : end + 1])):
            return seen[:end]
    return seen[:checked]


def _leads_back(network: Network, views: list[View]) -> Generator[None, None, bool]:
    first, *between, last = views
    assert last.outline
    following = Following(network, last.frame.pixels(), last.outline)
    for view in between[-2::-2]:
        yield
        following.follow(view.frame.pixels())
    back = following.follow(first.frame.pixels())
    return bool(back and overlap(back.box, first.box) > _SAME_OBJECT)


def _names_at(box: Region, searched: Searched) -> list[str]:
    found = (each for each in searched.found if each.score >= THRESHOLD)
    return [each.label for each in found if overlap(each.box, box) > _SAME_OBJECT]


def _is_missed(view: View, searched: Searched) -> bool:
    """A sliver would teach it to see the object everywhere, and another name may be right."""
    return not _names_at(view.box, searched) and min(view.box[2:]) >= _LEAST_SIDE and view.is_inside
