"""One class's detector: a few linear maps, and the boxes that they propose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from cl_learner.detection.cells import (
    APPEARANCE,
    EDGE_STRIPS,
    STRIPS_PER_EDGE,
    Cells,
    blocks_around,
)
from cl_learner.memory.container import Tree
from cl_learner.vision.boxes import Corners, around, centres, overlaps, sizes
from cl_learner.vision.cell_layout import FEATURES, OWN, STRIDE

PROTOTYPES = 16

_SHAPES = {
    "heat": (FEATURES,),
    "cover": (FEATURES,),
    "votes": (FEATURES + 1, 4),
    "edges": (len(EDGE_STRIPS), OWN),
    "edge_biases": (4,),
    "quality": (APPEARANCE + 1,),
    "prototypes": (PROTOTYPES, APPEARANCE),
    "elongation": (1,),
}
RECORD_BYTES = 2 * sum(int(np.prod(shape)) for shape in _SHAPES.values())


@dataclass(frozen=True, eq=False)
class Detector:
    heat: NDArray[np.float32]
    """Gives about 1 for the cell in the object's middle, and 0 off the object."""
    cover: NDArray[np.float32]
    """Gives about 1 for every cell on the object."""
    votes: NDArray[np.float32]
    """Gives a cell's vote for the box. The last row is the bias."""
    edges: NDArray[np.float32]
    """Gives, from the strips along a box's edges, how far each edge should move."""
    edge_biases: NDArray[np.float32]
    quality: NDArray[np.float32]
    """Gives, from a box's appearance, about 1 if it fits the object. The last is the bias."""
    prototypes: NDArray[np.float32]
    """Typical appearances of the object's box. Spare rows are zero."""
    elongation: NDArray[np.float32]
    """How many times as long as wide the object is."""

    def record(self) -> Tree:
        return {name: getattr(self, name).astype(np.float16) for name in _SHAPES}

    @classmethod
    def from_record(cls, record: Tree) -> "Detector":
        parts = {name: np.asarray(record[name], np.float32) for name in _SHAPES}
        for name, values in parts.items():
            if values.shape != _SHAPES[name] or not np.isfinite(values).all():
                raise ValueError(f"a detector's {name} has the wrong shape, or is not finite")
        return cls(**parts)


MOST_EDGE_MOVE = 0.3
"""In one step, as a share of the box's side."""
_EDGE_STEPS = 3
_SHRINK = 0.95
"""A pasted copy's box is that of its hull, which is a little larger than people draw it."""
_LEAST_HEAT = 0.18
"""Half of all peaks over 0.1 lie under it, and hardly any of those becomes an object."""
_THIN, _TWIN_HEAT, _RIDGE_CELLS = 4.0, 0.4, 1.5
_VALLEY, _RIDGE = 0.75, 0.7
"""As shares of the lower peak: the heat between twins, and so many cells along each."""


@dataclass(frozen=True)
class Peaks:
    """Of the heat maps, each with its box. Sorted by detector."""

    owners: NDArray[np.intp]
    """The index of each one's detector."""
    heat: NDArray[np.float32]
    corners: Corners
    twins: NDArray[np.bool_]
    """Which of them stand right beside another object of their class."""


def propose(cells: Cells, detectors: Sequence[Detector], heat: NDArray, most: int) -> Peaks:
    """Boxes for the hottest peaks. `heat` has a map for each detector."""
    # Each map's highest cell is a peak, so only the hottest maps can have one of the hottest.
    tops = heat.max((1, 2))
    least = max(_LEAST_HEAT, np.sort(tops)[-most] if len(tops) >= most else 0)
    places = np.flatnonzero(heat >= least)
    places = places[heat.take(places) >= heat.take(blocks_around(places, heat.shape)).max(1)]
    places = np.sort(places[np.argsort(-heat.flat[places], kind="stable")[:most]])
    owners, rows, columns = np.unravel_index(places, heat.shape)
    if not len(places):
        return Peaks(owners, np.empty(0, np.float32), np.empty((0, 4)), np.empty(0, bool))
    spots = np.column_stack([rows, columns])
    blocks = blocks_around(places, heat.shape)
    voters, says = blocks % len(cells.features), heat.take(blocks).clip(0) ** 2
    present, which = np.unique(owners, return_inverse=True)
    weights = np.stack([detectors[i].votes for i in owners])
    votes = cells.features[voters] @ weights[:, :-1] + weights[:, -1:]
    votes = voted_boxes(votes, cells.centres[voters])
    corners = np.einsum("bv,bvc->bc", says / says.sum(1, keepdims=True), votes)
    refined = _refined(cells, [detectors[i] for i in present], which, corners)
    # Refining would stretch a twin's box over both.
    is_thin = np.array([detectors[i].elongation[0] > _THIN for i in owners])
    twins = _twins(heat, owners, spots, corners, is_thin)
    corners = np.where(twins[:, None], corners, around(centres(refined), _SHRINK * sizes(refined)))
    return Peaks(owners, heat.flat[places], corners, twins)


def _twins(
    heat: NDArray, owners: NDArray, spots: NDArray, corners: Corners, is_thin: NDArray
) -> NDArray[np.bool_]:
    """Thin objects side by side have overlapping boxes, but their heat is two parallel ridges."""
    heights, twins = heat[owners, spots[:, 0], spots[:, 1]], np.zeros(len(owners), bool)
    hot = is_thin & (heights > _TWIN_HEAT)
    pairs = (owners[:, None] == owners) & hot[:, None] & hot & (overlaps(corners, corners) > 0.15)
    for pair in np.argwhere(np.triu(pairs, 1)):
        ends, own = spots[pair], heat[owners[pair[0]]]
        valley = map_coordinates(own, np.linspace(ends[0], ends[1], 9).T, order=1).min()
        down, across = (ends[1] - ends[0]) / np.linalg.norm(ends[1] - ends[0])
        aside = _RIDGE_CELLS * np.array([[across, -down], [-across, down]])
        ridges = map_coordinates(own, (ends[:, None] + aside).reshape(4, 2).T, order=1)
        lower = heights[pair].min()
        if valley < _VALLEY * lower and ridges.reshape(2, 2).max(1).min() > _RIDGE * lower:
            twins[pair] = True
    return twins


def voted_boxes(votes: NDArray, places: NDArray) -> Corners:
    """A vote is an offset in box sizes, and the logarithm of the size in cells."""
    extents = np.exp(votes[..., 2:].clip(-1, 4)) * STRIDE
    return around(places + votes[..., :2] * extents, extents)


def _refined(cells: Cells, detectors: list[Detector], which: NDArray, corners: Corners) -> Corners:
    # Weighting before pooling gives the same as the other way round, for far less work.
    maps = cells.own_maps(np.vstack([each.edges for each in detectors]))
    maps = maps.reshape(len(detectors), len(EDGE_STRIPS), cells.rows, cells.columns)[which]
    biases = np.stack([each.edge_biases for each in detectors])[which]
    for _ in range(_EDGE_STEPS):
        strips = cells.means(maps, corners, EDGE_STRIPS).reshape(-1, 4, STRIPS_PER_EDGE)
        moves = (strips.sum(2) + biases).clip(-MOST_EDGE_MOVE, MOST_EDGE_MOVE)
        corners = corners + moves * np.tile(sizes(corners), 2)
    return corners
