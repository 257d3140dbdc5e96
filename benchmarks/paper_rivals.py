"""The papers' rivals that Avalanche lacks, on the network, optimizer and batches of our own.

docs/papers.md says where each departs from its paper.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional

from cl_learner.inputs import Image
from cl_learner.memory.memory import Memory
from cl_learner.memory.store import Store
from cl_learner.prediction import Prediction, predictions
from cl_learner.settings import Settings
from cl_learner.strategies.base import Classifier
from cl_learner.strategies.gradient.base import Exemplar, GradientStrategy, choose, unzip
from cl_learner.strategies.gradient.finetune import SessionStrategy
from cl_learner.strategies.gradient.model import Outputs, to_array
from cl_learner.vision.encoders import Samples
from cl_learner.vision.network import extract


class Rival(SessionStrategy):
    """Behind Learner's methods. It is never saved, so what it adds to the state stays out of it."""

    def __init__(self, settings: Settings, strength: float) -> None:
        super().__init__(settings, self.open_encoder(settings), Memory(Store()))
        self.strength = strength
        self.kept: list[Exemplar] = []
        self.former: Outputs | None = None
        """The model as the last session left it."""

    def learn(self, images: list[Image], labels: list[str]) -> None:
        GradientStrategy.learn(self, self.encoder.encode(images), labels, take="")

    def predict(self, images: list[Image]) -> list[Prediction]:
        return predictions(self.classifier(), self.encoder.encode(images), self.settings)

    def _online_batches(self, experience: list[Exemplar]) -> list[list[Exemplar]]:
        """As for `cwr`: half of the experience, and as many from the memory."""
        half = (self.settings.experience_size + 1) // 2 if self.kept else len(experience)
        halves = (experience[start : start + half] for start in range(0, len(experience), half))
        return [new + choose(self.kept, half, self.rng) for new in halves]

    def _logits(self, samples: Samples, labels: Sequence[str]) -> Tensor:
        features = self.model.features(samples)
        self.model.note_positions(features, labels)
        return features @ self.model.head.T

    def _former_logits(self, samples: Samples) -> Tensor:
        return extract(self.former.extractor, samples) @ self.former.head.T

    def _unit_features(self, exemplars: Sequence[Exemplar]) -> NDArray:
        return to_array(functional.normalize(extract(self.model.extractor, unzip(exemplars)[0])))

    def _herded(self, candidates: Sequence[Exemplar]) -> list[Exemplar]:
        """An equal share of the memory for each class."""
        share, chosen = self.settings.memory_size // len(self.model.labels), []
        for own in by_label(candidates).values():
            chosen += [own[index] for index in herding(self._unit_features(own), share)]
        return chosen


def by_label(exemplars: Sequence[Exemplar]) -> dict[str, list[Exemplar]]:
    groups = defaultdict(list)
    for exemplar in exemplars:
        groups[exemplar.label].append(exemplar)
    return groups


def herding(features: NDArray, count: int) -> list[int]:
    """Each pick brings the mean of the picks nearest to the mean of all."""
    chosen: list[int] = []
    for size in range(1, min(count, len(features)) + 1):
        means = (features + features[chosen].sum(0)) / size
        gaps = np.linalg.norm(means - features.mean(0), axis=1)
        gaps[chosen] = np.inf
        chosen.append(int(gaps.argmin()))
    return chosen


class Prs(Rival):
    """Partitioning reservoir sampling (Kim, Jeong and Kim, 2020). The strength is its rho."""

    def _start(self) -> None:
        super()._start()
        self.seen: Counter[str] = Counter()

    def _learn_experience(self, experience: list[Exemplar]) -> None:
        self._admit(experience)
        for batch in self._online_batches(experience):
            self._train_step(batch)
        for exemplar in experience:
            self.store(exemplar)

    def store(self, exemplar: Exemplar) -> None:
        self.seen[exemplar.label] += 1
        size = self.settings.memory_size
        if len(self.kept) < size:
            self.kept.append(exemplar)
            return
        powers = {label: count**self.strength for label, count in self.seen.items()}
        quotas = {label: size * power / sum(powers.values()) for label, power in powers.items()}
        if self.rng.random() < quotas[exemplar.label] / self.seen[exemplar.label]:
            self.kept.append(exemplar)
            held = Counter(each.label for each in self.kept)
            excess = {label: n - quotas[label] for label, n in held.items() if n > quotas[label]}
            loser = list(excess)[self.rng.choice(len(excess), p=softmax(list(excess.values())))]
            del self.kept[self.rng.choice([i for i, e in enumerate(self.kept) if e.label == loser])]

    def _finish_session(self) -> None:
        """It knows no sessions."""


@dataclass(frozen=True)
class NearestMean:
    labels: Sequence[str]
    outputs: Outputs
    means: NDArray

    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        return softmax(self.outputs(samples)[0] @ self.means.T, axis=1), np.zeros(len(samples))


