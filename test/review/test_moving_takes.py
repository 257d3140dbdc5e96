import random

import pytest

from cl_learner import Learner, LearnerError
from cl_learner.memory.commands import Move, Undo
from cl_learner.streams import open_stream
from harness.cli import assignments, photos, run
from harness.compare import assert_same, teach
from harness.rig import Rig
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


@pytest.mark.parametrize("strategy", ["analytic", "ncm", "slda"])
@pytest.mark.parametrize("seed", range(2))
def test_moved_takes_count_as_if_taught_under_their_last_names(new, tmp_path, strategy, seed):
    rng, corrected, names = random.Random(seed), new(strategy), {}
    for number in range(6):
        take = teach(corrected, THINGS[number % 3], 4, number, label := rng.choice("abc"))
        names[take] = label
        corrected.predict(pictures(RED, 1))
        names[moved := rng.choice(list(names))] = rng.choice("abcd")
        corrected.move(moved, names[moved])
    right = new(strategy)
    for number, label in enumerate(names.values()):
        teach(right, THINGS[number % 3], 4, number, label)
    assert_same(corrected, right)
    assert [(each.id, each.label) for each in corrected.history] == list(names.items())
    corrected.save(tmp_path / "moved.safetensors")
    assert_same(Learner.load(tmp_path / "moved.safetensors"), right)


def test_a_move_reaches_a_robot_that_already_had_the_take(new):
    ours, theirs = new(), new()
    teach(ours, RED)
    take = teach(ours, GREEN, label=RED)
    theirs.merge(ours)
    theirs.move(take, GREEN)
    ours.merge(theirs)
    assert ours.classes == {RED: 8, GREEN: 8} and ours.digest() == theirs.digest()


def test_one_class_of_a_take_with_several(new):
    learner = new()
    take = learner.learn(pictures(RED, 6), ["a", "b", "c"] * 2)
    with pytest.raises(LearnerError, match="taught 3 classes"):
        learner.move(take, "d")
    learner.move(take, " d ", label="a")
    learner.undo(take, "b")
    assert learner.classes == {"c": 2, "d": 2}


def test_a_move_within_a_take_can_be_moved_back_on_any_robot(new, tmp_path):
    ours, theirs = new(), new()
    take = ours.learn(pictures(RED, 9), ["orange"] * 4 + ["lemon"] * 5, take="x" * 64)
    theirs.merge(ours)
    ours.move(take, "lemon", "orange")
    ours.save(tmp_path / "moved")
    theirs.merge(ours := Learner.load(tmp_path / "moved"))
    part = f"{take}~moved1"
    assert ours.digest() == theirs.digest() and theirs.classes == {"lemon": 9}
    assert [(each.id, each.frames) for each in theirs.history] == [(part, 4), (take, 5)]
    theirs.move(part, "orange")
    ours.merge(theirs)
    assert ours.classes == {"orange": 4, "lemon": 5} and ours.digest() == theirs.digest()
    ours.undo(take)
    assert ours.classes == {}


def test_a_bag_follows_a_move_within_a_take(tiny, tmp_path):
    with Rig(tmp_path / "node", tiny(), record_bag=str(tmp_path / "bag")) as rig:
        rig.stream("orange", pictures(RED, 2))
        rig.stream("lemon", pictures(GREEN, 3))
        part = rig.ask(Move("", "lemon", "orange")).split()[-1].rstrip(".")
        rig.ask(Move(part, "lime"))
        assert rig.model.classes == {"lime": 2, "lemon": 3}
    (session,) = open_stream(tmp_path / "bag").sessions
    assert [each.label for each in session] == ["lime"] * 2 + ["lemon"] * 3


