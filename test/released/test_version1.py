"""What the first release stored opens whole. Never remake the files in version1/."""

import json
import shutil
from itertools import permutations
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import safetensors.numpy

from cl_learner import Learner
from cl_learner.errors import IncompatibleError, InputError
from cl_learner.memory.commands import Undo
from cl_learner.memory.container import unpack
from cl_learner.settings import (
    MachineSettings,
    StrategyName,
    combined,
    read_config,
    resolve,
    unused_settings_note,
)
from cl_learner.storage.snapshot import Snapshot
from harness.cli import assignments, run
from harness.compare import contents, flip, teach
from harness.rig import Rig
from harness.scenes import SIZES, scene
from harness.tiny import RELEASED, THINGS, pictures

EXPECTED = json.loads((RELEASED / "expected.json").read_text())
PROBES = [scene(kind, 99) for kind in range(4)]
RED, GREEN, BLUE, YELLOW, PURPLE = THINGS


def assert_as_released(predict, classes, name):
    expected = EXPECTED[name]
    assert classes == expected["classes"]
    found = [predict(probe) for probe in PROBES]
    assert [each.novelty for each in found] == pytest.approx(expected["novelty"], abs=0.01)
    for each, scores in zip(found, expected["scores"], strict=True):
        assert dict(each.top) == pytest.approx(scores, abs=0.01)


def check(learner, name):
    assert_as_released(lambda probe: learner.predict([probe])[0], learner.classes, name)


@pytest.fixture
def released(tiny):
    """The tiny settings, with the defaults that new learners had then."""
    return tiny(altered_views=0, novelty_rule="distance", shrinkage=1.0)


@pytest.fixture
def load(tiny):
    return lambda name: Learner.load(RELEASED / name, weights=tiny()["weights"])


@pytest.fixture
def machine(tiny):
    """A node's parameters that say nothing of the recipe."""
    return {"weights": tiny()["weights"], "threads": 1}


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".safetensors")])
def test_each_snapshot_opens_whole_and_goes_on_without_pictures(name, load, tmp_path):
    pretrained = Path(name).stem in ("analytic", "accurate", "ncm", "slda")
    learner = Learner.load(RELEASED / name) if pretrained else load(name)
    check(learner, name)
    assert learner.takes == EXPECTED[name]["takes"]
    assert sum(take.frames for take in learner.history) == sum(learner.classes.values())
    learner.save(tmp_path / "again")
    learner = Learner.load(tmp_path / "again")
    check(learner, name)
    learner.undo(learner.takes[-1])
    teach(learner, RED, 2, label="new")
    assert learner.classes["new"] == 2
    assert not any(take.pictures for take in learner.history)


def test_pictures_are_kept_once_asked_for(tiny):
    asked = {"weights": tiny()["weights"], "keep_pictures": True}
    teach(learner := Learner.load(RELEASED / "fleet/early.safetensors", **asked), RED, 2)
    assert [len(take.pictures) for take in learner.history][-2:] == [0, 2]


@pytest.mark.parametrize("strategy", get_args(StrategyName))
def test_released_snapshots_keep_their_predictions(tiny, strategy):
    expected = json.loads((RELEASED / "strategies" / "v1-expected.json").read_text())[strategy]
    learner = Learner.load(
        RELEASED / "strategies" / f"v1-{strategy}.safetensors", weights=tiny()["weights"]
    )
    probes = safetensors.numpy.load_file(RELEASED / "strategies" / "probes.safetensors")["images"]
    assert learner.classes == expected["classes"]
    for found, scores in zip(learner.predict(probes), expected["scores"], strict=True):
        assert dict(found.top) == pytest.approx(scores, abs=0.01)
    novelties = [found.novelty for found in learner.predict(probes)]
    assert novelties == pytest.approx(expected["novelty"], abs=0.01)
    learner.undo(learner.takes[-1])
    learner.learn(probes, ["new"] * len(probes))
    learner.end_session()
    assert learner.classes["new"] == len(probes)


