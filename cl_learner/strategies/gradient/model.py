"""Trained layers with a growing linear head, its optimizer, and frozen copies for prediction."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cl_learner.errors import TrainingError
from cl_learner.settings import Settings
from cl_learner.strategies.base import State
from cl_learner.strategies.gradient.som import squared_distances
from cl_learner.vision.encoders import Samples
from cl_learner.vision.network import Extractor, extract, torch_device

_PACE = 0.1
"""The backbone moves, so each training sample pulls its class's centre this far."""
_SPREAD_PACE = 0.02
_MARGIN = 1.5


class Prototypes(NamedTuple):
    """Immutable. Distances are squared, between features of length one."""

    centres: dict[str, NDArray]
    spread: float = 0.0
    samples: int = 0

    def updated(self, features: NDArray, labels: Sequence[str]) -> "Prototypes":
        centres, spread, samples = dict(self.centres), self.spread, self.samples
        for point, label in zip(_unit(features), labels, strict=True):
            if label in centres:
                offset, samples = point - centres[label], samples + 1
                spread += max(_SPREAD_PACE, 1 / samples) * (float(offset @ offset) - spread)
                centres[label] = centres[label] + _PACE * offset
            else:
                centres[label] = point.copy()
        return Prototypes(centres, spread, samples)

    def relabelled(self, old: str, new: str | None) -> "Prototypes":
        centres = dict(self.centres)
        if (centre := centres.pop(old, None)) is not None and new is not None:
            centres[new] = (centre + centres.get(new, centre)) / 2
        return self._replace(centres=centres)

    def novelty(self, features: NDArray, margin: float) -> NDArray:
        if not self.centres:
            return np.ones(len(features))
        centres = np.stack(list(self.centres.values()))
        nearest = squared_distances(_unit(features), centres).min(1).clip(0)
        return nearest / (nearest + _MARGIN * margin * self.spread + 1e-6)


def _unit(features: NDArray) -> NDArray:
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-12)


_TENSOR_OVERHEAD = 160


def to_array(tensor: Tensor) -> NDArray:
    return tensor.detach().to("cpu", copy=True).numpy()


@dataclass(frozen=True)
class Outputs:
    """A copy of a model, which gives features and probabilities."""

    labels: Sequence[str]
    extractor: nn.Module
    head: Tensor

    def __call__(self, samples: Samples) -> tuple[NDArray, NDArray]:
        features = extract(self.extractor, samples)
        return to_array(features), to_array((features @ self.head.T).softmax(1))


@dataclass(frozen=True)
class PrototypeClassifier:
    outputs: Outputs
    prototypes: Prototypes
    novelty_margin: float

    @property
    def labels(self) -> Sequence[str]:
        return self.outputs.labels

    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        features, scores = self.outputs(samples)
        return scores, self.prototypes.novelty(features, self.novelty_margin)