class Icarl(Rival):
    """iCaRL (Rebuffi et al., 2017) for classes that recur. The strength weighs its distillation.

    The original distils an old class in place of its label, so it could learn nothing more of it.
    """

    def _learn_experience(self, experience: list[Exemplar]) -> None:
        self._admit(experience)
        self.buffer += experience
        for batch in self._online_batches(experience):
            self.model.step(self._loss(*unzip(batch)))

    def _loss(self, samples: Samples, labels: Sequence[str]) -> Tensor:
        logits = self._logits(samples, labels)
        truth = functional.one_hot(self.model.rows(labels), logits.shape[1]).float()
        loss = functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
        if self.former:
            targets = self._former_logits(samples).sigmoid()
            loss += self.strength * functional.binary_cross_entropy_with_logits(
                logits[:, : targets.shape[1]], targets, reduction="sum"
            )
        return loss / len(labels)

    def _finish_session(self) -> None:
        self.kept, self.former = self._herded(self.kept + self.buffer), self.model.outputs()
        self._empty_buffer()

    def classifier(self) -> Classifier | None:
        if self._classifier is None and self.former:
            groups = by_label(self.kept)
            means = np.stack([self._unit_features(own).mean(0) for own in groups.values()])
            means /= np.linalg.norm(means, axis=1, keepdims=True)
            self._classifier = NearestMean(list(groups), self.former, means)
        return self._classifier


class Eeil(Rival):
    """End-to-end incremental learning (Castro et al., 2018). The strength weighs distillation."""

    TEMPERATURE = 2.0
    BALANCING_RATE = 0.1

    def _loss(self, samples: Samples, labels: Sequence[str]) -> Tensor:
        logits = self._logits(samples, labels)
        loss = functional.cross_entropy(logits, self.model.rows(labels))
        if self.former:
            targets = (self._former_logits(samples) / self.TEMPERATURE).softmax(1)
            softened = logits[:, : targets.shape[1]] / self.TEMPERATURE
            loss += self.strength * functional.cross_entropy(softened, targets)
        return loss

    def _finish_session(self) -> None:
        new, settings = self.buffer, self.settings
        self.buffer = new + self.kept
        self._train_on_buffer()
        balanced = self.kept + self._herded(new)
        if self.former:
            # Its balanced fine-tuning: as few new samples as old ones, at a lower rate.
            self.former = self.model.outputs()
            for _ in range(settings.epochs):
                for samples, labels in self._epoch(balanced):
                    self._step(samples, labels, self.BALANCING_RATE)
            self.model.reset_optimizer()
        self.kept, self.former = self._herded(balanced), self.model.outputs()
        self._empty_buffer()


class MeanImm(Rival):
    """Incremental moment matching (Lee et al., 2017). The strength weighs its L2-transfer.

    Each session trains on from the last one's weights. It predicts with the mean of them all.
    """

    def _start(self) -> None:
        super()._start()
        self.optima: list[list[Tensor]] = []
        self.precisions: list[list[Tensor]] = []

    @property
    def _weights(self) -> list[Tensor]:
        return [*self.model.trained, self.model.head]

    def _loss(self, samples: Samples, labels: Sequence[str]) -> Tensor:
        pairs = zip(self._weights, self.optima[-1], strict=True) if self.optima else ()
        moved = sum((now - then).square().sum() for now, then in pairs)
        return super()._loss(samples, labels) + self.strength * moved

    def _finish_session(self) -> None:
        self._train_on_buffer()
        self.optima.append([weight.detach().clone() for weight in self._weights])
        self.precisions.append(self._precision())
        self._empty_buffer()

    def _precision(self) -> list[Tensor]:
        return [torch.ones_like(weight) for weight in self._weights]

    def classifier(self) -> Classifier | None:
        if self._classifier is None and self.optima:
            merged = copy.deepcopy(self.model)
            for index, weight in enumerate([*merged.trained, merged.head]):
                optima = torch.stack([each[index] for each in self.optima])
                precisions = torch.stack([each[index] for each in self.precisions])
                weight.data.copy_((precisions * optima).sum(0) / precisions.sum(0))
            self._classifier = merged.classifier()
        return self._classifier


class ModeImm(MeanImm):
    """It weighs each session's value of a weight by the diagonal of the Fisher information."""

    def _precision(self) -> list[Tensor]:
        fisher = [torch.full_like(weight, 1e-12) for weight in self._weights]
        for samples, _ in self._epoch(self.buffer):
            # With labels drawn from the model, the cross terms of a batch's gradient average out.
            logits = self.model.features(samples) @ self.model.head.T
            noise = torch.tensor(self.rng.gumbel(size=logits.shape), device=logits.device)
            loss = functional.cross_entropy(logits, (logits + noise).argmax(1), reduction="sum")
            for total, gradient in zip(
                fisher, torch.autograd.grad(loss, self._weights), strict=True
            ):
                total += gradient.square() / len(self.buffer)
        return fisher


RIVALS = {"prs": Prs, "icarl": Icarl, "eeil": Eeil, "mean_imm": MeanImm, "mode_imm": ModeImm}