@pytest.mark.parametrize(
    ("preset", "name"),
    [
        ("analytic", "resnet18.a1_in1k-128px-a84046c2"),
        ("accurate", "dinov2-small-224px-b4aaf0a9"),
        ("ncm", "resnet18.a1_in1k-128px-f9b86c8f"),
    ],
)
def test_a_recipe_keeps_its_name_and_its_features(preset, name):
    learner = Learner.load(RELEASED / f"presets/{preset}.safetensors")
    released = safetensors.numpy.load_file(RELEASED / "features.safetensors")[preset].astype(float)
    found = learner.encode([scene(kind, 0, size) for kind, size in enumerate(SIZES)])
    assert learner.identity["recipe"] == name
    assert np.all(
        np.linalg.norm(found - released, axis=1) < 2e-3 * np.linalg.norm(released, axis=1)
    )


@pytest.mark.parametrize("default_size", [128, 96])
def test_a_new_learner_merges_an_old_snapshot_whatever_the_default(default_size, monkeypatch):
    monkeypatch.setattr(
        combined, "read_values", lambda path: read_config(path) | {"image_size": default_size}
    )
    learner = Learner()
    assert learner.settings.image_size == default_size
    learner.merge(Learner.load(RELEASED / "presets/analytic.safetensors"))
    check(learner, "presets/analytic.safetensors")


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_a_crashed_folder_resumes_under_its_own_settings(strategy, machine, tmp_path):
    folder = shutil.copytree(RELEASED / "folders" / strategy, tmp_path / "folder")
    before, name = contents(folder), f"folders/{strategy}"
    check(Learner.load(folder, **machine), name)
    assert contents(folder) == before
    # The second start reads today's files, and lower limits cost nothing that was acknowledged.
    for _ in range(2):
        with Rig(folder, {**machine, "max_classes": 1}) as rig:
            assert_as_released(rig.predict, rig.model.classes, name)
            assert rig.core.strategy.takes == EXPECTED[name]["takes"]
            assert (rig.model.settings.image_size, rig.warnings) == (16, [])
    assert before.items() <= contents(folder).items()
    with Rig(folder, machine) as rig:
        rig.ask(Undo(""))
        rig.teach(RED, pictures(RED, 2))
        assert BLUE not in rig.model.classes and not rig.core.store.ids("pictures")


@pytest.mark.parametrize("strategy", ["cwr", "bocl", "replay"])
def test_a_fine_tuning_learner_goes_on_under_its_strategys_name(strategy):
    name = f"presets/{strategy}.safetensors"
    with pytest.raises(IncompatibleError, match="made with frozen_features = False"):
        Learner.load(RELEASED / name, **read_config(strategy))
    check(learner := Learner.load(RELEASED / name, strategy=strategy), name)
    assert learner.settings == Learner.load(RELEASED / name).settings
    teach(learner, RED, 2)
    assert not learner.settings.frozen_features and learner.classes[RED] == 2


@pytest.mark.parametrize("strategy", ["cwr", "bocl", "replay", "naive", "cumulative"])
def test_the_finetune_presets_are_the_released_ones(tiny, strategy):
    stored = unpack((RELEASED / f"presets/{strategy}.safetensors").read_bytes(), "file")["settings"]
    today = resolve(**read_config(f"finetune/{strategy}")).model_dump(mode="json")
    # The stored ones were made with the tiny backbone, which has settings of its own.
    compared = stored.keys() - tiny(strategy).keys() - {"undo_takes", "undo_frames"}
    assert [name for name in compared if today[name] != stored[name]] == []


