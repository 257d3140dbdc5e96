import contextlib
import os
import shutil
import subprocess
import threading

import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError, InputError, StorageError
from cl_learner.settings import resolve
from cl_learner.storage.vault import Vault
from harness.rig import Rig, wait_for
from harness.tiny import THINGS, pictures
from harness.trials import kill_trial

RED, GREEN, BLUE = THINGS[:3]
PROBES = pictures(RED, 2, seed=9)


def open_vault(settings, folder):
    warnings = []
    vault = Vault(resolve(**settings), folder, warnings.append)
    return vault, warnings


def teach(vault, thing, take):
    samples = vault.learner.encode(pictures(thing, 4))
    vault.apply("learn", samples=samples, labels=[thing] * 4, take=take)
    vault.apply("end_session")
    vault.commit()


def flip(path, share):
    data = bytearray(path.read_bytes())
    data[int(len(data) * share)] ^= 4
    path.write_bytes(data)
    return bytes(data)


def test_kill_9_loses_nothing_acknowledged(tiny, tmp_path):
    outcome = kill_trial(tmp_path, tiny(), kills=12)
    assert (outcome["lost"], outcome["invented"]) == (0, 0)
    assert outcome["takes_acknowledged"] > 0


@pytest.mark.parametrize("strategy", ["analytic", "cwr", "bocl"])
def test_the_journal_alone_restores_the_exact_model_and_its_undo(tiny, tmp_path, strategy):
    crashed, _ = open_vault(tiny(strategy), tmp_path)
    for thing in THINGS[:3]:
        teach(crashed, thing, take=thing)
    resumed, warnings = open_vault(tiny(strategy), tmp_path)
    assert resumed.learner.predict(PROBES) == crashed.learner.predict(PROBES)
    resumed.apply("undo", take=BLUE)
    assert open_vault(tiny(strategy), tmp_path)[0].learner.classes == {RED: 4, GREEN: 4}
    assert (warnings, len(list(tmp_path.glob("*.safetensors")))) == ([], 1)


def test_a_damaged_snapshot_is_set_aside_and_nothing_is_lost(tiny, tmp_path):
    vault, _ = open_vault(tiny(), tmp_path)
    for thing in THINGS:
        teach(vault, thing, take=thing)
        vault.checkpoint()
    *_, older, newest = generations = sorted(tmp_path.glob("*.safetensors"))
    assert len(generations) == 3
    damaged = flip(newest, 0.7)
    older.write_bytes(b"")
    resumed, warnings = open_vault(tiny(), tmp_path)
    for _ in range(4):
        resumed.checkpoint()
    assert resumed.learner.classes == dict.fromkeys(THINGS, 4)
    assert newest.name in warnings[0]
    assert {path.read_bytes() for path in tmp_path.glob("*.damaged-*")} == {damaged, b""}


