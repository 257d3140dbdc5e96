"""What is trained above a frozen backbone: a normalised head, and perhaps a small layer below."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from cl_learner.settings import Settings
from cl_learner.strategies.additive.angle_rule import AngleClassifier
from cl_learner.strategies.base import Classifier
from cl_learner.strategies.gradient.model import Model, Outputs
from cl_learner.vision.encoders import FeatureEncoder, Samples
from cl_learner.vision.network import extract

_FEATURE_LENGTH = 16.0
"""The head's rows are at most 1 long, so this turns cosines into logits."""


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Layers this small gain little from more, and idle helpers spin on the backbone's cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Adapter(nn.Module):
    """Centres and normalises stored features. Its residual layer starts as no change."""

    mean: Tensor

    def __init__(self, encoder: FeatureEncoder, hidden_units: int, seed: int) -> None:
        super().__init__()
        (self.dimension,) = encoder.shape
        # All pictures' features point much the same way until this is taken off.
        self.register_buffer("mean", torch.tensor(encoder.ordinary, dtype=torch.float32))
        start = np.random.default_rng(seed).standard_normal((self.dimension, hidden_units))
        trained = hidden_units > 0
        self.down = nn.Parameter(
            torch.tensor(start, dtype=torch.float32) / _FEATURE_LENGTH, trained
        )
        self.up = nn.Parameter(torch.zeros(hidden_units, self.dimension), trained)

    def forward(self, rows: Tensor) -> Tensor:
        features = _FEATURE_LENGTH * functional.normalize(rows.float() - self.mean)
        if not len(self.up):
            return features
        with torch.autocast(rows.device.type, enabled=False):
            changed = features + functional.gelu(features @ self.down) @ self.up
        return _FEATURE_LENGTH * functional.normalize(changed)


class FeatureModel(Model):
    """No row of the head grows past length 1, so an old class cannot outgrow a new one."""

    def __init__(self, settings: Settings, encoder: FeatureEncoder) -> None:
        adapter = Adapter(encoder, settings.adapter_size, settings.seed)
        super().__init__(settings, adapter, settings.adapter_lr)

    def step(self, loss: Tensor, rate_scale: float = 1.0) -> None:
        super().step(loss, rate_scale)
        self.head.data.renorm_(2, 0, 1)

    def note_positions(self, features: Tensor, labels: Sequence[str]) -> None:
        """Its novelty comes from the lessons, so it keeps no prototypes."""

    def _first_row(self, samples: Samples) -> Tensor:
        return functional.normalize(extract(self.extractor, samples).mean(0), dim=0)


@dataclass(frozen=True)
class TrainedClassifier:
    """The trained head names a sample, and `analytic` says whether it resembles that."""

    outputs: Outputs
    analytic: Classifier | None

    @property
    def labels(self) -> Sequence[str]:
        return self.outputs.labels

    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        with one_torch_thread():
            _, scores = self.outputs(samples)
        if not isinstance(self.analytic, AngleClassifier):
            return scores, np.ones(len(samples))
        return scores, self.analytic.novelty_as(samples, [self.labels[i] for i in scores.argmax(1)])
