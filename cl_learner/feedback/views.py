"""Recent views of each track, which a correction or an answer turns into a take."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from cl_learner.core import Core
from cl_learner.detections import Detection
from cl_learner.inputs import Box, Image, Region, crop, shrunk
from cl_learner.memory.commands import Learn
from cl_learner.memory.pictures import Picture
from cl_learner.vision.boxes import box_of, corners_of, region_of_box
from cl_learner.vision.outline import Outline
from cl_learner.vision.thumbnails import jpeg_of

_LONGEST_SIDE = 960
_MOST_VIEWS, _VIEW_SECONDS = 6, 8.0


class HeldFrame:
    """Compressed, as hundreds may be held. Boxes are given in the pixels of the original."""

    def __init__(self, image: Image) -> None:
        self._scale = min(1.0, _LONGEST_SIDE / max(image.shape))
        width, height = (max(1, round(side * self._scale)) for side in image.shape[1::-1])
        self._jpeg = np.frombuffer(jpeg_of(shrunk(image, (width, height))), np.uint8)
        self.size = width, height

    def pixels(self) -> Image:
        bgr = cv2.imdecode(self._jpeg, cv2.IMREAD_COLOR)
        return np.asarray(cv2.cvtColor(np.asarray(bgr), cv2.COLOR_BGR2RGB), np.uint8)

    def region(self, box: Box) -> Region:
        """In its own pixels."""
        corners = (corners_of(box)[0] * self._scale).round()
        low = corners[:2].clip(0, np.subtract(self.size, 1))
        return region_of_box(box_of(np.append(low, corners[2:].clip(low + 1, self.size))))


@dataclass(frozen=True)
class View:
    frame: HeldFrame
    box: Region
    """In the held frame's pixels."""
    time: float
    outline: Outline | None = None

    @property
    def is_inside(self) -> bool:
        """Whether it is clear of the frame's edges."""
        x, y, width, height = self.box
        return bool(min(x, y, *np.subtract(self.frame.size, (x + width, y + height))) > 1)

    def sample(self) -> Image:
        return crop(self.frame.pixels(), self.box)

    def picture(self, whole: bool) -> Picture:
        if self.outline:
            return Picture.of_outline(self.frame.pixels(), self.outline, whole)
        return Picture.of(self.frame.pixels(), self.box, whole)


@dataclass(frozen=True)
class Sighting:
    """What is remembered of one track."""

    last: Detection
    time: float
    views: Sequence[View] = field(repr=False)
    """Spread over its last few seconds, the oldest first."""


def with_view(views: Sequence[View], new: View) -> list[View]:
    """Where there are too many, the one that is closest in time to its neighbours goes."""
    kept = [*(each for each in views if new.time - each.time < _VIEW_SECONDS), new]
    if len(kept) > _MOST_VIEWS:
        times = np.array([each.time for each in kept])
        del kept[1 + int((times[2:] - times[:-2]).argmin())]
    return kept


@dataclass(frozen=True)
class Correction:
    """What a person said of some views."""

    views: Sequence[View]
    label: str
    taken_for: str | None
    """The robot's own name for them. None if they are of no track."""
    track: int = 0
    """Its id, if that was reported."""

    def command(self, core: Core, take: str, robot: str = "") -> Learn:
        settings, encoder = core.settings, core.encoder
        samples = encoder.checked(encoder.encode([each.sample() for each in self.views]))
        pictures = [each.picture(settings.find) for each in self.views if settings.keep_pictures]
        labels, recipe = [self.label] * len(samples), encoder.recipe_name
        return Learn(samples, labels, take, recipe, pictures, robot=robot, corrects=self.taken_for)
