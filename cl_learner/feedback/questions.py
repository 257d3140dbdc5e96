"""Chooses what to ask a person: about one box, the most useful first, and never twice."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from cl_learner.core import Core
from cl_learner.detections import THRESHOLD, Detection
from cl_learner.errors import NoObjectError
from cl_learner.feedback.views import Correction, View
from cl_learner.inputs import Image, Point, Region, clip, crop
from cl_learner.vision.boxes import corners_of, overlap, shares_inside
from cl_learner.vision.drawing import TAUGHT, with_boxes

Reason = Literal["doubtful", "two_names", "new"]

_LEAST_RIVAL, _CLOSE_ODDS = 0.3, 1.0
"""A second name is close if it has that score, and log-odds within so much of the first's."""
_STEADY_SEARCHES = 3
_SAME_THING, _SAME_IF_NAMED_ALIKE = 0.75, 0.6
"""The cosines above which two boxes show one thing. Look-alikes often lie between them."""
_COMPARED_VIEWS, _REMEMBERED_THINGS = 3, 256
_MOST_TRIED = 8
_LEAST_CHANGED = 0.5
"""Of a new thing's box: the share that must lie where the scene changed."""
_LEAST_LENGTH = 0.1
"""As a share of the frame's. What is smaller is not held up: it is a fingertip, or far away."""


@dataclass(frozen=True)
class Question:
    """What is in this box?"""

    reason: Reason
    guesses: tuple[tuple[str, float], ...]
    """The likeliest names with their scores. A new thing has none."""
    views: Sequence[View] = field(repr=False)
    """What an answer teaches. The last is shown."""
    point: Point | None = field(default=None, repr=False)
    """On a new thing. Until that is outlined, its box holds all that changed, the hand too."""
    track: int = field(default=0, repr=False)

    @property
    def box(self) -> Region:
        """In its frame, once that is upright and at most 960 pixels a side."""
        return self.views[-1].box

    @property
    def picture(self) -> Image:
        """The box, drawn in its surroundings."""
        shown = with_boxes(self.views[-1].frame.pixels(), [(self.box, "", TAUGHT)])
        return crop(shown, _surroundings(self.box))

    def answered(self, label: str, part: Region | None = None) -> Correction:
        """`part` is a better box, in the pixels of `picture`."""
        if not part:
            taken_for = self.guesses[0][0] if self.guesses else None
            return Correction(self.views, label, taken_for, self.track)
        (left, top, *_), shown = _surroundings(self.box), self.views[-1]
        x, y, width, height = clip(self.picture, part)
        view = View(shown.frame, (left + x, top + y, width, height), shown.time)
        return Correction([view], label, None)


def doubt_about(seen: Detection, searches: int, sure_score: float) -> tuple[Reason, float] | None:
    """Why a track is worth a question, and how much, from 0 to 1."""
    if searches < _STEADY_SEARCHES:
        return None
    # A mistake costs more the longer the thing stays in view.
    weight = 1 - 1 / searches
    first, second, *_ = *sorted(seen.scores.values(), reverse=True), 0.0
    gap = float(np.subtract(*logit(np.clip([first, second], 0.001, 0.999))))
    if second >= _LEAST_RIVAL and gap < _CLOSE_ODDS:
        return "two_names", weight * (1 - gap / (2 * _CLOSE_ODDS))
    if first < sure_score:
        return "doubtful", weight * (1 - 2 * abs(first - THRESHOLD))
    return None


class Asked:
    """How the things look that a person was asked about, or has corrected."""

    def __init__(self) -> None:
        self._things: deque[tuple[str | None, NDArray]] = deque(maxlen=_REMEMBERED_THINGS)

    def first_new(self, core: Core, candidates: Iterable[Question]) -> Question | None:
        """It then counts as asked. It takes only as many candidates as it tries."""
        for _, candidate in zip(range(_MOST_TRIED), candidates, strict=False):
            question = _outlined(core, candidate, candidate.point) if candidate.point else candidate
            if question and self.add(core, question.answered("")):
                return question
        return None

    def add(self, core: Core, about: Correction) -> bool:
        """Return whether it is a new thing."""
        if not core.finding:
            return True
        views, name = about.views, about.taken_for
        samples = [each.sample() for each in views[:: -(len(views) // _COMPARED_VIEWS or 1)]]
        points = core.finding.examples.negatives.whitened(core.encoder.encode_with_colours(samples))
        # A snapshot with another backbone may have been loaded since.
        is_new = all(
            (earlier @ points.T).max() < (_SAME_IF_NAMED_ALIKE if called == name else _SAME_THING)
            for called, earlier in self._things
            if earlier.shape[1] == points.shape[1]
        )
        if is_new:
            self._things.append((name, points))
        return is_new


def _outlined(core: Core, question: Question, point: Point) -> Question | None:
    assert core.segmenter and core.finding
    image = (changed := question.views[-1]).frame.pixels()
    try:
        outline = core.segmenter.outline(image, point)
    except NoObjectError:
        return None
    inside = shares_inside(corners_of(outline.box), corners_of(changed.box)).item()
    if inside < _LEAST_CHANGED or max(outline.box[2:]) < _LEAST_LENGTH * max(image.shape):
        return None
    # It may have been taught since.
    if any(
        overlap(e.box, outline.box) > 0.5 for e in core.finding.finder().search(image, THRESHOLD)
    ):
        return None
    return replace(question, views=[replace(changed, box=outline.box, outline=outline)])


def _surroundings(box: Region) -> Region:
    """Enough around it for a person to tell what it is."""
    x, y, width, height = box
    margin = max(width, height) // 3
    left, top = max(x - margin, 0), max(y - margin, 0)
    return left, top, x + width + margin - left, y + height + margin - top
