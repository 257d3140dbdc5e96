"""What travels from the node through perception to the trainer."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from cl_learner.inputs import Image, Region
from cl_learner.live.health import Health
from cl_learner.live.takes import Take


@dataclass(eq=False)
class Frame:
    message: Any
    """A sensor_msgs Image or CompressedImage."""
    arrived: float = field(default_factory=time.monotonic)
    samples: dict[Region | None, NDArray] = field(default_factory=dict)
    """Encoded regions, so that a late label costs no second pass through the backbone."""
    refused: bool = False

    @property
    def nbytes(self) -> int:
        return len(self.message.data)


@dataclass(eq=False)
class Lesson:
    """A labelled frame on its way to the backbone."""

    frame: Frame
    label: str
    region: Region | None
    take: Take | None


@dataclass(eq=False)
class Example:
    """An encoded lesson on its way to the learner."""

    sample: NDArray
    label: str
    take: Take | None
    picture: Image | None
    """Only while a bag is recorded."""


@dataclass(eq=False)
class Command:
    """Runs on the trainer's thread, after every lesson that came before it."""

    run: Callable[[], Any]
    future: Future = field(default_factory=Future)


class Backlog:
    """Bounds the lessons under way. Each that enters leaves under exactly one counter."""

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
