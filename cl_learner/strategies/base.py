"""The interface that every learning method implements."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from cl_learner.detections import is_background
from cl_learner.inputs import Image
from cl_learner.memory.album import MakeViews
from cl_learner.memory.changes import forgetting
from cl_learner.memory.container import Tree
from cl_learner.memory.lessons import Lesson, feature_rows
from cl_learner.memory.memory import Memory
from cl_learner.settings import Settings
from cl_learner.strategies.boxes import HeadClassifier, KernelClassifier
from cl_learner.vision.encoders import Encoder, Samples

State = Tree


class Classifier(Protocol):
    """A finished model. It never changes, so other threads may use it during training."""

    @property
    def labels(self) -> Sequence[str]: ...

    def classify(self, samples: Samples) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return N x classes probabilities, and N novelties from 0 to 1, unknown above 0.5."""


class Strategy(ABC):
    """Derives a classifier from what is taught. A method that raises leaves its state as it was.

    It hears of each change just before the memory makes it. One that reads all it needs from the
    memory can leave those methods as they are.
    """

    order_matters: ClassVar[bool] = True
    """Whether the order and grouping of samples change the result."""

    fingerprint: str
    """Identifies the pretrained weights."""

    make_views: MakeViews | None = None
    """Set by a method that learns from altered views, so that they can be shared."""

    def __init__(
        self, settings: Settings, encoder: Encoder, memory: Memory, state: State | None = None
    ) -> None:
        """Start afresh, or continue from `state()`."""
        self.settings = settings
        self.encoder = encoder
        self.memory = memory

    @staticmethod
    @abstractmethod
    def open_encoder(settings: Settings) -> Encoder: ...

    @abstractmethod
    def classifier(self) -> Classifier | None:
        """None until there is something to predict with."""

    def box_classifier(
        self, kernel: KernelClassifier, as_boxes: Callable[[str], bool]
    ) -> Classifier:
        """What names proposed boxes. `as_boxes` tells whether a class was taught as boxes."""
        if not (head := self.classifier()):
            return kernel
        # One box of background must count at once, and a head needs many.
        objects = (label for label in kernel.labels if not is_background(label))
        return HeadClassifier(head, kernel, set(filter(as_boxes, objects)))

    def classifier_without(
        self, lessons: Sequence[Lesson], rows: Mapping[str, NDArray] | None = None
    ) -> Classifier | None:
        """A model that never saw these lessons, nor these `rows` of each class, if any can be."""
        return None

    @abstractmethod
    def state(self) -> State:
        """The checkpoint: all that would be slow or impossible to derive from the memory."""

    @abstractmethod
    def state_bytes(self, more_samples: int, more_classes: int) -> int:
        """The most that `state()` could take after learning so much more."""

    @property
    def checkpoint_due(self) -> bool:
        """Whether the last `state()` is too far behind, or holds something that was removed."""
        return False

    @property
    def classes(self) -> dict[str, int]:
        """Samples learned, by class."""
        return self.memory.classes

    @property
    def takes(self) -> list[str]:
        """The takes that can be undone, oldest first, with merged ones before its own."""
        own = self.memory.own_takes
        return [*(take for take in self.memory.by_take if take not in own), *own]

    @property
    def last_take(self) -> str:
        """The newest of its own takes that can be undone, or empty."""
        return self.memory.newest_own_take

    def learn(self, samples: Samples, labels: Sequence[str], take: str) -> None:  # noqa: B027
        """Several calls may add to one take."""

    def end_session(self) -> None: ...  # noqa: B027

    def undo(self, take: str) -> None: ...  # noqa: B027

    def move(self, take: str, new: str) -> None: ...  # noqa: B027

    def forget(self, label: str) -> None: ...  # noqa: B027

    def rename(self, old: str, new: str) -> None: ...  # noqa: B027

    def pictures(self) -> list[tuple[str, Image]]:
        """The pictures that the method itself rehearses, with their labels."""
        return []


_SESSIONS = 20
"""Each session ends in a rehearsal, and a few pictures need many of those."""
_LEAST_SESSION = 20


def train_missing_classes(strategy: Strategy) -> bool:
    """Teach the strategy the classes that only its memory has. Return whether there were any."""
    memory = strategy.memory
    missing = sorted(memory.counts.keys() - strategy.classes.keys())
    kept = []
    for label in missing:
        lessons = memory.by_class[label].values()
        samples = [sample for lesson in lessons for sample in _kept_samples(strategy, lesson)]
        kept += [(label, sample) for sample in samples]
        if not samples:
            memory.apply(forgetting(memory, label))
    # All classes are at hand, so nothing is gained by meeting them one after another.
    random.Random(strategy.settings.seed).shuffle(kept)
    size = min(max(_LEAST_SESSION, len(kept) // _SESSIONS), strategy.settings.session_buffer)
    for start in range(0, len(kept), size):
        labels, session = zip(*kept[start : start + size], strict=True)
        strategy.learn(np.stack(session), labels, take="")
        strategy.end_session()
    return bool(missing)


def _kept_samples(strategy: Strategy, lesson: Lesson) -> NDArray:
    """Its features if it has them, and otherwise its kept pictures."""
    memory, encoder = strategy.memory, strategy.encoder
    if lesson.form == "rows":
        return feature_rows(memory.features(lesson), encoder.shape[0])
    return encoder.encode([picture.sample() for picture in memory.album.of(lesson.id)])
