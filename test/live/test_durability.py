"""The promises of docs/reliability.md about crashes, shutdown and failing disks."""

import contextlib
import shutil
import subprocess
from functools import partial
from itertools import product
from operator import methodcaller

import pytest

from cl_learner import Learner, LearnerError
from cl_learner.errors import StorageError
from cl_learner.live import autosave, trainer
from cl_learner.memory.commands import Forget, Undo
from cl_learner.storage.database import Database
from cl_learner.strategies.additive.base import CHECKPOINT_FRAMES
from harness.compare import PROBES
from harness.rig import Rig, wait_for
from harness.tiny import THINGS, pictures
from harness.trials import fill, kill_trial

RED, GREEN, BLUE = THINGS[:3]


def test_kill_9_loses_nothing_acknowledged(tiny, tmp_path):
    outcome = kill_trial(tmp_path, tiny(), kills=12)
    assert (outcome["lost"], outcome["invented"]) == (0, 0)
    assert outcome["takes_acknowledged"] >= 12


@pytest.mark.parametrize(
    ("strategy", "frozen"), [("analytic", False), *product(["cwr", "bocl"], [False, True])]
)
def test_a_crash_keeps_the_exact_model_and_its_undo(tiny, tmp_path, strategy, frozen):
    tiny = partial(tiny, frozen_features=True) if frozen else tiny
    with Rig(tmp_path / "first", tiny(strategy)) as rig:
        for thing in THINGS[:3]:
            rig.teach(thing, pictures(thing, 4))
        before = rig.predict(PROBES[0])
        rig.crash_copy(tmp_path / "second")
    # Another rate must not change what was already learned.
    with Rig(tmp_path / "second", tiny(strategy, head_lr=0.5)) as rig:
        assert dict(rig.predict(PROBES[0]).top) == pytest.approx(dict(before.top), abs=1e-6)
        rig.ask(Undo(""))
        assert Learner.load(rig.crash_copy(tmp_path / "third")).classes == {RED: 4, GREEN: 4}
        assert rig.warnings == []


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_lower_limits_after_a_crash_cost_nothing(tiny, tmp_path, strategy):
    with Rig(tmp_path / "first", tiny(strategy)) as rig:
        takes = [rig.teach(thing, pictures(thing, 12)).id for thing in THINGS]
        rig.ask(Undo(takes[0 if strategy == "analytic" else -1]))
        rig.teach(GREEN, pictures(GREEN, 3))
        acknowledged = rig.model.classes
        rig.crash_copy(tmp_path / "second")
    lower = tiny(strategy, max_classes=2, max_class_frames=10)
    with Rig(tmp_path / "second", lower) as rig:
        assert rig.model.classes == acknowledged and len(acknowledged) == 4
        rig.ask(Forget(GREEN))


def test_a_commit_a_start_and_a_shutdown_cost_only_what_changed(tiny, tmp_path, monkeypatch):
    fill(tmp_path, tiny(), classes=3, frames=CHECKPOINT_FRAMES)
    monkeypatch.setattr("cl_learner.storage.autosave_files._VERIFIED_AT_START", 0)
    monkeypatch.setattr(autosave, "_VERIFIED_AT_ONCE", 0)
    touched, read, write = [], Database.read, Database.write

    def reading(self, key):
        touched.append(key[0])
        return read(self, key)

    def writing(self, records):
        touched.extend(key[0] for key, _ in records)
        write(self, records)

    monkeypatch.setattr(Database, "read", reading)
    monkeypatch.setattr(Database, "write", writing)
    with Rig(tmp_path, tiny()) as rig:
        assert "features" not in touched and "checkpoint" in touched
        touched.clear()
        rig.teach(RED, pictures(RED, 1))
        assert touched.count("lessons") == 2 and "checkpoint" not in touched
        touched.clear()
    assert touched == []


def stop_while_held(rig, release):
    rig.close(0.05)
    release.set()
    rig._trainer._thread.join()


