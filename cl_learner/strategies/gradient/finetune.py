"""Training for several epochs at a session's end, and the two yardsticks built on it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor, nn

from cl_learner.strategies.base import State
from cl_learner.strategies.gradient.base import (
    Exemplar,
    GradientStrategy,
    choose,
    offer,
    relabel,
    unzip,
)
from cl_learner.vision.augmentation import mirrored_at_random, shifted_at_random
from cl_learner.vision.encoders import Samples
from cl_learner.vision.network import extract


class SessionStrategy(GradientStrategy):
    """Keeps a uniform sample of the session in `buffer`, and trains on it at the end."""

    def _start(self) -> None:
        self.buffer: list[Exemplar] = []
        self.offered = 0

    def _learn_experience(self, experience: list[Exemplar]) -> None:
        for exemplar in experience:
            self.offered += 1
            offer(self.buffer, exemplar, self.offered, self.settings.session_buffer, self.rng)

    def _train_on_buffer(self) -> None:
        settings = self.settings
        self._admit(self.buffer)
        if not (exemplars := self._sample()):
            return
        batches = math.ceil(len(exemplars) / settings.batch_size)
        epochs = max(1, settings.epochs, math.ceil(settings.session_steps / batches))
        for epoch in range(epochs):
            boosted = self.sessions_ended == 0 and epoch < 0.75 * epochs
            for samples, labels in self._epoch(exemplars):
                self._step(samples, labels, settings.first_session_lr_scale if boosted else 1.0)
        self.model.check_outputs(samples)
        self.model.reset_optimizer()

    def _epoch(self, exemplars: Sequence[Exemplar]) -> Iterator[tuple[Samples, list[str]]]:
        shuffled, size = choose(exemplars, len(exemplars), self.rng), self.settings.batch_size
        for start in range(0, len(shuffled), size):
            samples, labels = unzip(shuffled[start : start + size])
            yield self._augmented(samples), labels

    def _augmented(self, samples: Samples) -> Samples:
        """As in Tao et al.'s code. Stored features have no sides or edges."""
        settings = self.settings
        if settings.flip and not settings.frozen_features:
            samples = mirrored_at_random(self.rng, samples)
        if settings.crop_padding and not settings.frozen_features:
            samples = shifted_at_random(self.rng, samples, settings.crop_padding)
        return samples

    def _step(self, samples: Samples, labels: Sequence[str], rate_scale: float) -> None:
        model, prototypes = self.model, self.model.prototypes
        model.step(self._loss(samples, labels), rate_scale)
        if model.prototypes is prototypes and not self.settings.frozen_features:
            # A loss that does without `cross_entropy` would leave everything unknown.
            model.note_positions(extract(model.extractor, samples), labels)

    def _loss(self, samples: Samples, labels: Sequence[str]) -> Tensor:
        return self.model.cross_entropy(self.model.features(samples), labels)

    def _sample(self) -> list[Exemplar]:
        """The sampling strategies of Tao et al."""
        sampling, count = self.settings.sampling, self.settings.sample_count
        if sampling == "all" or self.sessions_ended == 0 or not self.buffer:
            return self.buffer
        if sampling == "random":
            return choose(self.buffer, count, self.rng)
        samples, labels = unzip(self.buffer)
        head = self.model.head.detach()[: len(self.model.labels)]
        logits, rows = extract(self.model.extractor, samples) @ head.T, self.model.rows(labels)
        if sampling == "hard":
            losses = nn.functional.cross_entropy(logits, rows, reduction="none").cpu().numpy()
            return [self.buffer[i] for i in np.argsort(-losses, kind="stable")[:count]]
        wrong = (logits.argmax(1) != rows).nonzero().flatten().tolist()
        return choose([self.buffer[i] for i in wrong], count, self.rng)

    def _empty_buffer(self) -> None:
        self.buffer, self.offered = [], 0

    def _relabel(self, old: str, new: str | None) -> None:
        self.buffer = relabel(self.buffer, old, new)

    def _memory_state(self) -> State:
        return {"buffer": list(self.buffer), "offered": self.offered}

    def _restore_memory(self, state: State) -> None:
        self.buffer = [Exemplar(*exemplar) for exemplar in state["buffer"]]
        self.offered = state["offered"]

    def exemplars(self) -> list[Exemplar]:
        return list(self.buffer)


class Naive(SessionStrategy):
    """Fine-tunes on new data alone: the yardstick of forgetting."""

    def _learn_experience(self, experience: list[Exemplar]) -> None:
        if self.settings.epochs:
            super()._learn_experience(experience)
        else:
            self._admit(experience)
            self._train_step(experience)

    def _finish_session(self) -> None:
        self._train_on_buffer()
        self._empty_buffer()


class Cumulative(SessionStrategy):
    """Trains on everything so far, shuffled: the yardstick of remembering."""

    def _finish_session(self) -> None:
        self._train_on_buffer()