def test_a_damaged_journal_costs_only_the_entry_that_was_hit(tiny, tmp_path):
    vault, _ = open_vault(tiny(), tmp_path / "intact")
    for thing in THINGS:
        teach(vault, thing, take=thing)
    for step in range(1, 40):
        folder = shutil.copytree(tmp_path / "intact", tmp_path / str(step))
        (journal,) = folder.glob("*.journal")
        if step % 2:
            flip(journal, step / 40)
        else:
            os.truncate(journal, journal.stat().st_size * step // 40)
        resumed, warnings = open_vault(tiny(), folder)
        kept = list(resumed.learner.classes)
        assert len(kept) >= 4 if step % 2 else kept == list(THINGS[: len(kept)])
        assert warnings or len(kept) == 5
        teach(resumed, "cyan ring", take="later")
        assert list(open_vault(tiny(), folder)[0].learner.classes) == [*kept, "cyan ring"]


def test_another_backbones_folder_is_refused_and_left_alone(tiny, tmp_path):
    teach(open_vault(tiny(), tmp_path)[0], RED, "take")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(IncompatibleError, match="backbone = test_resnet"):
        open_vault({}, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_cloned_folder_shares_its_past_once(tiny, tmp_path):
    original, _ = open_vault(tiny(undo_takes=1), tmp_path / "a")
    for number in range(10):
        teach(original, RED, f"a{number}")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    robots = [open_vault(tiny(undo_takes=1), tmp_path / name)[0] for name in "ab"]
    for index, robot in enumerate(robots):
        for number in range(20):
            teach(robot, RED, f"{index}-{number}")
    robots[0].learner.merge(robots[1].learner)
    assert robots[0].learner.classes == {RED: 4 * 50}


def test_two_learners_cannot_share_a_folder(tiny, tmp_path):
    with Rig(tmp_path, tiny()), pytest.raises(StorageError, match="another learner"):
        Rig(tmp_path, tiny())


def test_reset_and_load_keep_what_they_replace(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        rig.teach(RED, pictures(RED, 3))
        path = rig.do("save", "")
        rig.teach(GREEN, pictures(GREEN, 3))
        kept = rig.do("reset").split()[-1].rstrip(".")
        rig.teach(BLUE, pictures(BLUE, 3))
        rig.do("load", path)
        assert rig.view.classes == {RED: 3}
    flip(max(tmp_path.glob("autosave/*/*.safetensors")), 0.5)
    with Rig(tmp_path, tiny()) as rig:
        assert rig.view.classes == {RED: 3}
    backups = {p.name: Learner.load(p).classes for p in tmp_path.glob("replaced-*")}
    assert backups.pop(kept) == {RED: 3, GREEN: 3}
    assert list(backups.values()) == [{BLUE: 3}]


def test_names_stay_inside_the_folder(tiny, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "link.safetensors").symlink_to(tmp_path / "outside")
    names = ["../outside", str(tmp_path / "outside"), "a/b", "..", ".", "a\0b", "x" * 999, "link"]
    with Rig(tmp_path / "store", tiny()) as rig:
        for name in names:
            for command in ("save", "load", "merge"):
                with pytest.raises(InputError, match="inside"):
                    rig.do(command, name)
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_what_waits_behind_a_long_update_at_shutdown_is_learned_at_the_next_start(tiny, tmp_path):
    rig = Rig(tmp_path, tiny("cwr"))
    rig.submit(threading.Event().wait)
    rig.stream(RED, pictures(RED, 25))
    wait_for(lambda: len(rig._trainer._queue) == 25)
    rig.close(0.1)
    rig.folder.close()
    with Rig(tmp_path, tiny("cwr")) as rig:
        assert rig.view.classes == {RED: 25}


@pytest.fixture
def disk(tmp_path):
    """A real file system of 1 MB."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_acknowledges_nothing_and_recovers(tiny, disk):
    with Rig(disk / "store", tiny()) as rig:
        rig.teach(RED, pictures(RED, 3))
        rig.do("save", "")
        with contextlib.suppress(OSError):
            (disk / "filler").write_bytes(bytes(2 << 20))
        with pytest.raises(StorageError, match="No space left"):
            rig.teach(GREEN, pictures(GREEN, 80))
        for command in (("save", ""), ("reset",)):
            with pytest.raises(StorageError, match="No space left"):
                rig.do(*command)
        assert "No space left" in rig.error
        assert rig.predict(pictures(GREEN, 1)[0]).label == GREEN
        assert Learner.load(disk / "store" / "snapshot.safetensors").classes == {RED: 3}
        (disk / "filler").unlink()
        wait_for(lambda: not rig.error)
        resumed, _ = open_vault(
            tiny(), shutil.copytree(disk / "store/autosave/analytic", disk / "c")
        )
        assert resumed.learner.classes == {RED: 3, GREEN: 80}


def test_a_read_only_folder_still_resumes_and_says_so(tiny, disk):
    with Rig(disk, tiny()) as rig:
        rig.teach(RED, pictures(RED, 3))
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    with Rig(disk, tiny()) as rig:
        assert rig.predict(PROBES[0]).label == RED
        assert "Read-only" in rig.error
        with pytest.raises(StorageError, match="not safe from a crash"):
            rig.teach(GREEN, pictures(GREEN, 3))