def test_what_waits_behind_a_long_update_at_shutdown_is_learned_once(tiny, tmp_path):
    rig = Rig(tmp_path, tiny("cwr"))
    _, release = rig.hold("apply", Rig.end_session)
    rig.stream(RED, pictures(RED, 25))
    wait_for(lambda: len(rig._trainer.queue) == 25)
    stop_while_held(rig, release)
    (waiting,) = tmp_path.glob("autosave/cwr/waiting-*")
    steps = waiting.read_bytes()
    for _ in range(2):
        # As if the power had gone just before it was deleted.
        waiting.write_bytes(steps)
        with Rig(tmp_path, tiny("cwr")) as rig:
            assert rig.model.classes == {RED: 25} and not waiting.exists()
    assert len(Learner.load(tmp_path).history[0].pictures) == 12


@pytest.mark.parametrize(
    ("method", "slow"), [("apply", methodcaller("edit", Forget(RED))), ("replace", Rig.reset)]
)
def test_shutdown_during_a_slow_correction_keeps_the_order(tiny, tmp_path, method, slow):
    rig = Rig(tmp_path, tiny())
    rig.teach(RED, pictures(RED, 7))
    answer, release = rig.hold(method, slow)
    rig.stream(RED, pictures(RED, 3, seed=1))
    never_reached = rig.edit(Forget(RED))
    wait_for(lambda: len(rig._trainer.queue) == 4)
    stop_while_held(rig, release)
    assert answer.result(0)
    with pytest.raises(LearnerError, match="stopped before"):
        never_reached.result(0)
    with Rig(tmp_path, tiny()) as rig:
        assert rig.model.classes == {RED: 3}


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_a_deleted_folder_is_made_again_whole_and_locked(tiny, tmp_path, strategy):
    with Rig(tmp_path / "store", tiny(strategy)) as rig:
        rig.teach(RED, pictures(RED, 3))
        shutil.rmtree(tmp_path / "store")
        rig.teach(GREEN, pictures(GREEN, 4))
        assert Learner.load(rig.crash_copy(tmp_path / "copy")).classes == {RED: 3, GREEN: 4}
        assert any("deleted" in warning for warning in rig.warnings)
        with pytest.raises(StorageError, match="another learner"):
            Rig(tmp_path / "store", tiny(strategy))


def test_a_backup_restored_under_a_running_node_is_not_overwritten(tiny, tmp_path):
    with Rig(tmp_path / "store", tiny()) as rig:
        rig.teach(RED, pictures(RED, 3))
        backup = rig.crash_copy(tmp_path / "backup")
        shutil.rmtree(tmp_path / "store")
        backup.rename(tmp_path / "store")
        with pytest.raises(StorageError, match="were replaced"):
            rig.teach(GREEN, pictures(GREEN, 4))
    assert Learner.load(tmp_path / "store").classes == {RED: 3}


@pytest.fixture
def disk(tmp_path):
    """A real file system of 4 MB."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_acknowledges_nothing_and_recovers(tiny, disk, monkeypatch):
    monkeypatch.setattr(trainer, "_RETRY_SECONDS", 0.1)
    with Rig(disk / "store", tiny()) as rig:
        rig.teach(RED, pictures(RED, 3))
        rig.save("").result(60)
        with contextlib.suppress(OSError):
            (disk / "filler").write_bytes(bytes(8 << 20))
        with pytest.raises(StorageError, match="No space left"):
            rig.teach(GREEN, pictures(GREEN, 80))
        for request in (methodcaller("save", ""), Rig.reset):
            with pytest.raises(StorageError, match="No space left"):
                rig.ask(request)
        assert "No space left" in rig.error
        assert rig.predict(pictures(GREEN, 1)[0]).label == GREEN
        assert Learner.load(disk / "store" / "snapshot.safetensors").classes == {RED: 3}
        (disk / "filler").unlink()
        wait_for(lambda: not rig.error)
        assert Learner.load(rig.crash_copy(disk / "copy")).classes == {RED: 3, GREEN: 80}
        assert not list(disk.rglob("*.damaged-*"))


def test_a_read_only_folder_resumes_says_so_and_catches_up(tiny, disk):
    with Rig(disk, tiny()) as rig:
        rig.teach(RED, pictures(RED, 3))
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    with Rig(disk, tiny()) as rig:
        assert rig.predict(PROBES[0]).label == RED
        assert "Read-only" in rig.error
        with pytest.raises(StorageError, match="not safe from a crash"):
            rig.teach(GREEN, pictures(GREEN, 3))
        subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
        rig.end_session().result(60)
    assert Learner.load(disk).classes == {RED: 3, GREEN: 3}
