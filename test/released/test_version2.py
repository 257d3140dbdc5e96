"""Files of format version 2 open whole. Never remake those in version2/."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError
from cl_learner.memory.identity import DESCRIPTION
from cl_learner.memory.store import Store
from cl_learner.settings import MachineSettings, Settings
from cl_learner.storage import migrations, snapshot_file
from cl_learner.storage.mirror import FILE_NAMES, Mirror
from cl_learner.vision.boxes import overlap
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
    # Its detectors are fitted anew from its pictures, by today's method.
    for each in found:
        assert overlap(each.box, EXPECTED["find"]["found"][each.label]) > 0.8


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
            rig.share((PRESETS / "inventory.message").read_bytes())
        rig.receive((PRESETS / "answer.message").read_bytes(), "the peer")
    assert_as_released(Learner.load(tmp_path), "crashed")


def edited_folder(tmp_path, edit):
    """The crashed folder, with records as other histories would have left them in version 2."""
    folder = shutil.copytree(PRESETS / "crashed", tmp_path / "folder")
    with closing(Mirror(folder / "autosave/analytic", pytest.fail)) as mirror:
        edit(store := Store.open(mirror))
        store.commit()
    return folder


def edit_json(store, key, **changes):
    line, newline, rest = store[key].partition(b"\n")
    store.put(*key, json.dumps(json.loads(line) | changes).encode() + newline + rest)


def test_a_class_that_a_merge_took_past_its_limit_is_still_used_whole(tmp_path):
    def join_classes(store):
        settings = json.loads(store[DESCRIPTION])["settings"]
        edit_json(store, DESCRIPTION, settings=settings | {"max_class_frames": 10})
        for name in list(store.ids("lessons")):
            edit_json(store, ("lessons", name), label="all", own=False, frames=frames(store, name))

    def frames(store, name):
        store.put("features", name, store["features", name] * 5)
        return 5 * json.loads(store["lessons", name])["frames"]

    total = 5 * sum(EXPECTED["crashed"]["classes"].values())
    assert Learner.load(edited_folder(tmp_path, join_classes)).classes == {"all": total}


def test_lessons_that_came_without_pictures_get_them_from_a_peer(tmp_path):
    def as_merged(store):
        store.clear("pictures")
        for name in list(store.ids("lessons")):
            edit_json(store, ("lessons", name), own=False)

    learner = Learner.load(edited_folder(tmp_path, as_merged))
    learner.merge(Learner.load(shutil.copytree(PRESETS / "crashed", tmp_path / "peer")), True)
    assert_as_released(learner, "crashed")


def test_a_folder_that_a_peers_absurd_values_had_spoilt_opens_again(tmp_path):
    def spoil(store):
        edit_json(store, ("lessons", max(store.ids("lessons"))), order=2**96)
        edit_json(store, ("pictures", max(store.ids("pictures"))), frame=[0, 0])

    with Rig(edited_folder(tmp_path, spoil), {}) as rig:
        saved = rig.save("").result(60).path
    assert len(rig.warnings) == 1 and "Going on without it" in rig.warnings[0]
    assert Learner.load(saved).classes == EXPECTED["crashed"]["classes"]
