"""What the closed-form methods share: exact undo, forget, rename and merge."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence

import numpy as np

from cl_learner.errors import IncompatibleError
from cl_learner.inputs import Image
from cl_learner.settings import Settings
from cl_learner.strategies.additive.blas_threads import one_blas_thread
from cl_learner.strategies.additive.ledger import Ledger
from cl_learner.strategies.additive.moments import Moments
from cl_learner.strategies.base import Classifier, Samples, State, Strategy
from cl_learner.vision.engines import open_engine
from cl_learner.vision.handover import Handover
from cl_learner.vision.resize import resize_batch

_BATCH = 16


class AdditiveStrategy(Strategy):
    """The model depends only on which samples carry which label, never on their order."""

    order_matters = False

    def __init__(self, settings: Settings, state: State | None = None) -> None:
        super().__init__(settings)
        self.engine = open_engine(settings)
        self.fingerprint = self.engine.fingerprint
        self.ledger = Ledger(self.engine.dimension)
        self._handover = Handover()
        self._take_sizes: dict[str, int] = {}
        self._moments = Moments(self.engine.dimension)
        self._classifier: Classifier | None = None
        if state is not None:
            self.ledger = self.ledger.merged(state["ledger"])
            self.ledger.origins = list(state["origins"])
            self._take_sizes = dict(state["takes"])

    @abstractmethod
    def _solve(self, moments: Moments) -> Classifier: ...

    @property
    def classes(self) -> dict[str, int]:
        return self.ledger.counts()

    @property
    def takes(self) -> list[str]:
        present = {held.take for held in self.ledger.contributions.values()}
        return [take for take in self._take_sizes if take in present]

    def encode(self, images: Sequence[Image], purpose: str) -> Samples:
        # Half precision halves the journal and the fleet's traffic.
        rows = np.empty((len(images), self.engine.dimension), np.float16)
        for start in range(0, len(images), _BATCH):
            pixels = resize_batch(images[start : start + _BATCH], self.settings)
            run = self.engine.run
            batch = self._handover.encode(pixels, purpose, run) if purpose else run(pixels)
            rows[start : start + _BATCH] = batch
        return rows

    def learn(self, samples: Samples, labels: Sequence[str], take: str) -> None:
        # A take that outgrew the window may be partly folded, so it never becomes undoable again.
        is_open = take in self._take_sizes or all(
            held.take != take for held in self.ledger.contributions.values()
        )
        for label in Counter(labels):
            self.ledger.add(label, samples[[name == label for name in labels]], take)
        if is_open:
            self._take_sizes[take] = self._take_sizes.pop(take, 0) + len(labels)
        self._close_old_takes()
        self._classifier = None

    def end_session(self) -> None:
        """Sessions mean nothing here."""

    def classifier(self) -> Classifier | None:
        if self._classifier is None and self.ledger.contributions:
            self._classifier = self._solve_ledger(self.ledger)
        return self._classifier

    def undo(self, take: str) -> None:
        del self._take_sizes[take]
        self.ledger.remove(lambda held: held.take == take)
        self._classifier = None

    def forget(self, label: str) -> None:
        self.ledger.remove(lambda held: held.label == label)
        self._classifier = None

    def rename(self, old: str, new: str) -> None:
        self.ledger.rename(old, new)
        self._classifier = None

    def merge(self, exported: State) -> None:
        merged = self.ledger.merged(exported)
        if len(merged.counts()) > self.settings.max_classes:
            raise IncompatibleError(f"merging would pass max_classes, {self.settings.max_classes}")
        # Solving now refuses statistics that no real samples have, before they are kept.
        self._classifier = self._solve_ledger(merged) if merged.contributions else None
        self.ledger = merged

    def state(self) -> State:
        return {
            "ledger": self.ledger.export(),
            "origins": list(self.ledger.origins),
            "takes": dict(self._take_sizes),
        }

    @one_blas_thread()
    def _solve_ledger(self, ledger: Ledger) -> Classifier:
        self._moments.select(ledger.contributions.values())
        try:
            return self._solve(self._moments)
        except BaseException:
            self._moments = Moments(ledger.dimension)
            raise

    @one_blas_thread()
    def _close_old_takes(self) -> None:
        sizes, settings = self._take_sizes, self.settings
        while len(sizes) > settings.undo_takes or sum(sizes.values()) > settings.undo_frames:
            del sizes[next(iter(sizes))]
        self.ledger.fold(set(sizes))
