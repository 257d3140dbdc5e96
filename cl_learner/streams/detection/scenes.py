"""What every detection set becomes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO

import numpy as np

from cl_learner.errors import InputError, StreamError
from cl_learner.inputs import BATCH_BYTES, Box, Image, Region, clip, crop, same_shape
from cl_learner.learner import Learner
from cl_learner.streams.archives import Archive
from cl_learner.streams.detection.outlines import Affine, Mask, Piece, affine, moved_box
from cl_learner.streams.stream import Sample, Stream
from cl_learner.vision.boxes import box_of, corners_of, region_of_box
from cl_learner.vision.files import decode_image_file

Size = tuple[float, float]
"""Width and height."""

SHARES = (1.0, 1.0)
"""The size of a picture whose boxes are in shares of it."""

could_be_resized = partial(same_shape, tolerance=0.02)
"""Exports round a resized picture's sides."""

_HELD_OUT_SHARE = 3
_HELD_OUT_RUN = 5


@dataclass(frozen=True)
class Annotation:
    label: str
    box: Box
    ignored: bool = False
    """A crowd, or marked as difficult: it is neither taught nor scored."""
    outline: tuple[Piece, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def checked(
        cls,
        label: str,
        source: str,
        box: Sequence[float] = (),
        outline: Sequence[Piece] = (),
        ignored: bool = False,
    ) -> "Annotation":
        """Without a box, it gets that of its outline."""
        if outline and not box:
            box = _enclosing([piece.box for piece in outline])
        if len(box) != 4 or not all(abs(value) < 1e9 for value in box) or min(box[2:]) < 0:
            raise StreamError(f"{source}: {list(box)!s:.80} is not a box")
        x, y, width, height = box
        return cls(label, (x, y, width, height), ignored or not (width and height), tuple(outline))

    @classmethod
    def joined(cls, parts: Sequence["Annotation"]) -> "Annotation":
        """One object that was drawn in several shapes."""
        parts = [each for each in parts if not each.ignored] or parts
        outline = tuple(piece for each in parts for piece in each.outline)
        return replace(parts[0], box=_enclosing([each.box for each in parts]), outline=outline)

    @property
    def region(self) -> Region:
        return region_of_box(self.box)

    def mask(self, image: Image) -> Mask | None:
        """For an annotation and a picture from `Scene.load`. None if it has no outline."""
        masks = [piece.mask(*image.shape[:2]) for piece in self.outline]
        return np.any(masks, axis=0) if masks else None

    def moved(self, matrix: Affine) -> "Annotation":
        outline = tuple(piece.moved(matrix) for piece in self.outline)
        return replace(self, box=moved_box(self.box, matrix), outline=outline)


@dataclass(frozen=True)
class Scene:
    """One frame, and what is in it."""

    open_picture: Callable[[], IO[bytes]]
    source: str
    annotations: Sequence[Annotation]
    size: Size | None = None
    """That of the upright picture when the boxes were drawn, where the file says."""

    def load(self) -> tuple[Image, list[Annotation]]:
        """The upright picture, and its annotations in its own pixels."""
        try:
            with self.open_picture() as file:
                image = decode_image_file(file, self.source)
        except OSError as error:
            raise StreamError(f"{self.source}: {error.strerror or error}") from error
        except InputError as error:
            raise StreamError(str(error)) from error
        try:
            scaled = [each.moved(self._scale(image)) for each in self.annotations]
            for each in scaled:
                if not each.ignored:
                    clip(image, each.region)
        except InputError as error:
            raise StreamError(f"{self.source}: {error}") from error
        return image, scaled

    def _scale(self, image: Image) -> Affine:
        height, width = image.shape[:2]
        size = self.size or (width, height)
        if size != SHARES and not could_be_resized(size, (width, height)):
            turned = could_be_resized(size, (height, width))
            raise InputError(
                f"the picture is {width} x {height} when upright, but its boxes were drawn on "
                f"{size[0]:g} x {size[1]:g}"
                + turned
                * ". It was turned since then, or has lost its EXIF orientation"
            )
        return affine(width / size[0], height / size[1])


@dataclass(frozen=True)
class DetectionSet:
    name: str
    labels: Sequence[str]
    """The classes that have a box to teach, in the order of teaching."""
    train: Sequence[Scene]
    test: Sequence[Scene] = ()
    notes: Sequence[str] = ()

    def held_out(self) -> "DetectionSet":
        """Test on a third of the training frames, in runs, as neighbours resemble each other."""
        run = min(_HELD_OUT_RUN, max(1, len(self.train) // 6))
        held = [index // run % _HELD_OUT_SHARE == 1 for index in range(len(self.train))]
        if not any(held):
            raise StreamError(f"{self.name}: nothing can be held out of one frame")
        train = [scene for scene, out in zip(self.train, held, strict=True) if not out]
        test = [scene for scene, out in zip(self.train, held, strict=True) if out]
        note = f"Scored on {len(test)} frames held out of training, not on a test set."
        labels = [label for label in self.labels if label in taught_labels(train)]
        return DetectionSet(f"{self.name} (held out)", labels, train, test, (*self.notes, note))

    def to_test(self, names: Mapping[str, str]) -> "DetectionSet":
        """Its test frames, or else all, with only the boxes that `names` gives a name."""
        test = [
            replace(scene, annotations=_renamed(scene.annotations, names))
            for scene in self.frames_to_test
        ]
        return replace(self, labels=list(names.values()), train=(), test=test)

    @property
    def frames_to_test(self) -> Sequence[Scene]:
        return self.test if taught_labels(self.test) else self.train

    def held_by(self, archive: Archive) -> "DetectionSet":
        """A set that was read from the archive's files, and now keeps them."""

        def held(scenes: Sequence[Scene]) -> list[Scene]:
            return [
                Scene(
                    archive.holding(s.open_picture), archive.named(s.source), s.annotations, s.size
                )
                for s in scenes
            ]

        notes = list(map(archive.named, self.notes))
        return replace(self, train=held(self.train), test=held(self.test), notes=notes)

    def as_stream(self) -> "BoxStream":
        sessions: dict[str, list[Sample]] = {label: [] for label in self.labels}
        for sample in _crops(self.train):
            sessions[sample.label].append(sample)
        test = _crops(self.test)
        return BoxStream(self.name, list(sessions.values()), test, notes=self.notes, scenes=self)


@dataclass(frozen=True, kw_only=True)
class BoxStream(Stream):
    """A detection set for naming: each box is a picture, and each class a session."""

    scenes: DetectionSet
    """The same set, for finding."""


def taught_labels(scenes: Sequence[Scene]) -> dict[str, None]:
    """An ordered set."""
    return {each.label: None for scene in scenes for each in scene.annotations if not each.ignored}


def _renamed(annotations: Sequence[Annotation], names: Mapping[str, str]) -> list[Annotation]:
    return [replace(each, label=names[each.label]) for each in annotations if each.label in names]


def _enclosing(boxes: Sequence[Box]) -> Box:
    corners = corners_of(boxes)
    return box_of(np.concatenate([corners[:, :2].min(0), corners[:, 2:].max(0)]))


def _crops(scenes: Sequence[Scene]) -> list[Sample]:
    return [
        Sample(each.label, partial(_crop, scene, each), scene.source)
        for scene in scenes
        for each in scene.annotations
        if not each.ignored
    ]


def _crop(scene: Scene, annotation: Annotation) -> Image:
    image, (annotation,) = replace(scene, annotations=[annotation]).load()
    # A view would keep the whole frame in RAM.
    return crop(image, annotation.region).copy()


def teach_boxes(learner: Learner, scenes: Sequence[Scene], label: str, take: str = "") -> None:
    """Its boxes alone, as one take: the other objects stand beside it unlabelled."""
    showing = [scene for scene in scenes if any(each.label == label for each in scene.annotations)]
    images: list[Image] = []
    boxes: list[Region] = []
    size = 0
    for scene in showing:
        image, annotations = scene.load()
        boxes += [each.region for each in annotations if each.label == label and not each.ignored]
        images += [image] * (len(boxes) - len(images))
        size += image.nbytes
        if boxes and (size >= BATCH_BYTES or scene is showing[-1]):
            take = learner.learn(images, [label] * len(images), boxes, take=take)
            images, boxes, size = [], [], 0
    learner.end_session()
