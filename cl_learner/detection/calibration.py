"""Sets each class's own line. A plain red thing has more look-alikes than a printed label."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from cl_learner.detection.detector import Detector
from cl_learner.detection.scenes import SIDE, clutter
from cl_learner.detection.search import Finder
from cl_learner.vision.engines import Engine

_USUAL = -2.95
"""The log-odds of the best false box in a scene of clutter, for an ordinary class."""
_SHARE = 0.75
_MOST_OFFSET = 1.5
_LEAST_SCORE = 1e-3
_LEAST_SCENES = 4
"""With fewer, chance would decide."""


def calibrated(engine: Engine, detector: Detector, colours: NDArray, scenes: int) -> Detector:
    """With an offset, from how much it is tempted by new clutter that has the object's colours."""
    if scenes < _LEAST_SCENES:
        return detector
    finder, random = Finder(engine, {"": detector}, 2 * SIDE), np.random.default_rng(1)
    searches = (finder.search(clutter(random, colours), _LEAST_SCORE) for _ in range(scenes))
    tempted = logit([found[0].score if found else _LEAST_SCORE for found in searches]).mean()
    offset = np.clip(_SHARE * (_USUAL - tempted), -_MOST_OFFSET, _MOST_OFFSET)
    return replace(detector, offset=np.array([offset], np.float32))
