"""Pictures stay with their owner: in a fleet, in the node's own copies, and on the disk."""

import os
import shutil
import stat
from operator import methodcaller

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import InputError, StorageError
from cl_learner.inputs import crop
from cl_learner.memory.commands import Forget, Rename, Undo
from cl_learner.memory.pictures import Picture
from cl_learner.storage import snapshot_file
from harness import rooms
from harness.compare import assert_same, contents, flip, listed, pull, teach
from harness.rig import Rig
from harness.rooms import QUICK, lesson, rightly_found, scene
from harness.tiny import RELEASED, THINGS, pictures

pytestmark = pytest.mark.slow

RED, GREEN, BLUE = THINGS[:3]


def give(receiver, giver, pictures=None):
    receiver.absorb(giver.share(receiver.inventory(), pictures), "the peer")


def kept(learner):
    return [picture for take in learner.history for picture in take.kept]


@pytest.mark.parametrize("boxed", [True, False])
def test_a_peer_gets_the_object_and_nothing_of_the_room(new, boxed):
    images, labels, boxes = lesson(rooms.RED)
    teacher, peer = new(**QUICK), new(**QUICK)
    teacher.learn(images, labels, boxes if boxed else None)
    teacher.learn(images[:2], ["background"] * 2, [None, (0, 0, 100, 100)])
    give(peer, teacher)
    assert len(kept(peer)) == len(images)
    for picture, whole, box in zip(kept(peer), kept(teacher), boxes, strict=False):
        assert np.abs(np.subtract(picture.window, box)).max() <= (0 if boxed else 8)
        shown = crop(whole.pixels(), picture.window)
        assert np.abs(picture.pixels() - shown.astype(int)).mean() < 5
        thumbnails = (np.frombuffer(p.thumbnail, np.uint8) for p in (picture, Picture.of(shown)))
        assert np.abs(np.subtract(*thumbnails, dtype=int)).mean() < 5
    assert_same(peer, teacher)


def test_a_robot_finds_what_came_through_a_peer_that_does_not_find():
    teacher, between, last = Learner(**QUICK), Learner(), Learner(**QUICK)
    teacher.learn(*lesson(rooms.RED))
    between.learn(*lesson(rooms.GREEN))
    give(between, teacher), give(last, between)
    image, boxes = scene(rooms.RED, rooms.GREEN)
    assert rightly_found(last.find([image])[0], boxes) == [rooms.RED]
    assert [len(take.kept) for take in last.history] == [4, 0]


def test_pictures_that_were_merged_for_another_reason_are_not_passed_on(new):
    teach(source := new(), RED)
    (owner := new()).merge(source, pictures=True)
    give(stranger := new(**QUICK), owner)
    assert (len(kept(owner)), kept(stranger)) == (8, [])


@pytest.mark.parametrize(
    ("settings", "options"), [({"keep_pictures": False}, {}), ({}, {"fleet_pictures": False})]
)
def test_pictures_that_one_peer_withheld_come_later_from_another(tiny, tmp_path, settings, options):
    images, _, boxes = lesson(rooms.RED, 1)
    with (
        Rig(tmp_path / "a", tiny(**QUICK)) as teacher,
        Rig(tmp_path / "b", tiny(**settings), **options) as between,
    ):
        teacher.teach(RED, images, boxes[0])
        pull(between, teacher)
        with Rig(tmp_path / "c", tiny(**QUICK)) as last:
            pull(last, between)
            assert last.model.classes == {RED: 1} and not last.core.store.ids("pictures")
        with Rig(tmp_path / "c", tiny(**QUICK)) as last:
            assert last.digest() != teacher.digest()
            assert pull(last, teacher) > pull(last, teacher) + 1000
            assert last.digest() == teacher.digest()
    (taught,), (given,) = (kept(Learner.load(tmp_path / name)) for name in "ac")
    assert given.window == taught.box


def test_whole_pictures_travel_only_when_asked(new):
    (teacher := new(**QUICK)).learn(*lesson(rooms.RED))
    give(asked := new(**QUICK), teacher, pictures=True)
    give(refused := new(**QUICK), teacher, pictures=False)
    give(further := new(), asked)
    assert (listed(asked), kept(refused)) == (listed(teacher), [])
    assert [each.window for each in kept(further)] == lesson(rooms.RED)[2]


