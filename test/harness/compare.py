"""Assertions that several test files share."""

import pytest

from harness.tiny import THINGS, pictures

PROBES = [pictures(thing, 1, seed=99)[0] for thing in THINGS]


def teach(learner, thing, count=8, seed=0, label=None):
    return learner.learn(pictures(thing, count, seed), [label or thing] * count)


def assert_same(first, second):
    assert first.classes == second.classes
    for a, b in zip(first.predict(PROBES), second.predict(PROBES), strict=True):
        assert dict(a.top) == pytest.approx(dict(b.top), abs=1e-4)
        assert a.novelty == pytest.approx(b.novelty, abs=1e-4)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip(path, position):
    """Flip one bit, and return the damaged bytes."""
    data = bytearray(path.read_bytes())
    data[position] ^= 4
    path.write_bytes(data)
    return bytes(data)
