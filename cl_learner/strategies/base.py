"""The interface that every learning method implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

from numpy.typing import NDArray

from cl_learner.inputs import Image
from cl_learner.settings import Settings

Samples = NDArray[Any]
"""Encoded images, one a row: features for a frozen backbone, small pictures otherwise."""

State = dict[str, Any]
"""Nested dicts and lists of plain values and arrays. Nobody changes those arrays afterwards."""


class Classifier(Protocol):
    """A finished model. It never changes, so other threads may use it during training."""

    @property
    def labels(self) -> Sequence[str]: ...

    def classify(self, samples: Samples) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return N x classes probabilities, and N novelties from 0 to 1, unknown above 0.5."""


class Strategy(ABC):
    """A method that raises leaves its state as it was. `encode` with no purpose is thread-safe."""

    order_matters: ClassVar[bool] = True
    """Whether the grouping of samples into experiences changes the result."""

    fingerprint: str
    """Identifies the pretrained weights."""

    def __init__(self, settings: Settings, state: State | None = None) -> None:
        """Start afresh, or continue from `state()`."""
        self.settings = settings

    @property
    @abstractmethod
    def classes(self) -> dict[str, int]:
        """Samples learned, by class."""

    @property
    @abstractmethod
    def takes(self) -> list[str]:
        """The takes that can be undone, oldest first."""

    @abstractmethod
    def encode(self, images: Sequence[Image], purpose: str) -> Samples:
        """Work done for one purpose, learn or predict, may be kept for the other."""

    @abstractmethod
    def learn(self, samples: Samples, labels: Sequence[str], take: str) -> None:
        """Several calls may add to one take."""

    @abstractmethod
    def end_session(self) -> None: ...

    @abstractmethod
    def classifier(self) -> Classifier | None:
        """None until there is something to predict with."""

    @abstractmethod
    def undo(self, take: str) -> None: ...

    @abstractmethod
    def forget(self, label: str) -> None: ...

    @abstractmethod
    def rename(self, old: str, new: str) -> None: ...

    @abstractmethod
    def state(self) -> State: ...

    def pictures(self) -> list[tuple[str, Image]]:
        """The pictures in memory, with their labels."""
        return []
