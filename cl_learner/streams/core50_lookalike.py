"""A seeded imitation of CORe50-UB, from the few figures that its paper gives."""

from itertools import groupby

import numpy as np

from cl_learner.streams.core50_frames import Core50File

NOTE = (
    "A look-alike of CORe50-UB, cut from CORe50 with a seed because the authors' lists were not "
    "found. Its scores are not comparable with the paper's. The lists are published at "
    "https://miatbiolab.csr.unibo.it/?page_id=716"
)
# The share of each category's videos that a session plays. It gives about 4,500 frames a
# session, and about 37% of the stream to the largest class and 1% to the smallest.
_SHARES = (1.0, 0.6, 0.45, 0.24, 0.2, 0.16, 0.13, 0.08, 0.06, 0.05)
# A short session lacks some categories, which leaves about 3,000 frames.
_SHORT_SESSIONS = 2
_SHORT_TOTAL = 2.2


def unbalance(sessions: list[list[Core50File]], seed: int) -> list[list[Core50File]]:
    """Cut each of the given sessions down to an unbalanced one."""
    rng = np.random.default_rng(seed)
    short = rng.permutation(np.arange(1, len(sessions)))[:_SHORT_SESSIONS]
    return [
        _cut(session, _short_shares(rng) if index in short else np.array(_SHARES), rng)
        for index, session in enumerate(sessions)
    ]


def _short_shares(rng: np.random.Generator) -> np.ndarray:
    shares = np.array(_SHARES)
    for category in rng.permutation(np.arange(1, len(shares))):
        if shares.sum() > _SHORT_TOTAL:
            shares[category] = 0
    return shares


def _cut(
    session: list[Core50File], shares: np.ndarray, rng: np.random.Generator
) -> list[Core50File]:
    """Take one unbroken clip of each object's video, and play the clips in random order."""
    clips = []
    for _, frames in groupby(session, key=lambda frame: frame.object):
        video = list(frames)
        length = int(np.ceil(shares[video[0].category] * len(video)))
        start = rng.integers(len(video) - length + 1)
        clips.append(video[start : start + length])
    return [frame for index in rng.permutation(len(clips)) for frame in clips[index]]
