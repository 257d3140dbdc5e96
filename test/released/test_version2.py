"""Files of format version 2 open whole. Never remake those in version2/."""

import json
import shutil
from pathlib import Path

import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError
from cl_learner.live.requests import Receive, Share
from cl_learner.memory import migrations, snapshot_file
from cl_learner.memory.identity import DESCRIPTION
from cl_learner.memory.mirror import FILE_NAMES
from cl_learner.settings import MachineSettings, Settings
from harness import rooms
from harness.compare import PROBES, contents
from harness.rig import Rig

FILES = Path(__file__).parent / "version2"
PRESETS = FILES / "presets"
EXPECTED = json.loads((PRESETS / "expected.json").read_text())


def assert_as_released(learner, name):
    expected = EXPECTED[name]
    assert learner.classes == expected["classes"]
    history = [[t.id, t.label, t.frames, [p.digest for p in t.kept]] for t in learner.history]
    assert history == expected["history"]
    predictions = learner.predict(PROBES)
    assert [each.novelty for each in predictions] == pytest.approx(expected["novelty"], abs=0.01)
    for found, scores in zip(predictions, expected["scores"], strict=True):
        assert dict(found.top) == pytest.approx(scores, abs=0.01)


@pytest.mark.parametrize("name", ["", "named.safetensors"], ids=["folder", "snapshot"])
@pytest.mark.parametrize("case", ["analytic", "altered_views", "cwr", "cwr_frozen", "bocl_frozen"])
def test_it_keeps_its_takes_pictures_and_predictions(tiny, case, name):
    expected = json.loads((FILES / "expected.json").read_text())[case]
    learner = Learner.load(FILES / case / name, weights=tiny()["weights"])
    assert [[t.id, t.label, t.frames, t.time] for t in learner.history] == expected["history"]
    assert [len(take.pictures) for take in learner.history] == [3, 2, 2]
    for found, scores in zip(learner.predict(PROBES), expected["scores"], strict=True):
        assert dict(found.top) == pytest.approx(scores, abs=0.01)


@pytest.mark.parametrize("name", ["analytic", "accurate", "cwr", "find"])
def test_each_presets_snapshot_opens_whole_and_is_saved_whole(name, tmp_path):
    assert_as_released(learner := Learner.load(PRESETS / f"{name}.safetensors"), name)
    learner.save(tmp_path / "again")
    assert_as_released(Learner.load(tmp_path / "again"), name)


def test_it_finds_what_it_found():
    learner = Learner.load(PRESETS / "find.safetensors")
    (found,) = learner.find([rooms.scene(rooms.RED, rooms.GREEN)[0]])
    assert sorted(each.label for each in found) == sorted(EXPECTED["find"]["found"])
    for each in found:
        assert each.box == pytest.approx(EXPECTED["find"]["found"][each.label], abs=2)


def test_a_crashed_folder_resumes_wherever_its_migration_is_cut_off(tmp_path):
    folder = shutil.copytree(PRESETS / "crashed", tmp_path / "folder")
    before = contents(folder)
    assert_as_released(Learner.load(folder), "crashed")
    assert contents(folder) == before
    with Rig(folder, {}) as rig:
        migrated = rig.crash_copy(tmp_path / "migrated")
    assert contents(folder) != before
    # A kill leaves neither file, the first one or both with the commit.
    for count in (1, 2):
        cut = shutil.copytree(PRESETS / "crashed", tmp_path / str(count))
        for name in FILE_NAMES[:count]:
            shutil.copy(migrated / "autosave/analytic" / name, cut / "autosave/analytic")
        with Rig(cut, {}) as rig:
            assert rig.warnings == []
        assert_as_released(Learner.load(cut), "crashed")


@pytest.mark.parametrize(
    "path", [FILES / "analytic/named.safetensors", FILES / "../version1/presets/cwr.safetensors"]
)
def test_the_migration_states_every_setting_and_runs_once(path):
    store = snapshot_file.read(path, limit_mb=1)
    migrated = store[DESCRIPTION]
    record = json.loads(migrated)
    assert record["version"] == 3
    assert Settings.model_fields.keys() - record["settings"] <= MachineSettings.model_fields.keys()
    assert (record["settings"]["novelty_rule"], record["settings"]["find"]) == ("distance", False)
    migrations.migrate(store, "the store")
    assert store[DESCRIPTION] is migrated


def test_a_peers_answer_is_absorbed_and_its_pull_is_refused_by_name(tmp_path):
    with Rig(tmp_path, {}, fleet_pictures=True) as rig:
        with pytest.raises(IncompatibleError, match=r"has format version 2.*upgrade cl_learner"):
            rig.ask(Share((PRESETS / "inventory.message").read_bytes()))
        rig.ask(Receive((PRESETS / "answer.message").read_bytes(), "the peer"))
    assert_as_released(Learner.load(tmp_path), "crashed")
