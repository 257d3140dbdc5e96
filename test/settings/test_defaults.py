"""Each setting has one default, and stating it changes nothing."""

from typing import get_args

import pytest

from cl_learner import Learner
from cl_learner.settings import (
    PRESETS,
    Settings,
    StrategyName,
    read_config,
    resolve,
    unused_settings_note,
)

CHOICES = {
    **{f"strategy={name}": {"strategy": name} for name in get_args(StrategyName)},
    **{str(path.relative_to(PRESETS)): read_config(path) for path in PRESETS.rglob("*.yaml")},
}


def test_the_fields_defaults_are_a_new_learners():
    assert Settings().model_dump() == Learner().settings.model_dump()
    assert Settings().novelty_rule == "angle"


@pytest.mark.parametrize("choice", sorted(CHOICES))
def test_stating_any_default_changes_nothing(choice):
    defaults = resolve(**CHOICES[choice]).model_dump()
    for name, value in defaults.items():
        assert resolve(**{**CHOICES[choice], name: value}).model_dump() == defaults, name


def test_cwr_with_flip_off_is_cwr():
    stated, plain = Learner("cwr", flip=False), Learner("cwr")
    assert (stated.settings, stated.identity) == (plain.settings, plain.identity)


@pytest.mark.parametrize(
    ("values", "frozen"),
    [
        ({"frozen_features": Settings().frozen_features}, True),
        ({"backbone_lr": 0.01, "flip": True}, True),
        ({"stages": [1, 2, 3, 4]}, True),
        ({"backbone": "mobilenetv3_small_100"}, True),
        ({"frozen_features": "False"}, False),
        (read_config("finetune/cwr"), False),
    ],
)
def test_only_frozen_features_picks_fine_tuning(values, frozen):
    settings = resolve(**{"strategy": "cwr", **values})
    assert (settings.frozen_features, settings.image_size) == (frozen, 128 if frozen else 64)


def test_a_setting_for_fine_tuning_says_how_to_get_it():
    note = unused_settings_note(resolve(strategy="cwr", backbone_lr=0.01))
    assert "does not use backbone_lr" in note and "set frozen_features to false" in note