def traces(rig, images):
    """How many of the images' kept pictures or stored samples are in the node's unnamed files."""
    files = contents(rig.folder.path)
    data = b"".join(body for path, body in files.items() if path.stem != "named")
    parts = [Picture.of(image).jpeg[-200:] for image in images]
    for sample in rig.core.encoder.encode(images):
        parts.append(sample.tobytes()[sample.nbytes // 2 :][:200])
    return sum(part in data for part in parts)


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
@pytest.mark.parametrize("replacing", [methodcaller("load", "named"), Rig.reset])
@pytest.mark.parametrize("correction", [Forget, Undo])
def test_forget_and_undo_reach_what_a_load_or_reset_put_aside(
    tiny, tmp_path, strategy, replacing, correction
):
    face = pictures(GREEN, 6)
    with Rig(tmp_path, tiny(strategy)) as rig:
        rig.teach(RED, pictures(RED, 6))
        take = rig.teach("face", face)
        named = rig.save("named").result(60).path.read_bytes()
        rig.ask(replacing)
        command = Forget("face") if correction is Forget else Undo(take.id)
        assert traces(rig, face) >= 6
        rig.ask(command)
        assert traces(rig, face) == 0
        with pytest.raises(InputError):
            rig.ask(command)
    (replaced,) = tmp_path.glob("replaced-*")
    assert Learner.load(replaced).classes == {RED: 6}
    assert (tmp_path / "named.safetensors").read_bytes() == named


@pytest.mark.parametrize("autosave", [True, False])
def test_a_forget_elsewhere_in_the_fleet_reaches_them_under_a_former_name(tiny, tmp_path, autosave):
    face = pictures(GREEN, 6)
    with Rig(tmp_path / "a", tiny(), autosave=autosave) as rig, Rig(tmp_path / "b", tiny()) as peer:
        rig.teach("visitor", face)
        pull(peer, rig)
        rig.reset().result(60)
        peer.ask(Rename("visitor", "face"))
        peer.ask(Forget("face"))
        assert traces(rig, face) >= 6
        pull(rig, peer)
        assert traces(rig, face) == 0


def test_files_that_cannot_be_edited_are_deleted_if_they_hold_it(tiny, tmp_path):
    face = pictures(GREEN, 6)
    with Rig(tmp_path, tiny()) as rig:
        rig.teach("face", face)
        rig.save("named").result(60), rig.load("named").result(60)
    flip(tmp_path / "autosave/analytic/memory.sqlite", 0)
    flip(next(tmp_path.glob("replaced-*")), 600)
    with Rig(tmp_path, tiny()) as rig:
        rig.teach(RED, pictures(RED, 2))
        rig.ask(Undo(""))
        assert len([*tmp_path.glob("replaced-*"), *tmp_path.rglob("*.damaged-*")]) == 2
        rig.ask(Forget("face"))
        assert traces(rig, face) == 0
        assert sum("was deleted" in each for each in rig.warnings) == 2


def test_a_forget_reaches_the_files_of_format_1(tiny, tmp_path):
    folder = shutil.copytree(RELEASED / "folders/analytic", tmp_path / "node")
    with Rig(folder, {"weights": tiny()["weights"]}) as rig:
        label, *others = rig.model.classes
        rig.ask(Forget(label))
    assert not any(label.encode() in body for body in contents(folder / "autosave").values())
    assert list(Learner.load(folder, weights=tiny()["weights"]).classes) == others


def test_a_copy_that_cannot_be_written_is_reported_and_tried_again(tiny, tmp_path, monkeypatch):
    def full(*_):
        raise StorageError("the disk is full")

    face = pictures(GREEN, 6)
    with Rig(tmp_path, tiny()) as rig:
        rig.teach("face", face)
        rig.save("named").result(60), rig.load("named").result(60)
        with monkeypatch.context() as patch, pytest.raises(StorageError, match="is full"):
            patch.setattr(snapshot_file, "write", full)
            rig.ask(Forget("face"))
        rig.teach(RED, pictures(RED, 1))
        assert traces(rig, face) == 0


def open_to_others(folder):
    return [p for p in (folder, *folder.rglob("*")) if stat.S_IMODE(p.stat().st_mode) & 0o077]


def test_only_the_owner_reads_the_store_and_the_snapshots(tiny, new, tmp_path):
    umask = os.umask(0)
    try:
        with Rig(node := tmp_path / "node", tiny()) as rig:
            rig.teach(RED, pictures(RED, 2))
            rig.save("").result(60), rig.reset().result(60)
        new().save(tmp_path / "made/file")
    finally:
        os.umask(umask)
    assert len(contents(node)) >= 4
    assert open_to_others(node) == open_to_others(tmp_path / "made") == []


@pytest.mark.parametrize("has_other_uses", [False, True])
def test_a_folder_that_was_stored_openly_is_closed_at_the_next_start(
    tiny, tmp_path, has_other_uses
):
    with Rig(tmp_path, tiny()) as rig:
        rig.teach(RED, pictures(RED, 2))
        rig.save("").result(60)
    notes = tmp_path / "notes.txt"
    if has_other_uses:
        notes.touch()
    for path in (tmp_path, *tmp_path.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    Rig(tmp_path, tiny()).close(60)
    assert open_to_others(tmp_path) == ([tmp_path, notes] if has_other_uses else [])