class Model:
    """Row j of the head belongs to `labels[j]`. Spare rows await new classes. There is no bias."""

    def __init__(self, settings: Settings, extractor: Any, extractor_lr: float) -> None:
        self.settings = settings
        self.device = torch_device(settings)
        self.extractor = extractor.to(self.device)
        self._rates = (extractor_lr, settings.head_lr)
        self.labels: list[str] = []
        self.prototypes = Prototypes({})
        self.set_head(torch.zeros(settings.head_rows, self.extractor.dimension))
        self.trained = [weight for weight in self.extractor.parameters() if weight.requires_grad]
        self.optimizer = self._new_optimizer()

    @staticmethod
    def of_backbone(settings: Settings, pretrained: bool = True) -> "Model":
        extractor = Extractor(settings, settings.weights, pretrained)
        extractor.prepare_training(settings)
        return Model(settings, extractor.placed_on(torch_device(settings)), settings.backbone_lr)

    def set_head(self, weights: Tensor) -> None:
        self.head = nn.Parameter(weights.detach().to(self.device, copy=True))

    def admit(self, labels: Sequence[str], samples: Sequence[NDArray] | Samples = ()) -> None:
        """Give each new class a row: zero, unless its samples are given to start it from."""
        for label in dict.fromkeys(labels):
            if label in self.labels:
                continue
            self.labels.append(label)
            if len(self.labels) > len(self.head):
                self._replace_head(nn.functional.pad(self.head, (0, 0, 0, 1)))
            own = [each for each, name in zip(samples, labels, strict=False) if name == label]
            self.head.data[len(self.labels) - 1] = self._first_row(np.stack(own)) if own else 0

    def remove(self, label: str) -> None:
        row = self.labels.index(label)
        del self.labels[row]
        spare = torch.zeros_like(self.head[:1])
        self._replace_head(torch.cat([self.head[:row], self.head[row + 1 :], spare]))

    def rows(self, labels: Sequence[str]) -> Tensor:
        return torch.tensor([self.labels.index(label) for label in labels], device=self.device)

    def features(self, samples: Samples) -> Tensor:
        return self.extractor.train()(torch.tensor(samples, device=self.device))

    def note_positions(self, features: Tensor, labels: Sequence[str]) -> None:
        self.prototypes = self.prototypes.updated(to_array(features), labels)

    def cross_entropy(self, features: Tensor, labels: Sequence[str]) -> Tensor:
        self.note_positions(features, labels)
        return nn.functional.cross_entropy(features @ self.head.T, self.rows(labels))

    def step(self, loss: Tensor, rate_scale: float = 1.0) -> None:
        if not loss.isfinite():
            raise TrainingError("the loss is not finite; the update was rolled back")
        loss.backward()
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_([*self.trained, self.head], self.settings.clip_norm)
        for group, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_scale
        self.optimizer.step()
        self.optimizer.zero_grad()

    def check_outputs(self, samples: Samples) -> None:
        """A last step can ruin the weights without any loss having shown it."""
        if not (extract(self.extractor, samples[:1]) @ self.head.T).isfinite().all():
            raise TrainingError("the outputs are not finite; the update was rolled back")

    def reset_optimizer(self) -> None:
        self.optimizer = self._new_optimizer()

    def outputs(self) -> Outputs:
        head = self.head.detach()[: len(self.labels)].clone()
        return Outputs(tuple(self.labels), copy.deepcopy(self.extractor), head)

    def classifier(self) -> PrototypeClassifier:
        return PrototypeClassifier(self.outputs(), self.prototypes, self.settings.novelty_margin)

    def state_bytes(self, more_classes: int) -> int:
        """The most that `state` could take."""
        moments = 2 if self.settings.optimizer == "adam" else int(self.settings.momentum > 0)
        tensors = self.extractor.state_dict().values()
        rows = (len(self.head) + more_classes) * self.extractor.dimension
        values = sum(tensor.numel() for tensor in tensors) + 2 * rows
        values += moments * (sum(weight.numel() for weight in self.trained) + rows)
        return 4 * values + _TENSOR_OVERHEAD * len(tensors) * (1 + 2 * moments)

    def state(self) -> State:
        moments = self.optimizer.state_dict()["state"]
        centres, spread, samples = self.prototypes
        return {
            "labels": list(self.labels),
            "prototypes": [centres, spread, samples],
            "head": to_array(self.head),
            "weights": _to_arrays(self.extractor.state_dict()),
            "moments": {str(index): _to_arrays(values) for index, values in moments.items()},
        }

    def restore(self, state: State) -> None:
        self.labels = list(state["labels"])
        self.prototypes = Prototypes(*state["prototypes"])
        self.set_head(torch.tensor(state["head"]))
        self.extractor.load_state_dict(_to_tensors(state["weights"]))
        self.extractor.zero_grad()
        self.reset_optimizer()
        moments = {int(index): _to_tensors(values) for index, values in state["moments"].items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})

    def _first_row(self, samples: Samples) -> Tensor:
        """Level with the row that wins on the newest class's samples."""
        earlier = self.head.data[: len(self.labels) - 1]
        if not len(earlier):
            return torch.zeros_like(self.head.data[0])
        return earlier[(earlier @ extract(self.extractor, samples).mean(0)).argmax()]

    def _replace_head(self, weights: Tensor) -> None:
        self.set_head(weights)
        self.reset_optimizer()

    def _new_optimizer(self) -> torch.optim.Optimizer:
        groups: list[dict] = [{"params": self.trained}, {"params": [self.head]}]
        if self.settings.optimizer == "adam":
            return torch.optim.Adam(groups)
        return torch.optim.SGD(groups, self.settings.head_lr, self.settings.momentum)


def _to_arrays(tensors: dict[str, Tensor]) -> dict[str, NDArray]:
    return {name: to_array(tensor) for name, tensor in tensors.items() if tensor is not None}


def _to_tensors(arrays: dict[str, NDArray]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}
