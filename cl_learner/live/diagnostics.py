"""Counts, rates and problems, gathered from every thread."""

import ctypes
import gc
import math
import threading
import time
import traceback
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import Protocol

import numpy as np

from cl_learner.errors import LearnerError
from cl_learner.memory.limits import LOSS_KINDS, Loss
from cl_learner.pairing import LABEL_COUNTS
from cl_learner.vision.decode import REFUSALS

COUNTERS = (
    "frames_received",
    "frames_lost",
    "frames_other_camera",
    "frames_predicted",
    "frames_skipped",
    "frames_searched",
    "frames_not_followed",
    "frames_without_depth",
    *(f"frames_{kind}" for kind in (*REFUSALS, "malformed", "bad_region")),
    "labels_received",
    "labels_invalid",
    *LABEL_COUNTS,
    "samples_offered",
    "samples_learned",
    "samples_paused",
    "samples_shed",
    "samples_similar",
    "samples_passed_over",
    "samples_failed",
    *LOSS_KINDS,
    "sessions_ended",
    "changes",
    "detections_unmatched",
    "detections_skipped",
    "boxes_refused",
    "boxes_not_in_pixels",
    "labels_requested",
    "tracked_takes",
    "fleet_pulls",
    "fleet_bytes",
    "fleet_refused",
    "save_failures",
    "worker_errors",
)

_OTHER_TOPIC = "Check the camera's driver, or choose another topic with image:=TOPIC."
_COPY_HEADER = "Copy the image's header into each message, unchanged."

_REMEDIES = {
    "frames_empty": _OTHER_TOPIC,
    "frames_truncated": _OTHER_TOPIC,
    "frames_corrupt": _OTHER_TOPIC,
    "frames_malformed": _OTHER_TOPIC,
    "frames_too_large": "Lower the camera's resolution.",
    "frames_unsupported_encoding": "Give it a colour or grey topic: raw, JPEG or PNG.",
    "frames_bad_region": "Regions and boxes are in the pixels of the image on `image`.",
    "frames_other_camera": "Give each camera its own topic, and its own learner.",
    "labels_unmatched": f"{_COPY_HEADER} For late labels, raise frame_buffer.",
    "labels_duplicate": "Send one label for each frame and region.",
    "labels_ambiguous": "Teach through the action or ~/current_label instead.",
    "samples_paused": "Call ~/set_learning with true.",
    "samples_shed": "Label fewer frames, or raise backlog_limit.",
    "detections_unmatched": f"{_COPY_HEADER} For a slow detector, raise frame_buffer.",
    "boxes_refused": "Raise the detector's threshold.",
    "boxes_not_in_pixels": "Boxes must be in the pixels of the image on `image`.",
}
"""What a user can do about each kind of dropped input, by the name of its counter."""

_RATE_SECONDS = 5
_RECENT = 300
_REPEAT_SECONDS = 10.0
_ERROR_SECONDS = 30.0


class Log(Protocol):
    def info(self, message: str, /) -> object: ...
    def warning(self, message: str, /) -> object: ...
    def error(self, message: str, /) -> object: ...


class Diagnostics:
    def __init__(self, log: Log) -> None:
        self.log = log
        self._lock = threading.Lock()
        self._counts = Counter(dict.fromkeys(COUNTERS, 0))
        self._history: deque[tuple[float, Counter[str]]] = deque([(time.monotonic(), Counter())])
        self._latencies: deque[float] = deque(maxlen=_RECENT)
        self._hits: deque[bool] = deque(maxlen=_RECENT)
        self._said: defaultdict[str, float] = defaultdict(lambda: -math.inf)
        self._error = (-math.inf, "")
        self._warnings: dict[str, tuple[float, str]] = {}

    def count(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self._counts[name] += amount

    def counts(self) -> dict[str, int]:
        with self._lock:
            return dict(self._counts)

    def refuse(self, name: str, reason: object, amount: int = 1) -> None:
        """Count a dropped input, and say why and what to do."""
        self.count(name, amount)
        self.warn(name, f"{name}: {reason}. {_REMEDIES.get(name, '')}".strip())

    def note_losses(self, losses: Iterable[Loss]) -> None:
        for loss in losses:
            self.count(loss.kind, loss.count)
            self.warn(loss.kind, str(loss))

    def warn(self, topic: str, message: str) -> None:
        """It stands for a few seconds, and does not flood the log."""
        with self._lock:
            self._warnings[topic] = (time.monotonic(), message)
        if self._may_say(topic):
            self.log.warning(message)

    def fail(self, error: Exception) -> None:
        self.count("worker_errors")
        expected = isinstance(error, LearnerError)
        self._error = (time.monotonic(), str(error) if expected else repr(error))
        if self._may_say(type(error).__name__):
            self.log.error(str(error) if expected else "".join(traceback.format_exception(error)))

    def error(self) -> str:
        return _recent(*self._error, _ERROR_SECONDS)

    def warning(self) -> str:
        with self._lock:
            return " ".join(
                filter(None, (_recent(*w, _RATE_SECONDS) for w in self._warnings.values()))
            )

    def rates(self) -> dict[str, float]:
        """Each counter's rise a second, over the last few seconds."""
        now, counts = time.monotonic(), Counter(self.counts())
        while len(self._history) > 1 and now - self._history[1][0] > _RATE_SECONDS:
            self._history.popleft()
        then, before = self._history[0]
        self._history.append((now, counts))
        return {name: (counts[name] - before[name]) / max(now - then, 1e-3) for name in counts}

    def add_latency(self, seconds: float) -> None:
        with self._lock:
            self._latencies.append(seconds)

    def latency_ms(self, percentile: float) -> float:
        with self._lock:
            return 1000 * float(np.percentile(self._latencies or [math.nan], percentile))

    def add_hits(self, hits: Iterable[bool]) -> None:
        with self._lock:
            self._hits.extend(hits)

    def accuracy(self) -> float:
        with self._lock:
            return float(np.mean(self._hits or [math.nan]))

    def _may_say(self, topic: str) -> bool:
        now = time.monotonic()
        if now - self._said[topic] < _REPEAT_SECONDS:
            return False
        self._said[topic] = now
        return True


def _recent(when: float, message: str, seconds: float) -> str:
    return message if time.monotonic() - when < seconds else ""


def release_memory() -> None:
    # A pipeline's parts refer to each other. Python looks for such cycles by the number of new
    # objects, not by their size, so dozens of dropped networks would pile up first.
    gc.collect()
    trim_heap()


def trim_heap() -> None:
    """Each thread has a heap of its own, and glibc keeps what was freed in the others."""
    ctypes.CDLL(None).malloc_trim(0)
