"""Classifiers for proposed boxes, most of which hold no taught object at all.

Their samples are those of `encode_with_colours`. docs/methods.md explains them.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cl_learner.blas_threads import one_blas_thread
from cl_learner.detections import is_background
from cl_learner.vision.encoders import COLOURS, Samples
from cl_learner.vision.products import Products

if TYPE_CHECKING:
    from cl_learner.strategies.base import Classifier

_NEIGHBOURS = 128
_SHARPNESS = 2.0
_RIDGE = 0.1
_FLOOR = 0.15
"""Added to every class's output, so that its logarithm stays finite."""
_KNOWN = 0.35
"""The output from which a box counts as its class, were there no other evidence."""
_FEW_PICTURES, _USUAL_PICTURES, _MANY_PICTURES, _EVENING = 4, 8, 24, 0.075
"""A class with more pictures has a close example for more boxes, so its outputs run higher."""
_COLOUR_WEIGHT = 0.4
"""As a share of the backbone's features."""
_DIRECTIONS, _SHRINKAGE, _MOST_ROWS = 64, 5.0, 2048
_HEAD_SOFTENING = 0.25
"""A trained head is far surer of itself than it should be of boxes that fit badly."""


class Boxes(NamedTuple):
    """Those that come from one picture."""

    label: str
    rows: Samples
    shown: bool = True
    """Whether they are of that class, or else known not to be."""
    tracked: bool = False
    """The robot kept it by itself. Such an odd view must not blunt what tells objects apart."""


