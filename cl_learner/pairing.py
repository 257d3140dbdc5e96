"""Pairs labels with the frames that they name, whichever comes first.

A wrong pair teaches a wrong thing, so a label in doubt is counted and dropped.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any, Generic, TypeVar

from cl_learner.inputs import Region

F = TypeVar("F")

Key = tuple[int, str]
"""A header's stamp in nanoseconds, and its frame_id."""

UNMATCHED = "labels_unmatched"
DUPLICATE = "labels_duplicate"
AMBIGUOUS = "labels_ambiguous"
LABEL_COUNTS = (UNMATCHED, DUPLICATE, AMBIGUOUS)
"""Every label is either paired or counted once, under one of these names."""

MAX_WAITING_LABELS = 4096
_JUMP_NS = 1_000_000_000


def key_of(header: Any) -> Key:
    return int(header.stamp.sec) * 1_000_000_000 + int(header.stamp.nanosec), header.frame_id


@dataclass(frozen=True)
class Pair(Generic[F]):
    frame: F
    label: str
    region: Region | None


@dataclass(eq=False)
class _Frame(Generic[F]):
    key: Key
    frame: F
    nbytes: int
    labelled: set[Region | None] = field(default_factory=set)
    in_doubt: bool = False
    """A label with this key may be meant for a frame that is gone, or is yet to come."""
    had_spare_label: bool = False
    is_shrunk: bool = False


@dataclass
class _Label:
    key: Key
    text: str
    region: Region | None
    arrived: float
    frames_before: int
    fate: str = UNMATCHED
    """How it is counted if no frame takes it."""


def _names(wanted: Key, key: Key) -> bool:
    return wanted[0] == key[0] and wanted[1] in ("", key[1])


