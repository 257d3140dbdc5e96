"""Puts the boxes of turned photos on their upright pixels.

A phone stores its sensor's pixels, and an EXIF orientation that says how to turn them. Some
labelling tools obey that and some do not, and some obey it but write down the stored size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

import numpy as np

from cl_learner.errors import ImageError, StreamError
from cl_learner.streams.detection.outlines import affine
from cl_learner.streams.detection.scenes import Scene, Size, could_be_resized
from cl_learner.streams.options import BoxesOn
from cl_learner.streams.summary import listed
from cl_learner.vision.boxes import corners_of
from cl_learner.vision.files import stored_shape

_OVERHANG = 1.02
_TRANSPOSED, _MIRRORED, _FLIPPED = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)


class Tool(Enum):
    """What is known of the tool that wrote a file."""

    UNKNOWN = auto()
    DRAWS_UPRIGHT = auto()
    STATES_ITS_SIZE = auto()
    """It states the size that it showed. It draws upright, but its early versions did not."""


@dataclass(frozen=True)
class _Turned:
    scene: Scene
    stored: Size
    orientation: int

    @property
    def upright(self) -> Size:
        """The size when upright, at the scale that the boxes were drawn at."""
        size = self.stored[::-1] if self.orientation in _TRANSPOSED else self.stored
        stated = self.scene.size or size
        return stated[::-1] if could_be_resized(stated[::-1], size) and self._is_oblong else stated

    @property
    def _is_oblong(self) -> bool:
        return self.orientation in _TRANSPOSED and not could_be_resized(
            self.stored, self.stored[::-1]
        )

    def evidence(self, tool: Tool) -> BoxesOn | None:
        """Only a quarter turn of an oblong photo leaves any."""
        if tool is Tool.DRAWS_UPRIGHT or (self._is_oblong and self.scene.size == self.upright):
            return BoxesOn.UPRIGHT
        if not self._is_oblong:
            return None
        reach = corners_of([each.box for each in self.scene.annotations])[:, 2:].max(0) / _OVERHANG
        fits_upright, fits_stored = all(reach <= self.upright), all(reach <= self.upright[::-1])
        if fits_upright != fits_stored:
            return BoxesOn.UPRIGHT if fits_upright else BoxesOn.STORED
        return BoxesOn.STORED if tool is Tool.STATES_ITS_SIZE and self.scene.size else None

    def placed(self, boxes_on: BoxesOn) -> Scene:
        if boxes_on is BoxesOn.UPRIGHT:
            return replace(self.scene, size=self.upright)
        width, height = self.upright
        mirror, flip = self.orientation in _MIRRORED, self.orientation in _FLIPPED
        matrix = affine(1 - 2 * mirror, 1 - 2 * flip, width * mirror, height * flip)
        if self.orientation in _TRANSPOSED:
            matrix = matrix @ np.eye(3)[[1, 0, 2]]
        annotations = [each.moved(matrix) for each in self.scene.annotations]
        return replace(self.scene, annotations=annotations, size=self.upright)


def upright_scenes(
    scenes: Sequence[Scene], tools: Sequence[Tool], told: str | None, notes: list[str]
) -> list[Scene]:
    """A photo that does not show which pixels were drawn on follows the others, if they agree."""
    turned = {index: photo for index, scene in enumerate(scenes) if (photo := _turned(scene))}
    found = {n: BoxesOn(told) if told else photo.evidence(tools[n]) for n, photo in turned.items()}
    seen = set(filter(None, found.values()))
    placed, unclear = list(scenes), []
    names: dict[BoxesOn, list[str]] = {}
    for index, photo in turned.items():
        usual = seen or ({BoxesOn.UPRIGHT} if tools[index] is Tool.STATES_ITS_SIZE else set())
        if boxes_on := found[index] or (min(usual) if len(usual) == 1 else None):
            placed[index] = photo.placed(boxes_on)
            names.setdefault(boxes_on, []).append(Path(photo.scene.source).name)
        else:
            unclear.append(photo.scene.source)
    if unclear:
        raise StreamError(
            f"{listed(unclear, 3)}: turned by an EXIF orientation, and the annotations do not show "
            "whether the labelling tool obeyed it. Give --boxes-on upright if it showed the photos "
            "as a phone does, or else --boxes-on stored"
        )
    notes += [
        f"Photos with an EXIF orientation, whose boxes were read on the {boxes_on.value} pixels "
        f"(see --boxes-on): {len(photos)} ({listed(photos)})."
        for boxes_on, photos in names.items()
    ]
    return placed


def _turned(scene: Scene) -> _Turned | None:
    if not scene.annotations:
        return None
    try:
        with scene.open_picture() as file:
            size, orientation = stored_shape(file)
    except (ImageError, OSError):
        return None  # Loading it names the fault.
    return _Turned(scene, size, orientation) if orientation > 1 else None
