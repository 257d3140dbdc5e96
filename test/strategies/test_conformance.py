"""What every strategy promises."""

from typing import get_args

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import ImageError, InputError
from cl_learner.settings import StrategyName
from harness.compare import PROBES, assert_same
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


@pytest.fixture(params=[*get_args(StrategyName), "cwr frozen", "bocl frozen"])
def make(request, tiny):
    strategy, _, frozen = request.param.partition(" ")
    features = {"frozen_features": True} if frozen else {}
    return lambda **changes: Learner(**tiny(strategy, **features, **changes))


def mixed(seed, count=5, things=THINGS[:3]):
    images = [pictures(thing, 1, seed * 1000 + n)[0] for n in range(count) for thing in things]
    return images, list(things) * count


def taught(learner, *seeds):
    for seed in seeds:
        learner.learn(*mixed(seed))
        learner.end_session()
    return learner


def saved(learner):
    state = learner.snapshot().state
    return b"".join(state[key] for key, _ in state.sizes())


def test_predicts_nothing_before_learning(make):
    learner = make()
    learner.end_session()
    assert [(p.label, p.score, p.known) for p in learner.predict(PROBES)] == [(None, 0, False)] * 5
    assert learner.predict([]) == []
    assert learner.classes == {}


def test_learns(make):
    learner = taught(make(session_steps=30), *range(6))
    images, labels = mixed(77, count=10)
    found = learner.predict(images)
    assert np.mean([p.label == label for p, label in zip(found, labels, strict=True)]) > 0.8
    assert all(0 <= p.novelty <= 1 and sum(dict(p.top).values()) == pytest.approx(1) for p in found)
    assert learner.classes == dict.fromkeys(THINGS[:3], 30)


def test_one_frame_of_any_size_is_enough(make):
    learner = make()
    learner.learn(pictures(RED, 1, size=(3, 700)), ["only"])
    learner.end_session()
    assert {p.label for p in learner.predict([np.zeros((1, 1, 3), np.uint8), *PROBES])} == {"only"}


def test_prediction_changes_nothing(make):
    watched, alone = taught(make(), 0), taught(make(), 0)
    before = saved(watched)
    assert watched.predict(PROBES) == watched.predict(PROBES)
    assert saved(watched) == before
    assert_same(taught(watched, 1), taught(alone, 1))


def test_a_seed_repeats(make):
    assert taught(make(seed=3), 0, 1).predict(PROBES) == taught(make(seed=3), 0, 1).predict(PROBES)


def test_inputs_are_neither_kept_nor_changed(make):
    learner = make()
    images, labels = mixed(0)
    learner.learn(images, labels)
    assert all(np.array_equal(a, b) for a, b in zip(images, mixed(0)[0], strict=True))
    for image in images:
        image[:] = 0
    labels.clear()
    learner.end_session()
    assert_same(taught(learner, 1), taught(make(), 0, 1))


def test_memory_is_bounded(make):
    limits = {
        "memory_size": 30,
        "session_buffer": 20,
        "max_class_frames": 50,
        "pillars": 9,
        "epochs": 1,
    }
    learner, sizes = make(**limits), []
    lesson = mixed(0, count=10)
    for _ in range(36):
        learner.learn(*lesson)
        learner.end_session()
        sizes.append(len(saved(learner)))
    assert max(sizes[18:]) <= 1.1 * max(sizes[:18])


def test_save_load_and_continue_equals_never_stopping(make, tmp_path):
    steady = taught(make(), 0)
    steady.learn(*mixed(1))
    steady.save(tmp_path / "mid-session")
    resumed = Learner.load(tmp_path / "mid-session", threads=1, weights=steady.settings.weights)
    assert (resumed.classes, resumed.settings) == (steady.classes, steady.settings)
    assert_same(taught(resumed, 2, 3), taught(steady, 2, 3))


def test_the_last_take_is_undone_even_after_a_restart(make, tmp_path):
    learner = taught(make(), 0)
    take = learner.learn(pictures(RED, 12), ["mistake"] * 12)
    learner.end_session()
    learner.save(tmp_path / "file")
    learner = Learner.load(tmp_path / "file", threads=1)
    learner.undo(take)
    assert_same(taught(learner, 1), taught(make(), 0, 1))
    with pytest.raises(InputError, match="already undone"):
        learner.undo(take)


def test_forget_and_rename(make):
    learner = taught(make(), 0, 1)
    learner.forget(RED)
    learner.rename(GREEN, "../<b>=1+1 é")
    assert learner.classes == {"../<b>=1+1 é": 10, BLUE: 10}
    learner.rename(BLUE, "../<b>=1+1 e\u0301")
    assert learner.classes == {"../<b>=1+1 é": 20}
    assert {p.label for p in learner.predict(PROBES)} == {"../<b>=1+1 é"}
    assert {label for label, _ in learner.strategy.pictures()} <= {"../<b>=1+1 é"}
    learner.forget("../<b>=1+1 é")
    assert learner.predict(PROBES)[0].label is None
    assert taught(learner, 2).classes == dict.fromkeys(THINGS[:3], 5)


def test_bad_input_is_named_and_loses_nothing(make):
    learner = taught(make(max_classes=3), 0)
    before, image = saved(learner), PROBES[0]
    for images, labels, cause in [
        ([image], ["a", "b"], "1 images and 2 labels"),
        ([], [], "0 images"),
        ([image], [7], "must be a string"),
        ([image], [" "], "blank"),
        ([image], ["x" * 257], "limit is 256"),
        ([image], "x", "list of labels"),
        (image, ["x"], "list of images"),
        ([image], ["a fourth"], "max_classes"),
        ([image, image.astype(float)], [RED, RED], "uint8"),
        ([image[:0]], [RED], "empty"),
    ]:
        with pytest.raises(InputError, match=cause):
            learner.learn(images, labels)
    with pytest.raises(ImageError, match="limit"):
        learner.predict([np.broadcast_to(np.uint8(0), (9000, 9000, 3))])
    with pytest.raises(InputError, match="no class named"):
        learner.forget("never taught")
    assert saved(learner) == before
