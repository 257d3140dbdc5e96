"""What the gradient methods share: rollback, undo of the last take, and class edits."""

import json
import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image
from cl_learner.memory.lessons import Lesson, feature_rows, oldest_first
from cl_learner.memory.memory import Memory
from cl_learner.settings import Settings
from cl_learner.strategies.additive.analytic import Analytic
from cl_learner.strategies.base import Classifier, State, Strategy
from cl_learner.strategies.gradient.feature_model import (
    FeatureModel,
    TrainedClassifier,
    one_torch_thread,
)
from cl_learner.strategies.gradient.model import Model
from cl_learner.vision.encoders import Encoder, FeatureEncoder, PixelEncoder, Samples

T = TypeVar("T")

_REMEMBERED_TAKES = 100
_ARRAY_OVERHEAD = 128
_LABEL_MENTIONS = 8
"""The counters and buffers that may be keyed by a class."""


class Exemplar(NamedTuple):
    """Held for training: a picture at the backbone's size, or a frozen backbone's features."""

    label: str
    sample: NDArray


def offer(reservoir: list[T], item: T, seen: int, slots: int, rng: np.random.Generator) -> None:
    """Reservoir sampling. `seen` counts the items offered so far, this one included."""
    if len(reservoir) < slots:
        reservoir.append(item)
    elif (slot := rng.integers(seen)) < len(reservoir):
        reservoir[slot] = item


def choose(items: Sequence[T], count: int, rng: np.random.Generator) -> list[T]:
    """Up to `count` items, without replacement."""
    return [items[i] for i in rng.choice(len(items), min(count, len(items)), replace=False)]


def unzip(exemplars: Sequence[Exemplar]) -> tuple[Samples, list[str]]:
    return np.stack([each.sample for each in exemplars]), [each.label for each in exemplars]


def relabel(exemplars: Sequence[Exemplar], old: str, new: str | None) -> list[Exemplar]:
    """Rename a class's exemplars, or with no new name drop them."""
    if new is None:
        return [each for each in exemplars if each.label != old]
    return [Exemplar(new, each.sample) if each.label == old else each for each in exemplars]


def move_count(counts: Counter[str], old: str, new: str | None) -> None:
    count = counts.pop(old, 0)
    if new is not None and count:
        counts[new] += count


