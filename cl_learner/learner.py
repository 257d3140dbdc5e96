"""The public learner: images and names in, predictions out."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cl_learner.errors import IncompatibleError, InputError
from cl_learner.inputs import Image, check_image, check_label
from cl_learner.prediction import Prediction, predictions
from cl_learner.settings import MACHINE_SETTINGS, Settings, read_config, resolve
from cl_learner.storage.container import blaming
from cl_learner.storage.snapshot import Identity, Snapshot, check_identity, identity_of
from cl_learner.strategies import strategy_class
from cl_learner.strategies.additive.base import AdditiveStrategy
from cl_learner.strategies.base import Samples, State, Strategy


def new_id() -> str:
    # The letter keeps YAML on a command line from reading an id as a number.
    return f"t{uuid.uuid4().hex[:15]}"


class Learner:
    """Learns named classes from H x W x 3 uint8 RGB images. Use it from one thread at a time.

    `config` is a YAML file or a preset's name. Any other keyword is a setting, and overrides it.
    """

    def __init__(
        self, strategy: str | None = None, config: str | Path | None = None, **settings: Any
    ) -> None:
        values = {**(read_config(config) if config else {}), **settings}
        if strategy is not None:
            values["strategy"] = strategy
        resolved = resolve(**values)
        self.strategy: Strategy = strategy_class(resolved.strategy)(resolved)

    @property
    def settings(self) -> Settings:
        return self.strategy.settings

    @property
    def classes(self) -> dict[str, int]:
        """Samples learned, by class name."""
        return self.strategy.classes

    @property
    def takes(self) -> list[str]:
        """The ids that `undo` accepts, oldest first."""
        return self.strategy.takes

    @property
    def identity(self) -> Identity:
        return identity_of(self.settings, self.strategy.fingerprint)

    def learn(self, images: Sequence[Image], labels: Sequence[str]) -> str:
        """Learn one label an image, and return the id that `undo` takes."""
        return self.learn_encoded(self.encode(images, "learn"), labels)

    def end_session(self) -> None:
        """Mark the end of a stretch under the same conditions: the papers' macro-experience."""
        self.strategy.end_session()

    def predict(self, images: Sequence[Image]) -> list[Prediction]:
        return self.predict_encoded(self.encode(images, "predict"))

    def encode(self, images: Sequence[Image], purpose: str = "") -> Samples:
        """The work that `predict_encoded` and `learn_encoded` share; thread-safe by default."""
        if not hasattr(images, "__iter__") or getattr(images, "ndim", 4) != 4:
            raise InputError("expected a list of images; put a single image in a list")
        return self.strategy.encode([check_image(image) for image in images], purpose)

    def predict_encoded(self, samples: Samples) -> list[Prediction]:
        return predictions(self.strategy.classifier(), samples, self.settings)

    def learn_encoded(self, samples: Samples, labels: Sequence[str], take: str = "") -> str:
        """Give the id of an earlier call as `take`, to undo both as one."""
        if isinstance(labels, str) or not hasattr(labels, "__iter__"):
            raise InputError("expected a list of labels, one for each image")
        labels = [check_label(label) for label in labels]
        if len(labels) != len(samples) or not labels:
            raise InputError(f"got {len(samples)} images and {len(labels)} labels to learn")
        if not np.isfinite(samples).all():
            raise InputError("the backbone gave features that are not finite")
        if len({*self.classes, *labels}) > self.settings.max_classes:
            raise InputError(f"that would pass max_classes, which is {self.settings.max_classes}")
        take = take or new_id()
        self.strategy.learn(samples, labels, take)
        return take

    def undo(self, take: str) -> None:
        """Take back what one call of `learn` taught."""
        if take not in self.takes:
            raise InputError(
                f"cannot undo {take!r:.80}: it is unknown, already undone, or too far back "
                f"({len(self.takes)} can be undone; forget removes a whole class)"
            )
        self.strategy.undo(take)

    def forget(self, name: str) -> None:
        self.strategy.forget(self._known_class(name))

    def rename(self, old: str, new: str) -> None:
        """If the class `new` exists, the two are joined."""
        old, new = self._known_class(old), check_label(new)
        if old != new:
            self.strategy.rename(old, new)

    def merge(self, other: "Learner") -> None:
        """Add what the other learner knows. Nothing that both hold counts twice."""
        if not isinstance(other, Learner):
            raise InputError(f"can merge only a Learner, not {type(other).__name__}")
        self.absorb(other.share(self.inventory()), "the other learner")

    def digest(self) -> str:
        """Equal for two learners that have nothing to give each other."""
        return self._additive().ledger.digest()

    def inventory(self) -> State:
        """What this learner holds, so that another's `share` can leave it out."""
        return self._additive().ledger.inventory()

    def share(self, inventory: State) -> State:
        with blaming("the inventory"):
            return {"identity": self.identity, "ledger": self._additive().ledger.export(inventory)}

    def absorb(self, shared: State, source: str) -> None:
        """Merge the result of another learner's `share`."""
        with blaming(source):
            check_identity(self.identity, shared["identity"], source)
            self._additive().merge(shared["ledger"])

    def branch(self, origin: str, sole_heir: bool) -> None:
        """Sign further teaching as `origin`. Only a sole heir may compact what came before."""
        if isinstance(self.strategy, AdditiveStrategy):
            self.strategy.ledger.branch(origin, sole_heir)

    def snapshot(self) -> Snapshot:
        strategy = self.strategy
        return Snapshot(self.settings, strategy.fingerprint, self.classes, strategy.state())

    def save(self, path: str | Path) -> None:
        self.snapshot().write(Path(path))

    @classmethod
    def load(cls, path: str | Path, **settings: Any) -> "Learner":
        """Keywords override stored settings, such as `device` or `weights`."""
        machine = Settings(**{key: settings[key] for key in MACHINE_SETTINGS if key in settings})
        snapshot = Snapshot.read(Path(path), machine.max_snapshot_mb)
        values = snapshot.settings.model_dump(exclude=set(MACHINE_SETTINGS))
        if snapshot.settings.weights and Path(snapshot.settings.weights).expanduser().is_file():
            values["weights"] = snapshot.settings.weights
        learner = cls.restore(snapshot, Settings(**{**values, **settings}))
        # The file may start any number of learners, which must not sign as one.
        learner.branch(new_id(), sole_heir=False)
        return learner

    @classmethod
    def restore(cls, snapshot: Snapshot, settings: Settings) -> "Learner":
        """The very learner of the snapshot. Call `branch` before teaching it anything new."""
        wanted = identity_of(settings, snapshot.fingerprint)
        check_identity(wanted, snapshot.identity, snapshot.source)
        learner = cls.__new__(cls)
        with blaming(snapshot.source):
            learner.strategy = strategy_class(settings.strategy)(settings, snapshot.state)
        check_identity(learner.identity, snapshot.identity, snapshot.source)
        return learner

    def _known_class(self, name: str) -> str:
        name = check_label(name)
        if name not in self.classes:
            raise InputError(f"there is no class named {name!r}")
        return name

    def _additive(self) -> AdditiveStrategy:
        if not isinstance(self.strategy, AdditiveStrategy):
            raise IncompatibleError(
                f"the {self.settings.strategy} strategy cannot merge; analytic, ncm and slda can"
            )
        return self.strategy
