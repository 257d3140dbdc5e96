"""Collects what a reader finds and what it leaves out, and makes a detection set of it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from cl_learner.errors import ImageError, StreamError
from cl_learner.streams.detection.outlines import affine
from cl_learner.streams.detection.scenes import (
    SHARES,
    Annotation,
    DetectionSet,
    Scene,
    Size,
    could_be_resized,
    taught_labels,
)
from cl_learner.streams.index import DEPTH, FileIndex
from cl_learner.streams.stream import BoxesOn
from cl_learner.streams.summary import left_out, listed, spelling_notes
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


class _Frame(NamedTuple):
    scene: Scene
    picture: Path
    part: str
    described_in: str
    tool: Tool


class Contents:
    def __init__(self, index: FileIndex) -> None:
        self.index = index
        self.labels: list[str] = []
        """In the set's own order, where it has one."""
        self.notes: list[str] = []
        self.seen: set[Path] = set()
        """The pictures that are accounted for."""
        self._frames: defaultdict[Path, list[_Frame]] = defaultdict(list)
        self._left_out: defaultdict[str, list[str]] = defaultdict(list)

    def leave_out(self, reason: str, *names: Path | str) -> None:
        self._left_out[reason] += map(self.index.short, names)

    def part_of(self, picture: Path, file: Path, annotations: Sequence[Annotation]) -> str | None:
        return self.index.part_of(picture, file, {each.label for each in annotations})

    def add(
        self,
        picture: Path,
        part: str | None,
        annotations: Sequence[Annotation],
        described_in: Path | str,
        size: Size | None = None,
        tool: Tool = Tool.UNKNOWN,
        open_picture: Callable[[], IO[bytes]] | None = None,
    ) -> None:
        """A part of None is one that the lists omit. A size with a 0 in it is not stated."""
        self.seen.add(picture)
        if part is None:
            return self.leave_out("frames on no list such as train.txt", picture)
        for other in self._frames[picture]:
            alike = set(other.scene.annotations) == set(annotations)
            if other.part == (part or "train") and (alike or not annotations):
                return self.leave_out("frames that repeat another", picture)
            both = annotations and other.scene.annotations
            if both and not alike and other.described_in != str(described_in):
                raise StreamError(
                    f"{other.described_in} and {described_in} give different boxes to {picture}. "
                    "A picture is missing, or these are two versions: give the one to read"
                )
        opener = open_picture or (lambda: picture.open("rb"))
        scene = Scene(opener, str(picture), annotations, size if size and min(size) > 0 else None)
        self._frames[picture].append(
            _Frame(scene, picture, part or "train", str(described_in), tool)
        )
        return None

    def as_set(self, layout: str, boxes_on: str | None) -> DetectionSet:
        given = self.index.given
        frames = [frame for each in self._frames.values() for frame in each]
        self._check_units(frames)
        self._count_unused(frames)
        tools = [frame.tool for frame in frames]
        scenes = _upright_scenes([frame.scene for frame in frames], tools, boxes_on, self.notes)
        parts: dict[str, list[Scene]] = {"train": [], "val": [], "test": []}
        for frame, scene in zip(frames, scenes, strict=True):
            parts[frame.part].append(scene)
        train, test = self._split(parts)
        taught = taught_labels(train)
        labels = list(dict.fromkeys([*self.labels, *taught]))
        tested = taught_labels(test)
        self.leave_out("classes without a box", *(n for n in labels if n not in taught | tested))
        notes = [*dict.fromkeys(self.notes), *left_out(self._left_out)]
        if not taught:
            raise StreamError(
                " ".join([f"{given}, read as {layout}, has no box to teach.", *notes])
            )
        if untaught := [label for label in tested if label not in taught]:
            notes.append(f"Only the test frames have: {listed(untaught, 50)}.")
        labels = [label for label in labels if label in taught]
        summary = (
            f"Read as {layout}: {len(labels)} classes, {len(train)} frames to teach and "
            f"{len(test)} to test."
        )
        name = given.name if given.is_dir() else given.stem
        return DetectionSet(name, labels, train, test, [summary, *notes, *spelling_notes(labels)])

    def _check_units(self, frames: list[_Frame]) -> None:
        in_pixels = [frame for frame in frames if frame.scene.size != SHARES]
        boxes = [each.box for f in in_pixels for each in f.scene.annotations if not each.ignored]
        if boxes and all(max(box) <= 1 for box in boxes):
            raise StreamError(
                f"{in_pixels[0].described_in}: the boxes must be in pixels, and these are in "
                "shares of the picture, from 0 to 1"
            )

    def _count_unused(self, frames: list[_Frame]) -> None:
        for frame in frames:
            for each in frame.scene.annotations:
                if each.ignored:
                    why = "marked as a crowd or as difficult" if min(each.box[2:]) else "of no size"
                    self.leave_out(f"boxes {why}", frame.picture)
        self.leave_out(
            "pictures that are not annotated or not listed", *self.index.pictures_beside(self.seen)
        )
        self.leave_out(f"folders more than {DEPTH} deep", *self.index.too_deep)

    def _split(self, parts: dict[str, list[Scene]]) -> tuple[list[Scene], list[Scene]]:
        """What to teach and what to test on. No frame is in both."""
        train = parts["train"]
        for part in ("test", "val"):
            both = {scene.source for scene in train} & {scene.source for scene in parts[part]}
            if taught_labels(rest := [scene for scene in train if scene.source not in both]):
                train = rest
                self.leave_out(f"from teaching, as they are {part} frames too", *sorted(both))
            else:
                parts[part] = [scene for scene in parts[part] if scene.source not in both]
                self.leave_out(f"from the {part} frames, as they are taught", *sorted(both))
        test, spare = parts["test"], parts["val"]
        if taught_labels(test):
            why = "validation frames, as there are test frames"
        else:
            test, spare, why = spare, test, "test frames, as none has a box"
        self.leave_out(why, *(scene.source for scene in spare))
        # One part alone, whatever its name, is there to be taught.
        return (train, test) if train else (test, [])


@dataclass(frozen=True)
class _Turned:
    """A photo with an EXIF orientation, which says how to turn the sensor's pixels.

    Some labelling tools obey that and some do not, and some obey it but state the stored size.
    """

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


def _upright_scenes(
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
