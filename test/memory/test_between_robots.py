"""Corrections stay exact between robots, however much is taught before they meet."""

import shutil

import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError
from cl_learner.memory.container import pack
from harness.compare import assert_same, teach
from harness.rig import Rig
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


def teach_takes(learner, label, frames):
    return [teach(learner, RED, 10, seed, label) for seed in range(frames // 10)]


def clone(learner, tmp_path):
    learner.save(tmp_path / "clone")
    return Learner.load(tmp_path / "clone", threads=1)


def meet_later(a, b):
    """After more takes than the first release could tell apart."""
    for learner in (a, b):
        for seed in range(101):
            teach(learner, BLUE, 1, seed, "other")
    a.merge(b)
    b.merge(a)
    assert a.digest() == b.digest()
    assert_same(a, b)
    a.forget("other")
    return a.classes


def test_an_undo_elsewhere_takes_only_its_take(new, tmp_path):
    (take,) = teach_takes(a := new(), "mug", 10)
    (b := clone(a, tmp_path)).undo(take)
    teach_takes(a, "mug", 200)
    assert meet_later(a, b) == {"mug": 200}


@pytest.mark.parametrize("forgotten", ["cup", "secret"])
def test_a_class_forgotten_here_and_joined_there_takes_nothing_else(new, tmp_path, forgotten):
    a = new()
    lessons = [(forgotten, 10), ("mug", 200)]
    for label, frames in lessons if forgotten == "cup" else reversed(lessons):
        teach_takes(a, label, frames)
    (b := clone(a, tmp_path)).forget(forgotten)
    a.rename(forgotten, "mug")
    assert meet_later(a, b) == {"mug": 200}


def test_a_rename_elsewhere_reaches_only_what_that_robot_held(new, tmp_path):
    teach_takes(a := new(), "cup", 10)
    (b := clone(a, tmp_path)).rename("cup", "bowl")
    teach_takes(a, "cup", 200)
    assert meet_later(a, b) == {"bowl": 10, "cup": 200}


def test_a_folder_restored_in_place_adds_to_what_its_peer_holds(tiny, tmp_path):
    def run(frames):
        with Rig(tmp_path / "a", tiny(), duplicate_threshold=0) as rig:
            for seed in range(frames // 10):
                rig.teach("mug", pictures(RED, 10, seed))
        return Learner.load(tmp_path / "a")

    run(10)
    shutil.copytree(tmp_path / "a", tmp_path / "backup")
    peer = run(200)
    shutil.copytree(tmp_path / "backup", tmp_path / "a", dirs_exist_ok=True)
    assert meet_later(run(250), peer) == {"mug": 460}


def test_a_peers_take_can_be_undone_but_is_never_the_newest(new):
    a, b = new(), new()
    ours, theirs = teach(a, RED), teach(b, GREEN)
    a.merge(b)
    assert (a.takes, [take.id for take in a.history]) == ([theirs, ours], [ours, theirs])
    a.undo(theirs)
    b.merge(a)
    assert b.classes == {RED: 8} and b.strategy.last_take == ""


def test_an_identity_with_a_key_that_ours_lacks_is_refused(new):
    learner, peer = new(), new()
    teach(peer, RED)
    shared = peer.share(learner.inventory())
    shared["identity"]["quantization"] = "int8"
    with pytest.raises(IncompatibleError, match="quantization = int8"):
        learner.absorb(shared, "the peer")
    assert learner.classes == {}


def test_a_learner_with_lessons_or_a_chosen_recipe_keeps_its_recipe(new):
    teach(other := new(), RED)
    teach(taught := Learner(), RED, 1)
    for learner in (taught, Learner(image_size=128)):
        with pytest.raises(
            IncompatibleError, match="upgrade SNAPSHOT_OR_FOLDER --config analytic --out"
        ):
            learner.merge(other)


def test_a_pull_carries_only_what_differs(new):
    a, b, sizes = new(), new(), []
    for takes in (2, 200):
        for seed in range(takes):
            teach(a, RED, 1, seed)
        a.undo(a.takes[-2])
        a.rename(RED, str(takes))
        b.merge(a)
        empty = pack(b.inventory()) + pack(a.share(b.inventory()))
        teach(a, GREEN, 1)
        sizes.append((len(empty), len(pack(a.share(b.inventory())))))
    assert sizes[1] == pytest.approx(sizes[0], abs=16)