class Pairer(Generic[F]):
    """Keeps the newest frames, and the labels that wait for theirs. For one thread only.

    `now` and `timeout` are seconds on any steady clock; stamps are never compared with it.
    """

    def __init__(
        self, count: Callable[[str], None], max_frames: int, max_bytes: int, timeout: float
    ) -> None:
        self._count = count
        self._max_frames = max_frames
        self._max_bytes = max_bytes
        self._timeout = timeout
        self._frames: deque[_Frame[F]] = deque()
        self._by_stamp: dict[int, list[_Frame[F]]] = {}
        self._bytes = 0
        self._frames_seen = 0
        self._waiting: deque[_Label] = deque()
        # Frames that a loop's last pass left unlabelled: their labels may still be on the way.
        self._stale_stamps: set[int] = set()
        self._stale_until = 0.0
        self.expiring: Key | None = None
        """While a label is counted for having waited in vain, its key."""

    def add_frame(self, key: Key, frame: F, nbytes: int, now: float) -> list[Pair[F]]:
        self.expire(now)
        twins = [held for held in self._named_by(key) if held.key == key]
        new = _Frame(key, frame, nbytes)
        if self._jumps_back(key):
            self._start_pass(key, now)
        elif twins and key[0] != self._frames[-1].key[0]:
            # A return to an earlier stamp: a loop too short to show as a jump.
            new.in_doubt = any(not twin.labelled for twin in twins)
            self._start_pass(key, now)
        elif twins:
            new.in_doubt = twins[-1].had_spare_label
        self._store(new)
        return self._serve_waiting(key)

    def add_label(self, key: Key, label: str, region: Region | None, now: float) -> list[Pair[F]]:
        self.expire(now)
        new = _Label(key, label, region, now, self._frames_seen)
        if frames := self._named_by(key):
            return self._settle(new, frames)
        if key[0] in self._stale_stamps and now <= self._stale_until:
            self._count(UNMATCHED)
        else:
            self._wait(new)
        return []

    def find(self, key: Key) -> F | None:
        """Return the one frame with this key, or None if there is none or there are several."""
        frames = self._named_by(key)
        return frames[0].frame if len(frames) == 1 and not frames[0].in_doubt else None

    def shrink(self, spared: int, smaller: Callable[[F], F], nbytes: Callable[[F], int]) -> None:
        """Hold all but the newest few frames in a smaller form."""
        older = islice(reversed(self._frames), spared, None)
        for held in takewhile(lambda each: not each.is_shrunk, older):
            held.frame, held.is_shrunk = smaller(held.frame), True
            self._bytes += nbytes(held.frame) - held.nbytes
            held.nbytes = nbytes(held.frame)

    def expire(self, now: float) -> None:
        """Count the labels that have waited for longer than the timeout."""
        while self._waiting and now - self._waiting[0].arrived > self._timeout:
            self.expiring = self._waiting[0].key
            self._count(self._waiting.popleft().fate)
        self.expiring = None

    def mismatch(self, key: Key) -> str:
        """Why no single frame has this key, in words."""
        stamp, frame_id = key
        if not self._frames:
            return "no frame has arrived"
        if same_stamp := self._by_stamp.get(stamp):
            theirs = same_stamp[0].key[1]
            if len(same_stamp) == 1 and frame_id not in ("", theirs):
                return f"the frame_id is {frame_id!r:.80}, and the camera's is {theirs!r:.80}"
            return "several frames have that stamp"
        if not stamp:
            return "the stamp is 0"
        gap = min((stamp - held for held in self._by_stamp), key=abs) / 1e9
        if stamp < min(self._by_stamp):
            return f"the stamp is {-gap:.3g} s before the oldest frame that is kept"
        return f"the stamp differs from the nearest frame's by {abs(gap):.3g} s"

    def clear(self) -> None:
        """Drop every frame, and count every waiting label."""
        self._frames.clear()
        self._by_stamp.clear()
        self._bytes = 0
        self._stale_stamps = set()
        while self._waiting:
            self._count(self._waiting.popleft().fate)

    def _named_by(self, key: Key) -> list[_Frame[F]]:
        return [held for held in self._by_stamp.get(key[0], ()) if _names(key, held.key)]

    def _jumps_back(self, key: Key) -> bool:
        return bool(self._frames) and self._frames[-1].key[0] - key[0] > _JUMP_NS

    def _start_pass(self, first: Key, now: float) -> None:
        """Clear all but the labels that came just ahead of the new pass's first frame."""
        early: list[_Label] = []
        for _ in range(len(self._waiting)):
            label = self._waiting.popleft()
            if early or (label.frames_before == self._frames_seen and _names(label.key, first)):
                label.fate = UNMATCHED
                early.append(label)
            else:
                self._count(label.fate)
        unlabelled = {held.key[0] for held in self._frames if not held.labelled}
        self.clear()
        self._waiting.extend(early)
        self._stale_stamps, self._stale_until = unlabelled, now + self._timeout

    def _store(self, new: _Frame[F]) -> None:
        self._frames.append(new)
        self._by_stamp.setdefault(new.key[0], []).append(new)
        self._bytes += new.nbytes
        self._frames_seen += 1
        while len(self._frames) > 1 and (
            len(self._frames) > self._max_frames or self._bytes > self._max_bytes
        ):
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        old = self._frames.popleft()
        self._bytes -= old.nbytes
        same_stamp = self._by_stamp[old.key[0]]
        same_stamp.remove(old)
        if not same_stamp:
            del self._by_stamp[old.key[0]]
        elif not old.labelled:
            for held in same_stamp:
                held.in_doubt |= held.key == old.key

    def _wait(self, label: _Label) -> None:
        self._waiting.append(label)
        if len(self._waiting) > MAX_WAITING_LABELS:
            self._count(self._waiting.popleft().fate)

    def _serve_waiting(self, key: Key) -> list[Pair[F]]:
        pairs: list[Pair[F]] = []
        waiting, self._waiting = self._waiting, deque()
        for label in waiting:
            if label.fate == DUPLICATE:
                self._count(DUPLICATE)
            elif _names(label.key, key):
                pairs += self._settle(label, self._named_by(label.key))
            else:
                self._waiting.append(label)
        return pairs

    def _settle(self, label: _Label, frames: list[_Frame[F]]) -> list[Pair[F]]:
        candidates = frames if len(frames) == 1 else [held for held in frames if not held.labelled]
        several_cameras = any(held.key != frames[0].key for held in frames)
        if len(candidates) != 1 or several_cameras or candidates[0].in_doubt:
            frames[-1].had_spare_label = True
            self._count(AMBIGUOUS)
            return []
        target = candidates[0]
        if label.region in target.labelled:
            target.had_spare_label = True
            self._refuse_repeat(label)
            return []
        target.labelled.add(label.region)
        self._stale_stamps = set()
        return [Pair(target.frame, label.text, label.region)]

    def _refuse_repeat(self, label: _Label) -> None:
        if label.key[0] == self._frames[-1].key[0]:
            self._count(DUPLICATE)
        else:
            # It may open a loop's next pass, ahead of its frame. The next frame tells.
            label.fate = DUPLICATE
            self._wait(label)
