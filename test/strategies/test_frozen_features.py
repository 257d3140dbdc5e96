"""The gradient strategies' presets for a robot."""

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError
from cl_learner.settings import resolve
from harness.cli import assignments, run
from harness.compare import PROBES, teach
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]
both = pytest.mark.parametrize("strategy", ["cwr", "bocl"])


def taught(learner, count=20):
    for thing in THINGS[:3]:
        teach(learner, thing, count)
        learner.end_session()
    return learner


def names(learner):
    return [each.label for each in learner.predict(PROBES[:3])]


@both
def test_the_preset_has_the_default_learners_features(strategy):
    preset = resolve(strategy=strategy)
    assert preset.frozen_features and preset.recipe_values == resolve().recipe_values


@both
def test_it_has_the_default_learners_line_and_pictures(new, strategy):
    learner, default = taught(new(strategy, frozen_features=True)), taught(new())
    shown = [*PROBES, *pictures("white burst", 5)]
    pairs = zip(learner.predict(shown), default.predict(shown), strict=True)
    alike = [(ours.novelty, theirs.novelty) for ours, theirs in pairs if ours.label == theirs.label]
    assert len(alike) >= 3 and np.allclose(*zip(*alike, strict=True), atol=1e-4)
    assert [len(take.pictures) for take in learner.history] == [12] * 3
    assert learner.strategy.pictures() == []


@both
def test_the_layer_below_the_head_is_trained(new, strategy):
    model = taught(new(strategy, frozen_features=True)).strategy.model
    assert model.extractor.up.any()
    assert model.head.norm(dim=1).max() < 1.2


@pytest.mark.parametrize(("old", "target"), [("analytic", "cwr"), ("cwr", "bocl"), ("bocl", "ncm")])
def test_an_upgrade_under_the_same_recipe_moves_every_frame(new, tiny, tmp_path, old, target):
    taught(new(old, frozen_features=old != "analytic", keep_pictures=False)).save(tmp_path / "old")
    options = assignments(tiny(target, frozen_features=target != "ncm"))
    run("upgrade", tmp_path / "old", "--out", tmp_path / "new", *options)
    moved = Learner.load(tmp_path / "new")
    assert (moved.settings.strategy, moved.classes) == (target, dict.fromkeys(THINGS[:3], 20))
    assert names(moved) == [RED, GREEN, BLUE]


@pytest.mark.parametrize("change", [{"frozen_features": False}, {"adapter_size": 8}])
def test_another_network_is_refused_by_name(new, tmp_path, change):
    taught(new("cwr", frozen_features=True), 2).save(tmp_path / "file")
    with pytest.raises(IncompatibleError, match=next(iter(change))):
        Learner.load(tmp_path / "file", **change)
