"""Score Avalanche's own strategies with our stream, backbone, memory budget and metric.

    pip install -e '.[avalanche]'
    python benchmarks/avalanche_rivals.py STREAM --config config/bench/cwr_signs.yaml --out DIR

One of our sessions is one Avalanche experience, seen once, in order, in mini-batches of
`experience_size`; or, if the config has `epochs`, shuffled and augmented as for `bocl`. The rivals
are told the numbers of classes and sessions beforehand, as they require. A class not yet taught is
never predicted.
"""

import os

# Avalanche imports wandb. Nothing here logs to it, and this makes sure.
os.environ["WANDB_MODE"] = "disabled"
os.environ["WANDB_ERROR_REPORTING"] = "false"

import argparse
import itertools
import math
import random
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from avalanche import training
from avalanche.benchmarks.scenarios.dataset_scenario import DatasetExperience
from avalanche.benchmarks.utils import AvalancheDataset, _make_taskaware_classification_dataset
from avalanche.training.plugins import (
    EvaluationPlugin,
    ReplayPlugin,
    SupervisedPlugin,
    SynapticIntelligencePlugin,
)
from avalanche.training.storage_policy import ClassBalancedBuffer, ExperienceBalancedBuffer
from torch import Tensor, nn

from cl_learner.errors import LearnerError
from cl_learner.evaluation import Row, RunResult, evaluate
from cl_learner.evaluation.report import write_report
from cl_learner.inputs import Image
from cl_learner.settings import Settings, parse_assignments, read_config, resolve
from cl_learner.strategies.gradient.augmentation import randomly_altered
from cl_learner.strategies.gradient.base import GradientStrategy
from cl_learner.strategies.gradient.feature_model import Adapter
from cl_learner.streams import Stream, hold_out, open_stream
from cl_learner.vision.network import Extractor, torch_device

STRENGTHS = {"slda": 1e-4, "lwf": 1.0, "ewc": 1.0, "si": 0.1, "lwf_replay": 1.0, "si_replay": 0.1}
"""StreamingLDA's shrinkage, LwF's alpha, and the lambdas of EWC and SI."""


@dataclass(frozen=True)
class Answer:
    label: str | None
    score: float
    novelty: float
    known: bool


