"""Searches a frame for every class at once."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from cl_learner.blas_threads import one_blas_thread
from cl_learner.detection.cells import Cells, in_whole_cells, search_scale
from cl_learner.detection.detector import LOOKS, Detector, Proposals, propose
from cl_learner.detections import Detection
from cl_learner.inputs import Image
from cl_learner.vision.boxes import Corners, box_of, intersections, overlaps, sizes
from cl_learner.vision.engines import Engine

_LEVELS = ((1.0, 48, 0), (0.5, 12, 40))
"""The frame's scale, the most boxes, and their least size there. The second finds large objects."""

_WEIGHTS = np.array([5.0, 7.3, 3.4, 7.6, -6.0, -7.0])
_BIAS = -10.2
"""For what `_evidence` gives. From a logistic regression on held-out training frames; those had no
look-alikes, so the last is set by hand. The bias leaves 0.2 false boxes a frame when their objects
are pasted into other rooms."""

_CORE_AND_RING = np.array(
    [[0.15, 0.15, 0.85, 0.85], [-0.25, 0, 0, 1], [0, -0.25, 1, 0], [1, 0, 1.25, 1], [0, 1, 1, 1.25]]
)
_SAME_OBJECT_OVERLAP = 0.35
_SAME_OBJECT_INSIDE = 0.7
_RIVAL_OVERLAP = 0.5
_RIVAL_SHARE = 0.5
"""That puts it below the line, so that one object has one name."""


class Finder:
    """It never changes, so any thread may use it."""

    def __init__(self, engine: Engine, detectors: Mapping[str, Detector], size: int) -> None:
        self.labels = list(detectors)
        self._engine = engine
        self._size = size
        self.detectors = list(detectors.values())
        self._heat = np.array([each.heat for each in self.detectors])
        self._offsets = np.array([each.offset[0] for each in self.detectors])

    def search(self, image: Image, min_score: float) -> list[Detection]:
        """The best first."""
        if not self.labels:
            return []
        with one_blas_thread():
            owners, corners, evidence = self._candidates(image)
        odds = evidence @ _WEIGHTS + _BIAS + self._offsets[owners]
        scores = _without_doubles(owners, corners, expit(odds))
        return [
            Detection(box_of(corners[index]), label, score, {label: score})
            for index in np.argsort(-scores, kind="stable")
            for label, score in [(self.labels[owners[index]], float(scores[index]))]
            if score > 0 and score >= min_score
        ]

    def _candidates(self, image: Image) -> tuple[NDArray, Corners, NDArray]:
        height, width = image.shape[:2]
        scale, levels = search_scale(width, height, self._size), []
        for share, most, least_size in _LEVELS:
            pixels, factors = in_whole_cells(image, scale * share)
            cells = Cells(self._engine.run(pixels[None])[0])
            found = propose(cells, self.detectors, cells.maps(self._heat), most)
            corners = (found.corners / factors).clip(0, (width, height) * 2)
            kept = (sizes(found.corners).prod(1) >= least_size**2) & (sizes(corners) >= 1).all(1)
            levels.append((found.owners[kept], corners[kept], self._evidence(cells, found)[kept]))
        owners, corners, evidence = map(np.concatenate, zip(*levels, strict=True))
        return owners, corners, evidence

    def _evidence(self, cells: Cells, found: Proposals) -> NDArray:
        """For each box: its peak's heat, its likeness to the object, how well it fits, the cover
        inside it and around it, and by how much it is more like something else."""
        if not (count := len(found.owners)):
            return np.empty((0, len(_WEIGHTS)))
        present, which = np.unique(found.owners, return_inverse=True)
        detectors = [self.detectors[index] for index in present]
        appearances, every = cells.appearances(found.corners), np.arange(count)
        looks = np.vstack([each.looks for each in detectors])
        likenesses = (appearances @ looks.T).reshape(count, -1, LOOKS).max(2)
        rival, quality = likenesses.max(1), np.empty(count)
        for index, detector in enumerate(detectors):
            own = which == index
            quality[own] = appearances[own] @ detector.quality[:-1] + detector.quality[-1]
            rival[own] = np.maximum(rival[own], (appearances[own] @ detector.decoys.T).max(1))
        maps = cells.maps(np.array([each.cover for each in detectors]))[which, None]
        cover, likeness = cells.means(maps, found.corners, _CORE_AND_RING), likenesses[every, which]
        return np.column_stack(
            [found.heat, likeness, quality, cover[:, 0], cover[:, 1:].mean(1), rival - likeness]
        )


def _without_doubles(owners: NDArray, corners: Corners, scores: NDArray) -> NDArray:
    """A second box on one object gets 0. One that another class has a better claim to gets less."""
    overlap, areas = overlaps(corners, corners), sizes(corners).prod(1)
    inside = intersections(corners, corners) / np.minimum(areas[:, None], areas)
    same_class = owners[:, None] == owners
    doubles = same_class & ((overlap > _SAME_OBJECT_OVERLAP) | (inside > _SAME_OBJECT_INSIDE))
    rivals = ~same_class & (overlap > _RIVAL_OVERLAP)
    shares, waiting = np.ones(len(scores)), np.ones(len(scores), bool)
    for index in np.argsort(-scores, kind="stable"):
        waiting[index] = False
        if shares[index]:
            shares[waiting & doubles[index]] = 0
            shares[waiting & rivals[index] & (shares > 0)] = _RIVAL_SHARE
    return scores * shares