class Damping:
    """Whitening at low rank: the directions in which some rows vary most count for less."""

    def __init__(self, rows: NDArray[np.float32]) -> None:
        rows = rows[:: len(rows) // _MOST_ROWS + 1]
        # A randomised SVD, as this is redone whenever anything is taught.
        basis = np.random.RandomState(0).randn(rows.shape[1], _DIRECTIONS).astype(np.float32)
        for _ in range(3):
            basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
        variances, mixes = np.linalg.eigh((inside := rows @ basis).T @ inside)
        usual = np.square(rows).sum() / rows.shape[1] + 1e-9
        self._directions = basis @ mixes
        self._shares = 1 - (1 + variances.clip(0) / (_SHRINKAGE * usual)) ** -0.5

    def __call__(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """As unit vectors."""
        return _unit(rows - (rows @ self._directions * self._shares) @ self._directions.T)


class Negatives:
    """Boxes of no object. Examples are compared by how they differ from these."""

    def __init__(self, rows: Samples) -> None:
        self._centre = rows.mean(0, dtype=np.float32)
        features, colours = map(np.linalg.norm, np.split(rows - self._centre, [-COLOURS], axis=1))
        self._scales = np.ones(rows.shape[1], np.float32)
        self._scales[-COLOURS:] = _COLOUR_WEIGHT * features / colours
        self._damping = Damping(_unit((rows - self._centre) * self._scales))
        self.points = self.whitened(rows)

    def whitened(self, rows: Samples) -> NDArray[np.float32]:
        centred = np.zeros((len(rows), len(self._centre)), np.float32)
        # A lesson's samples come without colours.
        centred[:, : rows.shape[1]] = rows - self._centre[: rows.shape[1]]
        return self._damping(centred * self._scales)


@dataclass(frozen=True)
class KernelClassifier:
    """Kernel ridge regression onto the classes, solved for each box on its nearest examples.

    Nothing is fitted beforehand, so a new example counts at once.
    """

    labels: Sequence[str]
    negatives: Negatives
    damping: Damping
    """Of the ways in which the examples of one object differ."""
    points: NDArray[np.float32]
    classes: NDArray[np.intp]
    """Of each point: an index into `labels`, or -1 for one of the `negatives`."""
    shown: NDArray[np.bool_]
    """False for a point that is only known not to be its class. It may be another taught object."""
    gains: NDArray
    """By class. They let one threshold suit classes with few pictures and with many."""
    products: Products

    @classmethod
    @one_blas_thread()
    def of(
        cls, examples: Sequence[Boxes], negatives: Negatives, products: Products
    ) -> "KernelClassifier":
        columns = {
            label: n for n, label in enumerate(sorted({e.label for e in examples if e.shown}))
        }
        parts = [*(negatives.whitened(each.rows) for each in examples), negatives.points]
        points, counts = np.concatenate(parts), list(map(len, parts))
        classes = np.repeat([*(columns[each.label] for each in examples), -1], counts)
        shown = np.repeat([*(each.shown for each in examples), False], counts)
        taught = np.repeat([*(each.shown and not each.tracked for each in examples), False], counts)
        objects = (
            points[taught & (classes == n)] for e, n in columns.items() if not is_background(e)
        )
        damping = Damping(np.concatenate([points[:0], *(own - own.mean(0) for own in objects)]))
        pictures = Counter(each.label for each in examples if each.shown)
        gains = np.array([1.0 if is_background(e) else _gain(pictures[e]) for e in columns])
        points = damping(points)
        return cls(list(columns), negatives, damping, points, classes, shown, gains, products)

    @one_blas_thread()
    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        support = (self.outputs(samples).clip(0) + _FLOOR) * self.gains
        known = _KNOWN + _FLOOR
        return support / support.sum(1, keepdims=True), known / (known + support.max(1))

    def outputs(self, samples: Samples) -> NDArray:
        """For each sample and class: about 1 for an example of it, and 0 for anything unlike."""
        outputs = np.zeros((len(samples), len(self.labels)))
        general = self.shown | (self.classes < 0)
        queries = self.damping(self.negatives.whitened(samples))
        every = np.ascontiguousarray(self.products(self.points, queries).T)
        for cosines, output in zip(every, outputs, strict=True):
            likeliest = self.classes[np.where(self.shown, cosines, -2).argmax()]
            usable = np.where(general | (self.classes == likeliest), cosines, -2)
            near = np.argpartition(-usable, _NEIGHBOURS)[:_NEIGHBOURS]
            gram = _kernel(self.products(points := self.points[near], points))
            gram[np.diag_indices(_NEIGHBOURS)] += _RIDGE
            weights = np.linalg.solve(gram, _kernel(cosines[near]))
            np.add.at(output, self.classes[near], weights * self.shown[near])
        return outputs


@dataclass(frozen=True)
class HeadClassifier:
    """A strategy's own classifier and the kernel have an equal say in a box's name.

    The head alone, which never saw a turned or cut object, loses six points among look-alikes.
    The kernel says whether the box is an object at all.
    """

    head: "Classifier"
    kernel: KernelClassifier
    trained: Collection[str]
    """The classes that the head has learned as boxes. The kernel alone names the others."""

    @property
    def labels(self) -> Sequence[str]:
        return self.kernel.labels

    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        scores, novelty = self.kernel.classify(samples)
        columns = {label: index for index, label in enumerate(self.head.labels)}
        if ours := [i for i, n in enumerate(self.labels) if n in self.trained and n in columns]:
            said = self.head.classify(samples[:, :-COLOURS])[0][
                :, [columns[self.labels[i]] for i in ours]
            ]
            said = np.sqrt((said + 1e-12) ** _HEAD_SOFTENING * scores[:, ours])
            scores[:, ours] = said * (scores[:, ours].max(1) / said.max(1))[:, None]
        return scores / scores.sum(1, keepdims=True), novelty


def _gain(pictures: int) -> float:
    return (_USUAL_PICTURES / np.clip(pictures, _FEW_PICTURES, _MANY_PICTURES)) ** _EVENING


def _kernel(cosines: NDArray) -> NDArray:
    return np.exp(_SHARPNESS * (cosines - 1))


def _unit(rows: NDArray) -> NDArray[np.float32]:
    return (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)).astype(np.float32)
