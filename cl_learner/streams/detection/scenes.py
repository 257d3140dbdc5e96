"""What every detection set becomes."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from cl_learner.errors import InputError, StreamError
from cl_learner.finding.boxes import region_of_box
from cl_learner.inputs import Box, Image, Region, clip, crop
from cl_learner.streams.stream import Sample, Stream

_HELD_OUT_SHARE = 3
_HELD_OUT_RUN = 5


@dataclass(frozen=True)
class Annotation:
    label: str
    box: Box
    ignored: bool = False
    """A crowd, or marked as difficult: it is neither taught nor scored."""

    @classmethod
    def checked(cls, label: str, box: Sequence[float], ignored: bool, source: str) -> "Annotation":
        if len(box) != 4 or not all(abs(value) < 1e9 for value in box) or min(box[2:]) < 0:
            raise StreamError(f"{source}: {list(box)!s:.80} is not a box")
        x, y, width, height = box
        return cls(label, (x, y, width, height), ignored or not (width and height))

    @property
    def region(self) -> Region:
        return region_of_box(self.box)


@dataclass(frozen=True)
class Scene:
    """One frame, and what is in it."""

    read_picture: Callable[[], Image]
    source: str
    annotations: Sequence[Annotation]
    size: tuple[float, float] | None = None
    """The width and height that the boxes were drawn at, where the file says."""

    def load(self) -> tuple[Image, list[Annotation]]:
        """The picture, and its boxes in its own pixels."""
        try:
            image = self.read_picture()
            across, down = self._scale(image)
            scaled = [
                replace(each, box=(x * across, y * down, width * across, height * down))
                for each in self.annotations
                for x, y, width, height in [each.box]
            ]
            for each in scaled:
                if not each.ignored:
                    clip(image, each.region)
        except InputError as error:
            raise StreamError(f"{self.source}: {error}") from error
        return image, scaled

    def _scale(self, image: Image) -> tuple[float, float]:
        height, width = image.shape[:2]
        if not self.size:
            return 1.0, 1.0
        across, down = width / self.size[0], height / self.size[1]
        if self.size != (1, 1) and not math.isclose(across, down, rel_tol=0.02):
            raise InputError(
                f"the picture is {width} x {height} when upright, but its boxes were drawn on "
                f"{self.size[0]:g} x {self.size[1]:g}"
            )
        return across, down


@dataclass
class Contents:
    """What a reader found."""

    parts: defaultdict[str, list[Scene]] = field(default_factory=lambda: defaultdict(list))
    """Under train, val and test."""
    labels: list[str] = field(default_factory=list)
    """In the set's own order, where it has one."""
    notes: list[str] = field(default_factory=list)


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

    def as_stream(self) -> Stream:
        """For naming, not finding: each box is a picture, and each class a session."""
        train = _crops(self.train)
        sessions = [[each for each in train if each.label == label] for label in self.labels]
        return Stream(self.name, sessions, _crops(self.test), notes=self.notes)


def taught_labels(scenes: Sequence[Scene]) -> dict[str, None]:
    """An ordered set."""
    return {each.label: None for scene in scenes for each in scene.annotations if not each.ignored}


def _renamed(annotations: Sequence[Annotation], names: Mapping[str, str]) -> list[Annotation]:
    return [replace(each, label=names[each.label]) for each in annotations if each.label in names]


def _crops(scenes: Sequence[Scene]) -> list[Sample]:
    return [
        Sample(each.label, partial(_crop, scene, index), scene.source)
        for scene in scenes
        for index, each in enumerate(scene.annotations)
        if not each.ignored
    ]


def _crop(scene: Scene, index: int) -> Image:
    image, annotations = scene.load()
    # A view would keep the whole frame in RAM.
    return crop(image, annotations[index].region).copy()