def test_a_damaged_old_folder_loses_at_most_the_entry_that_was_hit(machine, tmp_path):
    whole = EXPECTED["folders/analytic"]["classes"]
    for number, names in enumerate([["2.safetensors"], ["1.safetensors", "2.safetensors"]]):
        folder = shutil.copytree(RELEASED / "folders/analytic", tmp_path / str(number))
        for name in names:
            flip(folder / f"autosave/analytic/0000000{name}", -50)
        with Rig(folder, machine) as rig:
            assert rig.model.classes == whole and names[0] in rig.warnings[-1]
    folder = shutil.copytree(RELEASED / "folders/analytic", tmp_path / "journal")
    journal = folder / "autosave/analytic/00000002.journal"
    flip(journal, journal.stat().st_size // 2)
    with Rig(folder, machine) as rig:
        assert sum(whole.values()) - sum(rig.model.classes.values()) in (0, 1)
        assert "Skipped 1" in rig.warnings[0]


def test_a_node_loads_and_merges_old_files(tiny, tmp_path):
    shutil.copytree(RELEASED / "fleet", tmp_path, dirs_exist_ok=True)
    with Rig(tmp_path, tiny()) as rig:
        rig.load("peer").result(60)
        rig.merge("folded").result(60)
        assert_as_released(rig.predict, rig.model.classes, "fleet/merged")


def test_a_default_node_takes_an_old_file_with_its_recipe(tmp_path):
    shutil.copy(RELEASED / "presets/accurate.safetensors", tmp_path)
    for load_first in (True, False):
        with Rig(tmp_path, {}) as rig:
            if load_first:
                rig.predict(PROBES[0])
                rig.load("accurate").result(60)
            assert_as_released(rig.predict, rig.model.classes, "presets/accurate.safetensors")


def test_a_new_learner_that_chose_no_recipe_joins_the_old_accurate():
    old = Learner.load(RELEASED / "presets/accurate.safetensors")
    (learner := Learner()).merge(old)
    check(learner, "presets/accurate.safetensors")


def test_an_old_learner_takes_todays_head_when_given_the_preset(tmp_path):
    path = RELEASED / "presets/analytic.safetensors"
    run("upgrade", path, "--config", "analytic", "--out", tmp_path / "new")
    old, new = Learner.load(path), Learner.load(tmp_path / "new")
    assert (new.classes, new.settings.novelty_rule) == (old.classes, "angle")
    assert [p.label for p in new.predict(PROBES[:3])] == [p.label for p in old.predict(PROBES[:3])]


def test_robots_of_an_old_fleet_count_folded_lessons_once(load, new):
    for order in permutations(("early", "peer", "folded")):
        learner = new()
        for name in order:
            learner.merge(load(f"fleet/{name}.safetensors"))
        check(learner, "fleet/merged")


@pytest.mark.parametrize("name", ["whole", "for-peer"])
def test_an_old_fleet_message_is_absorbed(name, load):
    learner = load("fleet/peer.safetensors")
    learner.absorb(unpack((RELEASED / f"fleet/{name}.message").read_bytes(), name), name)
    check(learner, "fleet/merged")


def test_a_released_robot_that_pulls_is_refused_by_name(released, tmp_path):
    with Rig(tmp_path, released) as rig:
        with pytest.raises(IncompatibleError, match="caller has format version 1"):
            rig.share((RELEASED / "fleet/inventory.message").read_bytes())
        rig.receive((RELEASED / "fleet/whole.message").read_bytes(), "the peer")
        assert_as_released(rig.predict, rig.model.classes, "fleet/folded.safetensors")


def test_folded_lessons_are_never_dropped_for_size(tiny):
    limits = {"weights": tiny()["weights"], "max_class_frames": 100}
    learner = Learner.load(RELEASED / "fleet/folded.safetensors", **limits)
    before = learner.classes[RED]
    teach(learner, RED, 2)
    assert learner.classes[RED] == before + 2 > 100


def test_a_name_that_is_now_too_long_can_be_corrected(load):
    learner = load("odd-names.safetensors")
    learner.rename(*learner.classes, "short")
    assert learner.classes == {"short": 2}


def test_the_recorded_bag_replays_to_the_same_model(released, tmp_path):
    run("teach", RELEASED / "bag", "--snapshot", tmp_path / "file", *assignments(released))
    check(Learner.load(tmp_path / "file"), "bag")


def test_upgrade_carries_the_features_or_names_what_has_no_pictures(tmp_path):
    old = RELEASED / "presets/ncm.safetensors"
    with pytest.raises(InputError, match="no pictures of: mug, кружка, box"):
        run("upgrade", old, "--strategy", "analytic", "--out", tmp_path / "new")
    run("upgrade", old, "--strategy", "slda", "--out", tmp_path / "new")
    check(Learner.load(tmp_path / "new"), "presets/slda.safetensors")


def test_every_released_setting_keeps_its_value_and_none_is_called_unused():
    for name in ("bocl", "ncm"):
        path = RELEASED / f"presets/{name}.safetensors"
        stored = unpack(path.read_bytes(), "file")["settings"]
        kept = stored.keys() - {"undo_takes", "undo_frames", *MachineSettings.model_fields}
        settings = Snapshot.read(path).settings
        assert settings.model_dump(mode="json", include=kept) == {key: stored[key] for key in kept}
        assert unused_settings_note(settings) == ""
