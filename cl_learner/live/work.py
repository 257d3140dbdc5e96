"""What travels from the node through perception to the trainer."""

import threading
import time
from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from cl_learner.inputs import Image, Region
from cl_learner.live.health import Health
from cl_learner.live.requests import Request
from cl_learner.live.takes import LiveTake
from cl_learner.memory.pictures import Picture


@dataclass(eq=False)
class Frame:
    message: Any
    """A sensor_msgs Image or CompressedImage."""
    camera: str = ""
    arrived: float = field(default_factory=time.monotonic)
    encoded: dict[tuple[str, Region | None], NDArray] = field(default_factory=dict)
    """By recipe and region, so that a late label costs no second pass through the backbone."""
    refused: bool = False

    @property
    def nbytes(self) -> int:
        return len(self.message.data)


@dataclass(eq=False)
class LiveSample:
    """A labelled frame on its way to the encoder."""

    frame: Frame
    label: str
    region: Region | None
    take: LiveTake | None
    """None for a frame that was named on the label topic."""
    box: Region | None = None
    """Where the object was worked out to be, if no region says so."""


@dataclass(eq=False)
class EncodedSample:
    """A sample on its way to the trainer."""

    encoded: NDArray
    recipe: str
    label: str
    take: LiveTake | None
    camera: str
    picture: Picture | None
    """Only if pictures are kept."""
    recorded_image: Image | None
    """Only while a bag is recorded."""

    def goes_with(self, other: "EncodedSample") -> bool:
        return self.take is other.take and self.recipe == other.recipe


@dataclass(eq=False)
class Job:
    """A request, which the trainer answers after every sample that came before it."""

    request: Request
    future: Future = field(default_factory=Future)


class Backlog:
    """Bounds the samples under way. Each that enters leaves under exactly one counter."""

    def __init__(self, limit: int, health: Health) -> None:
        self.limit = limit
        self._health = health
        self._lock = threading.Lock()
        self._waiting: Counter[str] = Counter()

    def __len__(self) -> int:
        with self._lock:
            return self._waiting.total()

    def enter(self, label: str) -> bool:
        with self._lock:
            # The last quarter is kept from any one class, so a flood cannot starve a new one.
            if self._waiting.total() >= self.limit or self._waiting[label] >= 0.75 * self.limit:
                return False
            self._waiting[label] += 1
            return True

    def leave(self, labels: list[str], counter: str) -> None:
        self._health.count(counter, len(labels))
        with self._lock:
            self._waiting -= Counter(labels)