class GradientStrategy(Strategy):
    def __init__(
        self, settings: Settings, encoder: Encoder, memory: Memory, state: State | None = None
    ) -> None:
        super().__init__(settings, encoder, memory)
        self._analytic: Analytic | None = None
        """On frozen features, it tells unknown objects. It has no say in the names."""
        if isinstance(encoder, FeatureEncoder):
            by_angle = settings.changed({"novelty_rule": "angle"})
            self._analytic = Analytic(by_angle, encoder, memory, state and state["line"])
            self.model: Model = FeatureModel(settings, encoder)
        else:
            self.model = Model.of_backbone(settings, pretrained=state is None)
        self.rng = np.random.default_rng(settings.seed)
        self.counts: Counter[str] = Counter()
        self.sessions_ended = 0
        self.session_size = 0
        self._start()
        if state is None:
            state = {"fingerprint": "", "recent_takes": [], "before_take": None}
        else:
            self._restore(state["current"])
        if self._analytic:
            self.fingerprint = self._analytic.fingerprint
        else:
            self.fingerprint = state["fingerprint"] or self.model.extractor.fingerprint()
        self._recent_takes: list[str] = list(state["recent_takes"])
        self._before_take: State | None = state["before_take"]
        self._classifier: Classifier | None = None
        self._corrected = False

    @staticmethod
    def open_encoder(settings: Settings) -> Encoder:
        return (
            Analytic.open_encoder(settings) if settings.frozen_features else PixelEncoder(settings)
        )

    @abstractmethod
    def _start(self) -> None:
        """Create the method's own, empty memory."""

    @abstractmethod
    def _learn_experience(self, experience: list[Exemplar]) -> None: ...

    @abstractmethod
    def _finish_session(self) -> None: ...

    @abstractmethod
    def _relabel(self, old: str, new: str | None) -> None:
        """Rename the class in the method's own memory, or with no new name remove it."""

    @abstractmethod
    def exemplars(self) -> list[Exemplar]:
        """All that the method holds for training."""

    @abstractmethod
    def _memory_state(self) -> State: ...

    @abstractmethod
    def _restore_memory(self, state: State) -> None: ...

    @property
    def classes(self) -> dict[str, int]:
        return dict(self.counts)

    @property
    def takes(self) -> list[str]:
        return self._recent_takes[-1:] if self._before_take else []

    @property
    def last_take(self) -> str:
        return "".join(self.takes)

    @property
    def checkpoint_due(self) -> bool:
        return self._corrected or bool(self._analytic and self._analytic.checkpoint_due)

    def pictures(self) -> list[tuple[str, Image]]:
        return [] if self.settings.frozen_features else list(self.exemplars())

    def learn(self, samples: Samples, labels: Sequence[str], take: str) -> None:
        taught = [Exemplar(label, row.copy()) for label, row in zip(labels, samples, strict=True)]
        size = self.settings.experience_size
        with self._rollback_on_error() as before:
            for start in range(0, len(taught), size):
                experience = taught[start : start + size]
                self.counts.update(each.label for each in experience)
                self.session_size += len(experience)
                self._learn_experience(experience)
            self.model.check_outputs(samples)
        if self._recent_takes[-1:] != [take]:
            # Rolling back a take that another one interrupted would remove only its end.
            self._before_take = before if take and take not in self._recent_takes else None
            self._recent_takes = [*self._recent_takes[-_REMEMBERED_TAKES:], take]

    def end_session(self) -> None:
        if self.session_size:
            with self._rollback_on_error():
                self._close_session()

    def classifier(self) -> Classifier | None:
        if self._classifier is None and self.model.labels:
            if self._analytic:
                self._classifier = TrainedClassifier(
                    self.model.outputs(), self._analytic.classifier()
                )
            else:
                self._classifier = self.model.classifier()
        return self._classifier

    def classifier_without(
        self, lessons: Sequence[Lesson], rows: Mapping[str, NDArray] | None = None
    ) -> Classifier | None:
        """Training cannot be taken out again, so for warnings the closed-form model stands in."""
        return self._analytic.classifier_without(lessons, rows) if self._analytic else None

    def undo(self, take: str) -> None:
        assert self._before_take is not None
        self._restore(self._before_take)
        self._recent_takes.pop()
        self._before_take = self._classifier = None
        self._corrected = True

    def move(self, take: str, new: str) -> None:
        """Roll the last take back, and train on its stored features under the new name."""
        assert self._before_take is not None
        lessons, width = oldest_first(self.memory.lessons_of(take)), self.encoder.shape[0]
        rows = np.concatenate([feature_rows(self.memory.features(each), width) for each in lessons])
        had_ended = not self.session_size
        with self._rollback_on_error():
            self._restore(self._before_take)
            self.learn(rows, [new] * len(rows), take)
            if had_ended:
                self.end_session()
        self._corrected = True

    def forget(self, label: str) -> None:
        if label in self.model.labels:
            self.model.remove(label)
        self._edit_class(label, None)

    def rename(self, old: str, new: str) -> None:
        labels = self.model.labels
        if old in labels and new in labels:
            share = self.counts[old] / (self.counts[old] + self.counts[new])
            head = self.model.head.data
            head[labels.index(new)].lerp_(head[labels.index(old)], share)
            self.model.remove(old)
        elif old in labels:
            labels[labels.index(old)] = new
        self._edit_class(old, new)

    def state(self) -> State:
        self._corrected = False
        return {
            "fingerprint": self.fingerprint,
            "current": self._capture(),
            "recent_takes": list(self._recent_takes),
            "before_take": self._before_take,
            **({"line": self._analytic.state()} if self._analytic else {}),
        }

    def state_bytes(self, more_samples: int, more_classes: int) -> int:
        name = max(map(len, map(json.dumps, self.counts)), default=0) + _ARRAY_OVERHEAD
        # As a pillar, an exemplar has two rows of features too.
        sample = math.prod(self.encoder.shape) * (2 if self.settings.frozen_features else 1)
        exemplar = sample + 8 * self.model.extractor.dimension + 3 * name
        held = (len(self.exemplars()) + min(more_samples, self._room())) * exemplar
        names = (len(self.counts) + more_classes) * _LABEL_MENTIONS * name
        analytic = self._analytic.state_bytes(more_samples, more_classes) if self._analytic else 0
        # The state from before the last take is kept too.
        return analytic + 2 * (self.model.state_bytes(more_classes) + held + names)

    def _room(self) -> int:
        """The most exemplars that the method holds."""
        return max(self.settings.memory_size, self.settings.session_buffer)

    def _close_session(self) -> None:
        self._finish_session()
        self.sessions_ended += 1
        self.session_size = 0

    def _edit_class(self, old: str, new: str | None) -> None:
        move_count(self.counts, old, new)
        self._relabel(old, new)
        self.model.prototypes = self.model.prototypes.relabelled(old, new)
        # Rolling back would bring the old name, and its exemplars, back.
        self._before_take = self._classifier = None
        self._corrected = True

    @contextmanager
    def _rollback_on_error(self) -> Iterator[State]:
        before = self._capture()
        self._classifier = None
        try:
            with one_torch_thread() if self.settings.frozen_features else nullcontext():
                yield before
        except BaseException:
            self._restore(before)
            raise

    def _capture(self) -> State:
        return {
            "model": self.model.state(),
            "rng": self.rng.bit_generator.state,
            "counts": dict(self.counts),
            "sessions_ended": self.sessions_ended,
            "session_size": self.session_size,
            "memory": self._memory_state(),
        }

    def _restore(self, state: State) -> None:
        self.model.restore(state["model"])
        self.rng.bit_generator.state = state["rng"]
        self.counts = Counter(state["counts"])
        self.sessions_ended = state["sessions_ended"]
        self.session_size = state["session_size"]
        self._restore_memory(state["memory"])

    def _admit(self, exemplars: Sequence[Exemplar], warm: bool = False) -> None:
        """A normalised head always starts a new class from its samples."""
        starts_from_samples = warm or self.settings.frozen_features
        samples = [each.sample for each in exemplars] if starts_from_samples else []
        self.model.admit([each.label for each in exemplars], samples)

    def _train_step(self, exemplars: Sequence[Exemplar]) -> None:
        """One online step."""
        samples, labels = unzip(exemplars)
        if self.settings.flip and not self.settings.frozen_features:
            # As in Graffieti et al., the mirror images join the same batch.
            samples, labels = np.concatenate([samples, samples[:, :, ::-1]]), labels * 2
        self.model.step(self.model.cross_entropy(self.model.features(samples), labels))
