"""Assertions that several test files share."""

import pytest

from cl_learner import Learner
from harness.tiny import THINGS, pictures

PROBES = [pictures(thing, 1, seed=99)[0] for thing in THINGS]


def teach(learner, thing, count=8, seed=0, label=None):
    return learner.learn(pictures(thing, count, seed), [label or thing] * count)


def assert_same(first, second):
    assert first.classes == second.classes
    for a, b in zip(first.predict(PROBES), second.predict(PROBES), strict=True):
        assert dict(a.top) == pytest.approx(dict(b.top), abs=1e-4)
        assert a.novelty == pytest.approx(b.novelty, abs=1e-4)


def copy_of(learner):
    return Learner.restore(learner.snapshot(), learner.settings)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip(path, position):
    """Flip one bit, and return the damaged bytes."""
    data = bytearray(path.read_bytes())
    data[position] ^= 4
    path.write_bytes(data)
    return bytes(data)


def listed(learner):
    """The history, with every byte of its pictures."""
    return [(take.id, take.label, take.frames, take.kept) for take in learner.history]


def pull(rig, peer):
    """As a node does. Return the bytes that the peer sent."""
    sent, more = 0, True
    while more:
        answer = peer.share(rig.inventory())
        sent, more = sent + len(answer), rig.receive(answer, "the peer")
    return sent
