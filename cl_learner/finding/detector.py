"""One class's detector: a few linear maps, and what its object looks like."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cl_learner.finding.cells import APPEARANCE, EDGE_STRIPS
from cl_learner.memory.container import Tree
from cl_learner.vision.cell_layout import FEATURES, OWN

LOOKS = 16

_SHAPES = {
    "heat": (FEATURES,),
    "cover": (FEATURES,),
    "votes": (FEATURES + 1, 4),
    "edges": (len(EDGE_STRIPS), OWN),
    "edge_biases": (4,),
    "quality": (APPEARANCE + 1,),
    "looks": (LOOKS, APPEARANCE),
    "decoys": (LOOKS, APPEARANCE),
    "offset": (1,),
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
    looks: NDArray[np.float32]
    """Typical appearances of the object's box. Spare rows are zero."""
    decoys: NDArray[np.float32]
    """Those of the things most like it in scenes that were shown as empty."""
    offset: NDArray[np.float32]
    """Added to the log-odds of its scores."""

    def record(self) -> Tree:
        return {name: getattr(self, name).astype(np.float16) for name in _SHAPES}

    @classmethod
    def from_record(cls, record: Tree) -> "Detector":
        parts = {name: np.asarray(record[name], np.float32) for name in _SHAPES}
        for name, values in parts.items():
            if values.shape != _SHAPES[name] or not np.isfinite(values).all():
                raise ValueError(f"a detector's {name} has the wrong shape, or is not finite")
        return cls(**parts)