class ChannelsFirst(nn.Module):
    """Our extractor behind the layout Avalanche assumes: iCaRL mirrors a picture's last axis."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.extractor = Extractor(settings, settings.weights)
        self.extractor.prepare_training(settings)
        self.dimension = self.extractor.dimension
        self._settings, self._rng = settings, np.random.default_rng(settings.seed)

    def forward(self, pixels: Tensor) -> Tensor:
        pixels = pixels.permute(0, 2, 3, 1)
        if self.training and self._settings.epochs:
            altered = randomly_altered(pixels.cpu().numpy(), self._settings, self._rng)
            pixels = torch.from_numpy(altered).to(pixels.device)
        return self.extractor(pixels)


def trained_layers(settings: Settings) -> nn.Module:
    if settings.frozen_features:
        encoder = GradientStrategy.open_encoder(settings)
        return Adapter(encoder, settings.adapter_size, settings.seed)
    return ChannelsFirst(settings)


class Rival:
    """An Avalanche strategy behind Learner's methods. It trains when a session ends."""

    def __init__(self, strategy: Any, settings: Settings, classes: int) -> None:
        self.strategy = strategy
        self._settings = settings
        self._encoder = GradientStrategy.open_encoder(settings)
        self._class_total = classes
        self._classes: dict[str, int] = {}
        self._new_per_session: list[int] = []
        self._samples: list[Tensor] = []
        self._targets: list[int] = []

    def learn(self, images: list[Image], labels: list[str]) -> None:
        self._samples.append(self._encode(images))
        self._targets += [self._classes.setdefault(name, len(self._classes)) for name in labels]

    def end_session(self) -> None:
        if self._targets:
            if self._settings.frozen_features:
                self._start_new_rows()
            shuffle = self._settings.epochs > 0
            self.strategy.train(self._take_experience(), shuffle=shuffle, pin_memory=False)

    @torch.no_grad()
    def predict(self, images: list[Image]) -> list[Answer]:
        names = list(self._classes)
        if not names:
            return [Answer(None, 0.0, 1.0, False) for _ in images]
        logits = self._logits(self._encode(images).to(self.strategy.device))
        scores, best = logits[:, : len(names)].softmax(1).max(1)
        pairs = zip(best.tolist(), scores.tolist(), strict=True)
        return [Answer(names[index], score, 1 - score, True) for index, score in pairs]

    def _logits(self, samples: Tensor) -> Tensor:
        return self.strategy.model.eval()(samples)

    def _encode(self, images: list[Image]) -> Tensor:
        samples = torch.from_numpy(self._encoder.encode(images))
        return samples if self._settings.frozen_features else samples.permute(0, 3, 1, 2)

    @torch.no_grad()
    def _start_new_rows(self) -> None:
        """As in our own normalised head, a new class starts from the first samples at hand."""
        layers, head = self.strategy.model.to(self.strategy.device)
        features = layers(torch.cat(self._samples).to(self.strategy.device))
        at_hand = None if self._settings.epochs else self._settings.experience_size
        for row in range(sum(self._new_per_session), len(self._classes)):
            own = features[torch.tensor(self._targets) == row][:at_hand]
            head.weight[row] = nn.functional.normalize(own.mean(0), dim=0)

    def _take_experience(self) -> DatasetExperience:
        pairs = list(zip(torch.cat(self._samples), self._targets, strict=True))
        dataset = _make_taskaware_classification_dataset(
            pairs, targets=self._targets, task_labels=0
        )
        self._samples, self._targets = [], []
        self._new_per_session.append(len(self._classes) - sum(self._new_per_session))
        experience = DatasetExperience(
            dataset=dataset, current_experience=len(self._new_per_session) - 1
        )
        experience.origin_stream = SimpleNamespace(name="train")
        # iCaRL asks the experience's benchmark which classes are new, and how many will come.
        to_come = self._class_total - len(self._classes)
        experience.benchmark = SimpleNamespace(
            n_classes_per_exp=[*self._new_per_session, to_come],
            classes_order=list(self._classes.values()),
        )
        return experience


class StreamingLda(Rival):
    """Avalanche's StreamingLDA. It knows no sessions, so it learns each batch as it comes."""

    def __init__(
        self, settings: Settings, classes: int, shrinkage: float = STRENGTHS["slda"]
    ) -> None:
        features = trained_layers(settings).requires_grad_(False)
        strategy = training.StreamingLDA(
            slda_model=features,
            criterion=nn.CrossEntropyLoss(),
            input_size=features.dimension,
            num_classes=classes,
            shrinkage_param=shrinkage,
            **common_arguments(settings),
        )
        super().__init__(strategy, settings, classes)

    def learn(self, images: list[Image], labels: list[str]) -> None:
        super().learn(images, labels)
        self.end_session()

    def _logits(self, samples: Tensor) -> Tensor:
        return self.strategy.predict(super()._logits(samples))

    def _start_new_rows(self) -> None:
        """It has no trained head."""


class ShuffledMemory:
    """Turning off the stream's shuffling turns off the memory's too, so this restores it."""

    @property
    def buffer(self) -> AvalancheDataset:
        grouped = super().buffer
        return grouped.subset(torch.randperm(len(grouped)).tolist()) if len(grouped) else grouped


class MemoryBySession(ShuffledMemory, ExperienceBalancedBuffer):
    pass


class MemoryByClass(ShuffledMemory, ClassBalancedBuffer):
    pass


class OnePassReplay(ReplayPlugin):
    """Avalanche repeats a session that is shorter than the memory, which the protocol forbids."""

    def before_training_exp(self, strategy: Any, **options: Any) -> None:
        super().before_training_exp(strategy, **options)
        steps = math.ceil(len(strategy.adapted_dataset) / self.batch_size)
        strategy.dataloader = list(itertools.islice(strategy.dataloader, steps))


