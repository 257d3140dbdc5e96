"""Answers "where is the mug?" from the frames that come after the question."""

import math
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from cl_learner.errors import InputError
from cl_learner.live.searcher import Sighting

MAX_WAITING = 64
MAX_SECONDS = 3600.0
_SECONDS_FOR_ONE_LOOK = 2.0


@dataclass(frozen=True)
class Answer:
    found: bool
    message: str
    sighting: Sighting | None
    """The last frame that was looked at, with only the objects that were asked for."""


@dataclass(eq=False)
class _Wish:
    label: str
    needs_position: bool
    seconds: float
    asked: float = field(default_factory=time.monotonic)
    future: Future[Answer] = field(default_factory=Future)
    best: Answer = Answer(False, "no frame arrived", None)


class Wanted:
    """For any thread."""

    def __init__(self) -> None:
        self._wishes: list[_Wish] = []
        self._lock = threading.Lock()

    def ask(self, label: str, needs_position: bool, seconds: float) -> Future[Answer]:
        """An empty label means any object. With no seconds, the next search decides."""
        if not 0 <= seconds <= MAX_SECONDS:
            raise InputError(f"timeout must be from 0 to {MAX_SECONDS:.0f} seconds, not {seconds}")
        with self._lock:
            if len(self._wishes) >= MAX_WAITING:
                raise InputError(f"{MAX_WAITING} requests are waiting")
            self._wishes.append(wish := _Wish(label, needs_position, seconds))
        return wish.future

    def show(self, sighting: Sighting) -> None:
        with self._lock:
            for wish in [each for each in self._wishes if each.asked <= sighting.frame.arrived]:
                wish.best = _answer(wish, sighting)
                if wish.best.found or (sighting.searched and not wish.seconds):
                    self._grant(wish)

    def expire(self, now: float = math.inf) -> None:
        with self._lock:
            for wish in list(self._wishes):
                if now - wish.asked > (wish.seconds or _SECONDS_FOR_ONE_LOOK):
                    self._grant(wish)

    def _grant(self, wish: _Wish) -> None:
        self._wishes.remove(wish)
        wish.future.set_result(wish.best)


def _answer(wish: _Wish, sighting: Sighting) -> Answer:
    name = wish.label or "taught object"
    seen = [each for each in sighting.objects if wish.label in ("", each.found.label)]
    fitting = [e for e in seen if e.place or not wish.needs_position]
    if fitting:
        message = f"Found {len(fitting)} x {name}."
    elif seen:
        message = f"a {name} is in view, but has no position: {seen[0].no_position_reason}"
    else:
        message = f"no {name} is in view"
    return Answer(bool(fitting), message, replace(sighting, objects=fitting or seen))
