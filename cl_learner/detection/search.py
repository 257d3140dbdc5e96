"""Searches a frame with every class's detector at once, for boxes that are worth naming."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from cl_learner.blas_threads import one_blas_thread
from cl_learner.detection.cells import CellEncoder, Cells, in_whole_cells, search_scale
from cl_learner.detection.detector import Detector, Peaks, propose
from cl_learner.detections import Detection
from cl_learner.inputs import Image
from cl_learner.vision.boxes import box_of, intersections, overlaps, shares_inside, sizes

_LEVELS = ((1.0, 1.0, 0), (0.5, 0.25, 28), (0.25, 0.06, 40))
"""The frame's scale, its share of the peaks, and a box's least size there."""
_LEAST_PEAKS, _PEAKS_A_CLASS, _MOST_PEAKS = 32, 2, 112
"""Look-alike classes all answer to one object, so more classes need more peaks."""

_WEIGHTS = np.array([5.0, 7.3, 3.4, 7.6, -6.0])
_BIAS = -10.2
"""For what `_evidence` gives. From a logistic regression on held-out training frames."""
_CORE_AND_RING = np.array(
    [[0.15, 0.15, 0.85, 0.85], [-0.25, 0, 0, 1], [0, -0.25, 1, 0], [1, 0, 1.25, 1], [0, 1, 1, 1.25]]
)

MOST_BOXES = 30
_LEAST_SCORE = 0.07
_SAME_BOX = 0.62
"""Boxes that overlap by more are proposed as one."""
SAME_TWIN = 0.75
_HELD_SHARE, _ROW_WIDTH, _CLEAR_SCORE = 0.6, 0.7, 0.6


class Search:
    """It never changes, so any thread may use it."""

    def __init__(self, encoder: CellEncoder, detectors: Mapping[str, Detector], size: int) -> None:
        self.detectors = detectors
        self._labels, self._detectors = list(detectors), list(detectors.values())
        self._heat = np.array([each.heat for each in self._detectors])
        self._encoder = encoder
        self._size = size

    def only(self, label: str) -> "Search":
        return Search(self._encoder, {label: self.detectors[label]}, self._size)

    @one_blas_thread()
    def propose(self, image: Image, least_score: float = _LEAST_SCORE) -> list[Detection]:
        """The likeliest first. They have no label yet, but the scores of their detectors."""
        if not self.detectors:
            return []
        owners, corners, evidence, twins = self._candidates(image)
        scores, overlap = expit(evidence @ _WEIGHTS + _BIAS), overlaps(corners, corners)
        scores[_on_several(owners, corners, scores, twins)] = 0
        overlap[twins[:, None] & twins & (overlap < SAME_TWIN)] = 0
        ranked, free = np.argsort(-scores, kind="stable"), scores >= least_score
        proposals: list[Detection] = []
        for index in ranked:
            if free[index] and len(proposals) < MOST_BOXES:
                same = ranked[overlap[index, ranked] > _SAME_BOX]
                free[same] = False
                best = {self._labels[owners[each]]: float(scores[each]) for each in same[::-1]}
                # Their mean fits better than the best of them.
                box = box_of(scores[same] @ corners[same] / scores[same].sum())
                proposals.append(Detection(box, scores=best, has_twin=bool(twins[index])))
        return proposals

    def _candidates(self, image: Image) -> tuple[NDArray, ...]:
        height, width = image.shape[:2]
        scale, levels = search_scale(width, height, self._size), []
        peaks = min(_LEAST_PEAKS + _PEAKS_A_CLASS * len(self._labels), _MOST_PEAKS)
        for share, of_peaks, least_size in _LEVELS:
            pixels, factors = in_whole_cells(image, scale * share)
            cells = self._encoder.encode(pixels)
            found = propose(cells, self._detectors, cells.maps(self._heat), round(of_peaks * peaks))
            corners = (found.corners / factors).clip(0, (width, height) * 2)
            kept = (sizes(found.corners).prod(1) >= least_size**2) & (sizes(corners) >= 1).all(1)
            columns = found.owners, corners, self._evidence(cells, found), found.twins
            levels.append([column[kept] for column in columns])
        return tuple(map(np.concatenate, zip(*levels, strict=True)))

    def _evidence(self, cells: Cells, found: Peaks) -> NDArray:
        """For each box: its peak's heat, its likeness to the object, how well it fits, and the
        cover inside it and around it."""
        if not (count := len(found.owners)):
            return np.empty((0, len(_WEIGHTS)))
        present, which = np.unique(found.owners, return_inverse=True)
        detectors = [self._detectors[index] for index in present]
        appearances = cells.appearances(found.corners)
        likeness, quality = np.empty((2, count))
        for index, detector in enumerate(detectors):
            own = which == index
            likeness[own] = (appearances[own] @ detector.prototypes.T).max(1)
            quality[own] = appearances[own] @ detector.quality[:-1] + detector.quality[-1]
        maps = cells.maps(np.array([each.cover for each in detectors]))[which, None]
        cover = cells.means(maps, found.corners, _CORE_AND_RING)
        return np.column_stack([found.heat, likeness, quality, cover[:, 0], cover[:, 1:].mean(1)])


def _on_several(owners: NDArray, corners: NDArray, scores: NDArray, twins: NDArray) -> NDArray:
    """The boxes that hold two objects of their class, which look like one at a smaller scale."""
    held = np.flatnonzero(twins | (scores > _CLEAR_SCORE))
    extents, shared = sizes(corners), intersections(corners, corners[held])
    areas = extents.prod(1)
    holds = (shared > _HELD_SHARE * areas[held]) & (owners[:, None] == owners[held])
    # Unlike the parts of one object, objects in a row are each as long as the row is wide.
    in_a_row = (extents[held] / extents[:, None]).max(2) > _ROW_WIDTH
    whole = holds & in_a_row & (areas[held] < 0.6 * areas[:, None]) & (scores[held] > _CLEAR_SCORE)
    apart = shares_inside(corners[held], corners[held]) < 0.3
    # NumPy multiplies booleans without BLAS, which is slow with many classes.
    holds_two = (whole.astype(np.float32) @ apart.astype(np.float32) * whole).any(1)
    return ~twins & (((holds & twins[held]).sum(1) > 1) | holds_two)