def _copy_weights(model: nn.Module, target: dict[str, Any], excluded: set[str]) -> None:
    for name, weight in SynapticIntelligencePlugin.allowed_parameters(model, excluded):
        target[name].data = weight.detach().cpu().flatten().clone()


# On a CPU, Avalanche 0.6's SI keeps views of the live weights, so it never sees them move.
SynapticIntelligencePlugin.extract_weights = staticmethod(_copy_weights)


class PositiveImportances(SupervisedPlugin):
    """A weight that moved against its gradient would otherwise be pushed further by SI."""

    def before_training_exp(self, strategy: Any, **options: Any) -> None:
        for plugin in strategy.plugins:
            if isinstance(plugin, SynapticIntelligencePlugin):
                for importance in plugin.ewc_data[1].values():
                    importance.data.clamp_(min=0)


class Clipping(SupervisedPlugin):
    def __init__(self, norm: float) -> None:
        super().__init__()
        self._norm = norm

    def before_update(self, strategy: Any, **options: Any) -> None:
        if self._norm:
            nn.utils.clip_grad_norm_(strategy.model.parameters(), self._norm)


class UnitRows(SupervisedPlugin):
    """As in our own normalised head, no row grows past length 1."""

    def after_update(self, strategy: Any, **options: Any) -> None:
        strategy.model[1].weight.data.renorm_(2, 0, 1)


def common_arguments(settings: Settings) -> dict[str, Any]:
    return {
        "train_mb_size": settings.batch_size if settings.epochs else settings.experience_size,
        "eval_mb_size": settings.experience_size,
        "train_epochs": settings.epochs or 1,
        "device": torch_device(settings),
        "evaluator": EvaluationPlugin(loggers=[], collect_all=False),
    }


