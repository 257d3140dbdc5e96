"""Training a network from the lessons, after an upgrade or the loss of its checkpoint."""

import random

import numpy as np
from numpy.typing import NDArray

from cl_learner.memory import teaching
from cl_learner.memory.lessons import Lesson, feature_rows
from cl_learner.strategies.base import Strategy

_SESSIONS = 20
"""Each session ends in a rehearsal, and a few pictures need many of those."""
_LEAST_SESSION = 20


def train_missing_classes(strategy: Strategy) -> bool:
    """Teach the strategy the classes that only its memory has. Return whether there were any."""
    memory = strategy.memory
    missing = sorted(memory.counts.keys() - strategy.classes.keys())
    kept = []
    for label in missing:
        lessons = memory.by_class[label].values()
        samples = [sample for lesson in lessons for sample in _kept_samples(strategy, lesson)]
        kept += [(label, sample) for sample in samples]
        if not samples:
            memory.apply(teaching.forgetting(memory, label))
    # All classes are at hand, so nothing is gained by meeting them one after another.
    random.Random(strategy.settings.seed).shuffle(kept)
    size = min(max(_LEAST_SESSION, len(kept) // _SESSIONS), strategy.settings.session_buffer)
    for start in range(0, len(kept), size):
        labels, session = zip(*kept[start : start + size], strict=True)
        strategy.learn(np.stack(session), labels, take="")
        strategy.end_session()
    return bool(missing)


def _kept_samples(strategy: Strategy, lesson: Lesson) -> NDArray:
    """Its features if it has them, and otherwise its kept pictures."""
    memory, encoder = strategy.memory, strategy.encoder
    if lesson.form == "rows":
        return feature_rows(memory.features(lesson), encoder.shape[0])
    return encoder.encode([picture.sample() for picture in memory.album.of(lesson.id)])
