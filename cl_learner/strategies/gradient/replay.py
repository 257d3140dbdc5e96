"""Online training with the two-level replay memory: `cwr` without its head rule."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from cl_learner.settings.strategies import ReplaySettings
from cl_learner.strategies.base import State
from cl_learner.strategies.gradient.base import (
    Exemplar,
    GradientStrategy,
    choose,
    move_count,
    offer,
    relabel,
)

_SHARED_BUFFER = ""
"""The one buffer of an unbalanced memory. No label is empty."""


class ReplayMemory:
    """Replay reads `main`. A session's exemplars gather in `temporary` and move at its end."""

    def __init__(self, settings: ReplaySettings, rng: np.random.Generator) -> None:
        self.settings = settings
        self.rng = rng
        self.main: defaultdict[str, list[Exemplar]] = defaultdict(list)
        self.temporary: defaultdict[str, list[Exemplar]] = defaultdict(list)
        self.seen: Counter[str] = Counter()
        self.sessions_with: Counter[str] = Counter()
        self.session = 1

    def exemplars(self) -> list[Exemplar]:
        return _flatten(self.main) + _flatten(self.temporary)

    def draw(self, count: int) -> list[Exemplar]:
        if not self.settings.replay_at_once:
            return choose(_flatten(self.main), count, self.rng)
        buffers = choose([buffer for buffer in self.main.values() if buffer], count, self.rng)
        if self.settings.replay_batch and buffers:
            # With replacement, so that a class of one photo fills its share too.
            turns = zip(itertools.cycle(buffers), self.rng.random(count))
            return [buffer[int(place * len(buffer))] for buffer, place in turns]
        shares = [len(range(i, count, len(buffers))) for i in range(len(buffers))]
        drawn = (choose(b, share, self.rng) for b, share in zip(buffers, shares, strict=True))
        return [exemplar for exemplars in drawn for exemplar in exemplars]

    def store(self, experience: Sequence[Exemplar]) -> None:
        for exemplar in experience:
            key = exemplar.label if self.settings.balanced_memory else _SHARED_BUFFER
            if key not in self.main:
                self.main[key] = []
                self._shrink_to_budget()
            self.seen[key] += 1
            room = self._main_slots()
            fills_free_slot = self.settings.replay_at_once and len(self.main[key]) < room
            slots = self._temporary_slots(key)
            only_way_in = not slots and not self.main[key]
            at_once = fills_free_slot or only_way_in or not self.settings.temporary_memory
            if self.session == 1 or at_once:
                offer(self.main[key], exemplar, self.seen[key], room, self.rng)
                if only_way_in:
                    self._drop_classes_past_budget()
            else:
                offer(self.temporary[key], exemplar, self.seen[key], slots, self.rng)

    def end_session(self) -> None:
        for key, fresh in self.temporary.items():
            kept = choose(self.main[key], self._main_slots() - len(fresh), self.rng)
            self.main[key] = kept + fresh
        self.temporary.clear()
        self.sessions_with.update(self.seen.keys())
        # Without the temporary memory, the main one is a reservoir over the whole stream.
        if self.settings.temporary_memory:
            self.seen.clear()
        self.session += 1

    def relabel(self, old: str, new: str | None) -> None:
        for buffers in (self.main, self.temporary):
            if _SHARED_BUFFER in buffers:
                buffers[_SHARED_BUFFER] = relabel(buffers[_SHARED_BUFFER], old, new)
            moved = relabel(buffers.pop(old, []), old, new)
            if new is not None and moved:
                buffers[new] += moved
        move_count(self.seen, old, new)
        move_count(self.sessions_with, old, new)
        self._shrink_to_budget()

    def state(self) -> State:
        return {
            "main": {key: list(buffer) for key, buffer in self.main.items()},
            "temporary": {key: list(buffer) for key, buffer in self.temporary.items()},
            "seen": dict(self.seen),
            "sessions_with": dict(self.sessions_with),
            "session": self.session,
        }

    def restore(self, state: State) -> None:
        for name, buffers in (("main", self.main), ("temporary", self.temporary)):
            buffers.clear()
            buffers.update({key: [Exemplar(*p) for p in kept] for key, kept in state[name].items()})
        self.seen = Counter(state["seen"])
        self.sessions_with = Counter(state["sessions_with"])
        self.session = state["session"]

    def _main_slots(self) -> int:
        """The temporary memory never holds more than half as much, so two thirds are ours."""
        settings = self.settings
        budget = (
            settings.memory_size * 2 // 3 if settings.temporary_memory else settings.memory_size
        )
        if not settings.balanced_memory:
            return budget
        share = min(settings.class_slots, budget // max(1, len(self.main)))
        # With one slot a class the temporary memory holds nothing, which frees its third.
        return max(share, min(1, settings.memory_size))

    def _temporary_slots(self, key: str) -> int:
        room = self._main_slots()
        if not self.settings.min_session_slots:
            return room // max(2, self.session)
        # Counting the class's own sessions gives a latecomer the share of an early class.
        share = room // (self.sessions_with[key] + 1)
        return min(room // 2, max(share, self.settings.min_session_slots))

    def _shrink_to_budget(self) -> None:
        room = self._main_slots()
        for buffers, slots in ((self.main, room), (self.temporary, room // 2)):
            for key, buffer in buffers.items():
                if len(buffer) > slots:
                    buffers[key] = choose(buffer, slots, self.rng)

    def _drop_classes_past_budget(self) -> None:
        """With more classes than slots, a random few go without."""
        held = [key for key, buffer in self.main.items() if buffer]
        if (excess := len(held) - self.settings.memory_size) > 0:
            for key in choose(held, excess, self.rng):
                self.main[key] = []


def _flatten(buffers: dict[str, list[Exemplar]]) -> list[Exemplar]:
    return [exemplar for buffer in buffers.values() for exemplar in buffer]


class Replay(GradientStrategy):
    def _start(self) -> None:
        self.replay_memory = ReplayMemory(self.settings, self.rng)

    def _learn_experience(self, experience: list[Exemplar]) -> None:
        self._admit(experience, self.settings.warm_rows)
        self._train(self._mini_batches(experience))
        self.replay_memory.store(experience)
        if 0 < self.settings.session_limit <= self.session_size:
            self._close_session()

    def _mini_batches(self, experience: list[Exemplar]) -> list[list[Exemplar]]:
        settings = self.settings
        first_session = self.sessions_ended == 0
        passes = settings.first_session_passes if first_session else settings.passes
        if not settings.memory_size or (first_session and not settings.replay_at_once):
            return [experience] * passes
        half = (settings.experience_size + 1) // 2
        halves = [experience[start : start + half] for start in range(0, len(experience), half)]
        replayed = settings.replay_batch or half
        return [new + self.replay_memory.draw(replayed) for new in halves * passes]

    def _train(self, mini_batches: list[list[Exemplar]]) -> None:
        for mini_batch in mini_batches:
            self._train_step(mini_batch)

    def _finish_session(self) -> None:
        self.replay_memory.end_session()
        # A short lesson gives too few online steps to set a new class apart from the old ones.
        size = self.settings.replay_batch or self.settings.experience_size
        rehearsal = [self.replay_memory.draw(size) for _ in range(self.settings.session_steps)]
        if any(rehearsal):
            self._train(rehearsal)
            self.model.check_outputs(rehearsal[0][0].sample[None])

    def _relabel(self, old: str, new: str | None) -> None:
        self.replay_memory.relabel(old, new)

    def _memory_state(self) -> State:
        return self.replay_memory.state()

    def _restore_memory(self, state: State) -> None:
        self.replay_memory.restore(state)

    def exemplars(self) -> list[Exemplar]:
        return self.replay_memory.exemplars()
