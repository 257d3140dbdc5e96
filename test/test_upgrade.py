import shlex

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError, StorageError
from harness.cli import assignments, run
from harness.compare import assert_same, contents, teach
from harness.rig import Rig
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE, YELLOW = THINGS[:4]


def accuracy(learner, things):
    found = [(learner.predict(pictures(thing, 10, seed=5)), thing) for thing in things]
    return np.mean([[each.label == thing for each in answers] for answers, thing in found])


@pytest.mark.parametrize(
    ("old", "target"), [("analytic", "slda"), ("analytic", "cwr"), ("cwr", "analytic")]
)
def test_a_snapshot_moves_and_what_has_no_pictures_is_named(new, tiny, tmp_path, old, target):
    learner = new(old)
    takes = [teach(learner, thing, 20) for thing in THINGS[:3]]
    for label in (YELLOW, RED):
        learner.learn_encoded(learner.encode(pictures(label, 2)), [label] * 2)
    learner.save(tmp_path / "old")
    before = contents(tmp_path)
    options = assignments(tiny(target, image_size=48, session_steps=30))
    said = run("upgrade", tmp_path / "old", "--out", tmp_path / "new", *options)
    assert f"no pictures of them: {YELLOW}" in said and f"1 take of {RED}" in said
    assert f"12 of 22 frames  {RED}" in said
    assert before.items() < contents(tmp_path).items()
    moved = Learner.load(tmp_path / "new")
    assert (moved.settings.strategy, moved.settings.image_size) == (target, 48)
    assert moved.classes == dict.fromkeys(THINGS[:3], 12)
    assert [(t.id, t.time, len(t.pictures)) for t in moved.history] == [
        (take, t.time, 12) for take, t in zip(takes, learner.history, strict=False)
    ]
    assert accuracy(moved, THINGS[:3]) > 0.8
    with pytest.raises(StorageError, match="never overwrites"):
        run("upgrade", tmp_path / "old", "--out", tmp_path / "new")


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_under_the_same_recipe_nothing_is_lost_and_pictures_can_be_dropped(new, tmp_path, strategy):
    learner = new(strategy)
    for thing in THINGS[:2]:
        teach(learner, thing, 20)
    learner.save(tmp_path / "old")
    run("upgrade", tmp_path / "old", "--out", tmp_path / "new", "--set=keep_pictures=false")
    assert_same(moved := Learner.load(tmp_path / "new"), learner)
    assert moved.takes == learner.takes and not any(take.pictures for take in moved.history)


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_the_command_in_a_mismatchs_message_works_on_a_folder(tiny, tmp_path, strategy):
    old, wanted = tmp_path / "my robot", tiny(strategy, image_size=48)
    with Rig(old, tiny(strategy)) as rig:
        rig.teach(RED, pictures(RED, 5))
        with pytest.raises(StorageError, match="stop it first"):
            run("upgrade", old, "--out", tmp_path / "new")
    before = contents(old)
    with pytest.raises(IncompatibleError) as refusal:
        Rig(old, wanted)
    *words, _ = shlex.split(str(refusal.value).partition("run: cl-learner ")[2])
    run(*words, tmp_path / "new")
    assert contents(old) == before
    with Rig(tmp_path / "new", wanted) as rig:
        assert (rig.model.classes, rig.warnings) == ({RED: 5}, [])


def test_robots_that_upgrade_apart_count_each_lesson_once(new, tmp_path):
    a, b = new(), new()
    for learner, thing in ((a, RED), (a, BLUE), (b, GREEN)):
        teach(learner, thing)
    b.merge(a, pictures=True)
    a.merge(b)
    a.forget(BLUE)
    upgraded = []
    for name, learner in (("a", a), ("b", b)):
        learner.save(tmp_path / name)
        run("upgrade", tmp_path / name, "--set=image_size=48", "--out", tmp_path / f"{name}2")
        upgraded.append(Learner.load(tmp_path / f"{name}2"))
    a, b = upgraded
    a.merge(b)
    b.merge(a)
    assert a.classes == {RED: 8, GREEN: 8}
    assert_same(a, b)


def test_real_photos_move_to_another_recipe(grocery, tmp_path):
    lessons = grocery.sessions[0]
    learner = Learner("ncm")
    learner.learn([sample.load() for sample in lessons], [sample.label for sample in lessons])
    learner.save(tmp_path / "old")
    run("upgrade", tmp_path / "old", "--config", "analytic", "--out", tmp_path / "new")
    test = [sample for sample in grocery.test if sample.label in learner.classes]
    found = Learner.load(tmp_path / "new").predict([sample.load() for sample in test])
    assert np.mean([p.label == s.label for p, s in zip(found, test, strict=True)]) >= 0.9