def test_a_bad_correction_changes_nothing(new):
    learner = new(max_classes=1)
    first, _ = teach(learner, RED), teach(learner, RED, seed=1)
    for correct, reason in (
        (lambda: learner.move("t0", GREEN), "no take"),
        (lambda: learner.move("", GREEN), "no take"),
        (lambda: learner.move(first, " "), "blank"),
        (lambda: learner.move(first, GREEN), "max_classes"),
        (lambda: learner.move(first, RED, GREEN), "nothing of"),
        (lambda: learner.undo(first, GREEN), "nothing of"),
    ):
        with pytest.raises(LearnerError, match=reason):
            correct()
    assert learner.classes == {RED: 16}


@pytest.mark.parametrize("strategy", ["cwr", "bocl"])
def test_a_trained_network_moves_its_last_take_and_resumes_with_it(tiny, tmp_path, strategy):
    settings = tiny(strategy, frozen_features=True)
    with Rig(tmp_path / "node", settings) as rig:
        first = rig.teach(RED, pictures(RED, 12))
        rig.teach(RED, pictures(GREEN, 12))
        with pytest.raises(LearnerError, match="cannot move"):
            rig.ask(Move(first.id, BLUE))
        rig.ask(Move("", GREEN))
        moved = Learner.load(rig.crash_copy(tmp_path / "crashed"))
    with Rig(tmp_path / "right", settings) as rig:
        rig.teach(RED, pictures(RED, 12))
        before = Learner.load(rig.crash_copy(tmp_path / "before"))
        rig.teach(GREEN, pictures(GREEN, 12))
    assert_same(moved, Learner.load(tmp_path / "right"))
    moved.undo(moved.takes[-1])
    assert_same(moved, before)


def test_a_trained_network_says_what_it_cannot_correct(new):
    learner = new("cwr", frozen_features=True)
    take = learner.learn(pictures(RED, 4), ["a", "b"] * 2)
    with pytest.raises(LearnerError, match="cannot move"):
        learner.move(take, "c", "a")
    with pytest.raises(LearnerError, match="only the whole"):
        learner.undo(take, "a")
    assert learner.classes == {"a": 2, "b": 2}
    fine_tuned = new("cwr")
    with pytest.raises(LearnerError, match="frozen backbone"):
        fine_tuned.move(teach(fine_tuned, RED), GREEN)


def test_a_node_stores_and_records_its_corrections(tiny, tmp_path):
    with Rig(tmp_path / "node", tiny(), record_bag=str(tmp_path / "bag")) as rig:
        rig.teach(RED, pictures(RED, 3))
        wrong = rig.teach(RED, pictures(GREEN, 4))
        assert rig.ask(Move("", GREEN)) == f"Moved take {wrong.id} from {RED} to {GREEN}."
        rig.stream("kept", pictures(BLUE, 2))
        rig.stream("dropped", pictures(BLUE, 5, seed=1))
        rig.ask(Undo("", "dropped"))
        crashed = rig.crash_copy(tmp_path / "crashed")
    expected = {RED: 3, GREEN: 4, "kept": 2}
    assert Learner.load(crashed).classes == expected
    recorded = [
        each.label for session in open_stream(tmp_path / "bag").sessions for each in session
    ]
    assert recorded == [label for label, count in expected.items() for _ in range(count)]


def test_the_command_line_lists_moves_and_undoes(tiny, tmp_path):
    snapshot, settings = tmp_path / "things.safetensors", assignments(tiny())
    run("teach", photos(tmp_path / "photos", RED, GREEN), "--snapshot", snapshot, *settings)
    take = Learner.load(snapshot).takes[0]
    shown = run("inspect", snapshot)
    assert [line.split()[3:5] for line in shown.splitlines() if take in line[:20]] == [
        ["8", "8"]
    ] * 2
    assert f"{RED}: Its views are too few to tell" in shown
    assert "health:" not in run("inspect", snapshot, "--no-health")
    assert "cannot be checked" in run("inspect", snapshot, f"--set=weights={tmp_path / 'gone'}")
    run("move", snapshot, take, "cup", "--class", RED)
    run("undo", snapshot, take, "--class", GREEN)
    assert Learner.load(snapshot).classes == {"cup": 8}