def build(method: str, settings: Settings, stream: Stream, strength: float | None) -> Rival:
    classes = len({sample.label for session in stream.sessions for sample in session})
    if method == "slda":
        return StreamingLda(settings, classes, strength)

    features, frozen = trained_layers(settings), settings.frozen_features
    # CWR* consolidates weights only, so a bias would carry the last session's preferences.
    head = nn.Linear(features.dimension, classes, bias=method != "cwr_star" and not frozen)
    # Our own heads start at zero too.
    for weights in head.parameters():
        nn.init.zeros_(weights)
    groups = [
        {
            "params": features.parameters(),
            "lr": settings.adapter_lr if frozen else settings.backbone_lr,
        },
        {"params": head.parameters(), "lr": settings.head_lr},
    ]
    if settings.optimizer == "adam":
        optimizer = torch.optim.Adam(groups)
    else:
        optimizer = torch.optim.SGD(groups, momentum=settings.momentum)
    plugins = [Clipping(settings.clip_norm), PositiveImportances()]
    plugins += [UnitRows()] if frozen else []
    common = {"optimizer": optimizer, "plugins": plugins, **common_arguments(settings)}
    usual = {"model": nn.Sequential(features, head), "criterion": nn.CrossEntropyLoss(), **common}
    budget, sessions = settings.memory_size, len(stream.sessions)

    def with_replay(strategy: type, memory: type = MemoryByClass, **own: Any) -> Any:
        # What training.Replay builds, but with our mini-batch: half new, half replayed.
        half = max(settings.experience_size // 2, 1)
        plugins.append(OnePassReplay(budget, half, half, storage_policy=memory(budget)))
        return strategy(**own, **usual)

    strategies: dict[str, Callable[[], Any]] = {
        "cwr_star": lambda: training.CWRStar(cwr_layer_name="1", **usual),
        "replay": lambda: with_replay(training.Naive, MemoryBySession),
        "replay_balanced": lambda: with_replay(training.Naive),
        "lwf_replay": lambda: with_replay(training.LwF, alpha=strength, temperature=2),
        "si_replay": lambda: with_replay(training.SynapticIntelligence, si_lambda=strength),
        "lwf": lambda: training.LwF(alpha=strength, temperature=2, **usual),
        "ewc": lambda: training.EWC(ewc_lambda=strength, **usual),
        "si": lambda: training.SynapticIntelligence(si_lambda=strength, **usual),
        "agem": lambda: training.AGEM(
            patterns_per_exp=budget // sessions,
            sample_size=max(budget if settings.epochs else settings.experience_size, sessions),
            **usual,
        ),
        "icarl": lambda: training.ICaRL(
            feature_extractor=features,
            classifier=head,
            memory_size=budget,
            buffer_transform=None,
            fixed_memory=True,
            **common,
        ),
    }
    return Rival(strategies[method](), settings, classes)


METHODS = (
    "slda",
    "cwr_star",
    "replay",
    "replay_balanced",
    "lwf",
    "ewc",
    "si",
    "agem",
    "icarl",
    "lwf_replay",
    "si_replay",
)


def icarl_obstacle(stream: Stream) -> str | None:
    seen: set[str] = set()
    for number, session in enumerate(stream.sessions, 1):
        labels = {sample.label for sample in session}
        if again := labels & seen:
            return (
                f"session {number} brings back {len(again)} earlier classes, and Avalanche's iCaRL "
                "needs each class in one experience only. It picks a class's exemplars when the "
                "class first appears, and its loss replaces the label of an old class with the "
                "previous model's output."
            )
        seen |= labels
    return None


def run(method: str, settings: Settings, stream: Stream, strength: float | None) -> RunResult:
    # We score the rivals ourselves, and its own deprecations are not ours to mend.
    warnings.filterwarnings("ignore", module="avalanche")
    # Avalanche draws from all three global generators.
    random.seed(settings.seed)
    np.random.seed(settings.seed)
    torch.manual_seed(settings.seed)
    result = evaluate(build(method, settings, stream, strength), stream, settings.experience_size)
    if method == "icarl":
        result.notes.append("Unshuffled, iCaRL rehearses its exemplars after a session's pictures.")
    result.settings = {**settings.model_dump(), "strategy": method, "strength": strength}
    return result


def strength_override(text: str) -> tuple[str, float]:
    method, _, value = text.partition("=")
    if method not in STRENGTHS:
        raise argparse.ArgumentTypeError(f"only {', '.join(STRENGTHS)} have a strength")
    return method, float(value)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("stream", help="a folder in any known layout, a bag, or 'synthetic'")
    add("--config", default="bench/cwr_signs", help="a YAML file or a preset's name")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting")
    add("--methods", nargs="+", choices=METHODS, default=METHODS)
    add("--holdout", action="store_true", help="score on held-out training takes, for tuning")
    add(
        "--strength",
        action="append",
        default=[],
        type=strength_override,
        metavar="METHOD=VALUE",
        help=f"repeat it to get a row for each value; the defaults are {STRENGTHS}",
    )
    add("--out", type=Path, required=True, help="the report's folder")
    return parser.parse_args()


def main(arguments: argparse.Namespace) -> None:
    settings = resolve(**{**read_config(arguments.config), **parse_assignments(arguments.set)})
    stream = open_stream(arguments.stream)
    if arguments.holdout:
        stream = hold_out(stream)
    rows = []
    for method in arguments.methods:
        if method == "icarl" and (obstacle := icarl_obstacle(stream)):
            print(f"icarl is left out: {obstacle}")
            continue
        strengths = [value for name, value in arguments.strength if name == method]
        for strength in strengths or [STRENGTHS.get(method)]:
            name = f"Avalanche {method}" + ("" if strength is None else f" ({strength:g})")
            result = run(method, settings, stream, strength)
            rows.append(Row(name, [result]))
            # After every method, so that an interruption keeps the finished ones.
            write_report(rows, arguments.out)
            print(
                f"{name}: AMCA {result.amca or 0:.1f}, final {result.final_accuracy or 0:.1f}, "
                f"{result.learn_seconds:.0f} s of learning",
                *result.problems,
                flush=True,
            )


if __name__ == "__main__":
    try:
        main(parse_arguments())
    except LearnerError as error:
        sys.exit(str(error))
