"""The trainer's queue. Samples leave it in batches, and jobs one at a time, all in order."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from cl_learner.inputs import Image
from cl_learner.live.takes import LiveTake
from cl_learner.memory.pictures import Picture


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
    """Work for the trainer's thread, which does it after every sample that came before it."""

    work: Callable[[], Any]
    durable: bool = True
    """Its answer promises that the learner is safe on disk, so a full disk fails it."""
    ends_session: bool = False
    """If the node stops first, the next start ends the session in its place."""
    changes_detectors: bool = False
    future: Future = field(default_factory=Future)


_TICK_SECONDS = 0.05

Work = Job | list[EncodedSample]


@dataclass(frozen=True)
class Batching:
    """A batch that is not full leaves when either of its times has run out."""

    size: int
    seconds_after_first: float
    seconds_after_last: float


class WorkQueue:
    def __init__(self) -> None:
        self.last_sample_at = 0.0
        self._items: deque[EncodedSample | Job] = deque()
        self._waiting_since = 0.0
        self._wake = threading.Condition()
        self.closed = False

    def __len__(self) -> int:
        return len(self._items)

    @property
    def finished(self) -> bool:
        return self.closed and not self._items

    def put(self, item: EncodedSample | Job) -> None:
        with self._wake:
            if not self._items:
                self._waiting_since = time.monotonic()
            if isinstance(item, EncodedSample):
                self.last_sample_at = time.monotonic()
            self._items.append(item)
            self._wake.notify()

    def get(self, batching: Batching) -> Work | None:
        """None if nothing became ready within a moment."""
        with self._wake:
            if not (work := self._pop_ready(batching)) and not self.closed:
                self._wake.wait(_TICK_SECONDS)
                work = self._pop_ready(batching)
            return work

    def close(self) -> None:
        """From now on no batch waits to fill up."""
        with self._wake:
            self.closed = True
            self._wake.notify()

    def drain(self, batching: Batching) -> list[Work]:
        """After `close`: take all that is left."""
        left = []
        with self._wake:
            while work := self._pop_ready(batching):
                left.append(work)
        return left

    def _pop_ready(self, batching: Batching) -> Work | None:
        if not self._items:
            return None
        if isinstance(first := self._items[0], Job):
            self._items.popleft()
            return first
        batch = self._leading_samples(first, batching.size)
        cannot_grow = len(batch) == batching.size or len(batch) < len(self._items)
        if not (cannot_grow or self.closed or self._overdue(batching)):
            return None
        for _ in batch:
            self._items.popleft()
        return batch

    def _leading_samples(self, first: EncodedSample, most: int) -> list[EncodedSample]:
        batch: list[EncodedSample] = []
        for item in self._items:
            if isinstance(item, Job) or len(batch) == most or not item.goes_with(first):
                break
            batch.append(item)
        return batch

    def _overdue(self, batching: Batching) -> bool:
        now = time.monotonic()
        return (
            now - self._waiting_since > batching.seconds_after_first
            or now - self.last_sample_at > batching.seconds_after_last
        )
