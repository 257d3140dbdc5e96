"""Classifiers for proposed boxes, most of which hold no taught object at all.

Their samples are those of `encode_with_colours`. docs/methods.md explains them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cl_learner.blas_threads import one_blas_thread
from cl_learner.vision.encoders import COLOURS, Samples

if TYPE_CHECKING:
    from cl_learner.strategies.base import Classifier

_NEIGHBOURS = 128
_SHARPNESS = 2.0
_RIDGE = 0.1
_FLOOR = 0.15
"""Added to every class's output, so that its logarithm stays finite."""
_KNOWN = 0.35
"""The output from which a box counts as its class, were there no other evidence."""
_COLOUR_WEIGHT = 0.4
"""As a share of the backbone's features."""
_DIRECTIONS = 48
_SHRINKAGE = 6.0
_HEAD_SOFTENING = 0.25
"""A trained head is far surer of itself than it should be of boxes that fit badly."""


class Boxes(NamedTuple):
    label: str
    rows: Samples
    shown: bool = True
    """Whether they are of that class, or else known not to be."""


class Negatives:
    """Boxes of no object. Examples are compared by how they differ from these."""

    def __init__(self, rows: Samples) -> None:
        self._centre = rows.mean(0, dtype=np.float32)
        features, colours = np.split(rows - self._centre, [-COLOURS], axis=1)
        self._scales = np.ones(rows.shape[1], np.float32)
        self._scales[-COLOURS:] = (
            _COLOUR_WEIGHT * np.linalg.norm(features) / np.linalg.norm(colours)
        )
        points = _unit((rows - self._centre) * self._scales)
        variances, mixes = np.linalg.eigh(points @ points.T / len(points))
        variances, mixes = variances[-_DIRECTIONS:], mixes[:, -_DIRECTIONS:]
        self._directions = _unit(mixes.T @ points)
        self._damping = 1 - (1 + variances.clip(0) * rows.shape[1] / _SHRINKAGE) ** -0.5
        self.points = self.whitened(rows)

    def whitened(self, rows: Samples) -> NDArray[np.float32]:
        """The ways in which any two boxes differ count for less."""
        centred = np.zeros((len(rows), len(self._centre)), np.float32)
        # A lesson's samples come without colours.
        centred[:, : rows.shape[1]] = rows - self._centre[: rows.shape[1]]
        centred *= self._scales
        return _unit(centred - (centred @ self._directions.T * self._damping) @ self._directions)


@dataclass(frozen=True)
class KernelClassifier:
    """Kernel ridge regression onto the classes, solved for each box on its nearest examples.

    Nothing is fitted beforehand, so a new example counts at once, and far ones do no harm.
    """

    labels: Sequence[str]
    negatives: Negatives
    points: NDArray[np.float32]
    classes: NDArray[np.intp]
    """Of each point: an index into `labels`, or -1 for one of the `negatives`."""
    shown: NDArray[np.bool_]
    """False for a point that is only known not to be its class. It may be another taught object."""

    @classmethod
    @one_blas_thread()
    def of(cls, examples: Sequence[Boxes], negatives: Negatives) -> "KernelClassifier":
        """The points of the `examples` come first, in their order."""
        columns = {
            label: n for n, label in enumerate(sorted({e.label for e in examples if e.shown}))
        }
        points = [*(negatives.whitened(each.rows) for each in examples), negatives.points]
        counts = list(map(len, points))
        classes = np.repeat([*(columns[each.label] for each in examples), -1], counts)
        shown = np.repeat([*(each.shown for each in examples), False], counts)
        return cls(list(columns), negatives, np.concatenate(points), classes, shown)

    def without(self, points: Sequence[int]) -> "KernelClassifier":
        kept = np.ones(len(self.points), bool)
        kept[list(points)] = False
        present = np.unique(self.classes[kept & self.shown])
        kept &= np.isin(self.classes, [*present, -1])
        classes = np.where(self.classes < 0, -1, np.searchsorted(present, self.classes))
        labels = [self.labels[index] for index in present]
        return KernelClassifier(
            labels, self.negatives, self.points[kept], classes[kept], self.shown[kept]
        )

    @one_blas_thread()
    def classify(self, samples: Samples) -> tuple[NDArray, NDArray]:
        support = self.outputs(samples).clip(0) + _FLOOR
        known = _KNOWN + _FLOOR
        return support / support.sum(1, keepdims=True), known / (known + support.max(1))

    def outputs(self, samples: Samples) -> NDArray:
        """For each sample and class: about 1 for an example of it, and 0 for anything unlike."""
        outputs = np.zeros((len(samples), len(self.labels)))
        general = self.shown | (self.classes < 0)
        for cosines, output in zip(
            self.negatives.whitened(samples) @ self.points.T, outputs, strict=True
        ):
            likeliest = self.classes[np.where(self.shown, cosines, -2).argmax()]
            usable = np.where(general | (self.classes == likeliest), cosines, -2)
            near = np.argpartition(-usable, _NEIGHBOURS)[:_NEIGHBOURS]
            gram = _kernel((points := self.points[near]) @ points.T)
            gram[np.diag_indices(_NEIGHBOURS)] += _RIDGE
            weights = np.linalg.solve(gram, _kernel(cosines[near]))
            np.add.at(output, self.classes[near], weights * self.shown[near])
        return outputs


@dataclass(frozen=True)
class HeadClassifier:
    """A strategy's own classifier names a box, and the kernel says whether it is an object."""

    head: "Classifier"
    kernel: KernelClassifier
    trained: Collection[str]
    """The classes that the head has learned as boxes. The kernel stands in for the others."""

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
            said = (said + 1e-12) ** _HEAD_SOFTENING
            scores[:, ours] = said * (scores[:, ours].max(1) / said.max(1))[:, None]
        return scores / scores.sum(1, keepdims=True), novelty


def _kernel(cosines: NDArray) -> NDArray:
    return np.exp(_SHARPNESS * (cosines - 1))


def _unit(rows: NDArray) -> NDArray[np.float32]:
    return (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)).astype(np.float32)
