"""Training a network from the kept pictures, after an upgrade or the loss of its checkpoint."""

import random

from cl_learner.memory import teaching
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
        pictures = [picture for each in memory.by_class[label] for picture in memory.album.of(each)]
        kept += [(label, picture) for picture in pictures]
        if not pictures:
            memory.apply(teaching.forgetting(memory, label))
    # All classes are at hand, so nothing is gained by meeting them one after another.
    random.Random(strategy.settings.seed).shuffle(kept)
    size = min(max(_LEAST_SESSION, len(kept) // _SESSIONS), strategy.settings.session_buffer)
    for start in range(0, len(kept), size):
        labels, session = zip(*kept[start : start + size], strict=True)
        samples = strategy.encoder.encode([picture.sample() for picture in session])
        strategy.learn(samples, labels, take="")
        strategy.end_session()
    return bool(missing)
