"""Training for several epochs at a session's end, and the two yardsticks built on it."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from cl_learner.inputs import Image
from cl_learner.strategies.base import State
from cl_learner.strategies.gradient.base import Exemplar, GradientStrategy, relabel, unzip
from cl_learner.strategies.gradient.memory import choose, offer
from cl_learner.vision.encoders import Samples
from cl_learner.vision.network import extract


class SessionStrategy(GradientStrategy):
    """Keeps a uniform sample of the session in `buffer`, and trains on it at the end."""

    def _start(self) -> None:
        self.buffer: list[Exemplar] = []
        self.offered = 0

    def _learn_experience(self, experience: list[Exemplar]) -> None:
        for picture in experience:
            self.offered += 1
            offer(self.buffer, picture, self.offered, self.settings.session_buffer, self.rng)

    def _train_on_buffer(self) -> None:
        settings = self.settings
        self.model.admit([picture.label for picture in self.buffer])
        if not (pictures := self._sample()):
            return
        batches = math.ceil(len(pictures) / settings.batch_size)
        epochs = max(1, settings.epochs, math.ceil(settings.session_steps / batches))
        for epoch in range(epochs):
            boosted = self.sessions_ended == 0 and epoch < 0.75 * epochs
            shuffled = choose(pictures, len(pictures), self.rng)
            for start in range(0, len(shuffled), settings.batch_size):
                pixels, labels = unzip(shuffled[start : start + settings.batch_size])
                if settings.flip:
                    mirrored = self.rng.random(len(pixels)) < 0.5
                    pixels[mirrored] = pixels[mirrored][:, :, ::-1]
                rate_scale = settings.first_session_lr_scale if boosted else 1.0
                self.model.step(self._loss(pixels, labels), rate_scale)
        self.model.check_outputs(pixels)
        self.model.reset_optimizer()

    def _loss(self, pixels: Samples, labels: Sequence[str]) -> Tensor:
        return self.model.cross_entropy(self.model.features(pixels), labels)

    def _sample(self) -> list[Exemplar]:
        """The sampling strategies of Tao et al."""
        sampling, count = self.settings.sampling, self.settings.sample_count
        if sampling == "all" or self.sessions_ended == 0 or not self.buffer:
            return self.buffer
        if sampling == "random":
            return choose(self.buffer, count, self.rng)
        pixels, labels = unzip(self.buffer)
        head = self.model.head.detach()[: len(self.model.labels)]
        logits, rows = extract(self.model.extractor, pixels) @ head.T, self.model.rows(labels)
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
        self.buffer = [Exemplar(*picture) for picture in state["buffer"]]
        self.offered = state["offered"]

    def pictures(self) -> list[tuple[str, Image]]:
        return list(self.buffer)


class Naive(SessionStrategy):
    """Fine-tunes on new data alone: the yardstick of forgetting."""

    def _learn_experience(self, experience: list[Exemplar]) -> None:
        if self.settings.epochs:
            super()._learn_experience(experience)
        else:
            self.model.admit([picture.label for picture in experience])
            self._train_step(experience)

    def _finish_session(self) -> None:
        self._train_on_buffer()
        self._empty_buffer()


class Cumulative(SessionStrategy):
    """Trains on everything so far, shuffled: the yardstick of remembering."""

    def _finish_session(self) -> None:
        self._train_on_buffer()
