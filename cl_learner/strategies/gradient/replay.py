"""Online training with the two-level replay memory: `cwr` without its head rule."""

from cl_learner.strategies.base import State
from cl_learner.strategies.gradient.base import Exemplar, GradientStrategy
from cl_learner.strategies.gradient.memory import ReplayMemory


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
