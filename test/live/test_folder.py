"""What a node does to the files in its folder."""

import errno
import itertools
import os
import signal
import subprocess
import sys

import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError, InputError, StorageError
from cl_learner.memory.commands import Forget
from cl_learner.storage import folder
from cl_learner.storage.mirror import Mirror
from harness.compare import contents, flip
from harness.rig import Rig
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


def kept_name(message):
    return message.split()[-1].rstrip(".")


def test_two_learners_cannot_share_a_folder(tiny, tmp_path):
    with Rig(tmp_path, tiny()), pytest.raises(StorageError, match="another learner"):
        Rig(tmp_path, tiny())


def test_a_folder_goes_on_under_its_own_settings_unless_they_are_given(tiny, tmp_path):
    with Rig(tmp_path, tiny("ncm", sharpness=3, keep_pictures=False, top_classes=1)) as rig:
        rig.teach(RED, pictures(RED, 3))
    with Rig(tmp_path, {"view_spread": 0.5}) as rig:
        settings = rig.model.settings
    assert (settings.strategy, settings.image_size, settings.sharpness) == ("ncm", 32, 3)
    assert (settings.keep_pictures, settings.view_spread, settings.top_classes) == (False, 0.5, 5)


def test_another_recipe_is_refused_and_left_alone_unless_nothing_was_taught(tiny, tmp_path):
    Rig(tmp_path, tiny(image_size=48)).close(60)
    with Rig(tmp_path, tiny()) as rig:
        rig.teach(RED, pictures(RED, 3))
    before = contents(tmp_path)
    advice = f"cl-learner upgrade {tmp_path} --config analytic .* --set image_size=48"
    with pytest.raises(IncompatibleError, match=f"image_size = 32.*{advice}"):
        Rig(tmp_path, tiny(image_size=48))
    assert contents(tmp_path) == before


def test_reset_and_load_keep_what_they_replace(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        rig.teach(RED, pictures(RED, 3))
        saved = rig.save("").result(60)
        rig.teach(GREEN, pictures(GREEN, 3))
        kept = kept_name(rig.reset().result(60))
        rig.teach(BLUE, pictures(BLUE, 3))
        rig.load(str(saved.path)).result(60)
        assert rig.model.classes == {RED: 3}
    flip(tmp_path / "autosave/analytic/memory.sqlite", 0)
    with Rig(tmp_path, tiny()) as rig:
        assert rig.model.classes == {RED: 3}
    backups = {p.name: Learner.load(p).classes for p in tmp_path.glob("replaced-*")}
    assert backups.pop(kept) == {RED: 3, GREEN: 3}
    assert list(backups.values()) == [{BLUE: 3}]


def test_another_strategy_is_told_of_the_old_model_and_keeps_what_it_saves_over(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        for thing in (RED, GREEN):
            rig.teach(thing, pictures(thing, 3))
            assert "kept" not in rig.save("named").result(60).message
        rig.ask(Forget(GREEN))
        assert "kept" not in rig.save("named").result(60).message
    with Rig(tmp_path, tiny("ncm")) as rig:
        assert "strategy:=analytic" in rig.warnings[0] and "cl-learner upgrade" in rig.warnings[0]
        kept = kept_name(rig.save("named").result(60).message)
    assert Learner.load(tmp_path / kept).classes == {RED: 3}
    assert Learner.load(tmp_path / "named.safetensors").classes == {}
    with pytest.raises(StorageError, match="several learners"):
        Learner.load(tmp_path)
    assert Learner.load(tmp_path / "autosave/analytic").classes == {RED: 3}


def test_saving_over_a_damaged_snapshot_keeps_it(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        damaged = flip(rig.save("").result(60).path, 600)
        assert (tmp_path / kept_name(rig.save("").result(60).message)).read_bytes() == damaged


def test_resets_never_fill_the_folder(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "MAX_SNAPSHOTS", 2)
    with Rig(tmp_path, tiny()) as rig:
        rig.save("replaced-by-hand").result(60)
        for number in range(folder.MAX_REPLACED + 3):
            rig.teach(str(number), pictures(RED, 1))
            newest = kept_name(rig.reset().result(60))
        rig.save("second").result(60)
        with pytest.raises(StorageError, match="holds 2 snapshots"):
            rig.save("third").result(60)
    assert len(list(tmp_path.glob("replaced-2*"))) == folder.MAX_REPLACED
    assert Learner.load(tmp_path / newest).classes == {str(number): 1}
    assert (tmp_path / "replaced-by-hand.safetensors").exists()


def test_a_reset_that_fails_half_way_changes_nothing(tiny, tmp_path, monkeypatch):
    real, calls = Mirror._put_in_place, itertools.count()

    def second_fails(*arguments):
        if next(calls) == 1:
            raise OSError(errno.EIO, "Input/output error")
        real(*arguments)

    with Rig(tmp_path / "store", tiny()) as rig:
        rig.teach(RED, pictures(RED, 3))
        monkeypatch.setattr(Mirror, "_put_in_place", second_fails)
        with pytest.raises(StorageError, match="Input/output error"):
            rig.reset().result(60)
        assert (
            Learner.load(rig.crash_copy(tmp_path / "copy")).classes == rig.model.classes == {RED: 3}
        )
    assert not list(tmp_path.glob("store/replaced-*"))


def test_what_a_killed_save_left_is_cleaned_and_a_running_one_is_not(tiny, tmp_path):
    code = (
        "import pathlib, sys; from cl_learner.disk import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "file"], **pipes) as saver:
        saver.stdout.readline()
        Rig(tmp_path, tiny()).close(60)
        assert len(list(tmp_path.glob(".*.partial"))) == 1
        os.kill(saver.pid, signal.SIGKILL)
    Rig(tmp_path, tiny()).close(60)
    assert not list(tmp_path.rglob(".*.partial"))


def test_names_stay_inside_the_folder(tiny, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "link.safetensors").symlink_to(tmp_path / "outside")
    names = ["../outside", str(tmp_path / "outside"), "a/b", "..", ".", "a\0b", "x" * 999, "link"]
    with Rig(tmp_path / "store", tiny()) as rig:
        for name in names:
            for request in (rig.save, rig.load, rig.merge):
                with pytest.raises(InputError, match="inside"):
                    request(name).result(60)
    assert [path.name for path in tmp_path.iterdir()] == ["store"]
