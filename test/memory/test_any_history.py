"""Fleets go through seeded random histories: against a plain reference, and under low limits."""

import copy
import itertools
import random
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner import Learner
from cl_learner.errors import InputError
from cl_learner.live.autosave import Autosave
from cl_learner.memory import selection
from cl_learner.memory.commands import Absorb, Forget, Learn, Rename, Undo
from cl_learner.memory.container import pack, unpack
from cl_learner.memory.ids import IdSet, LessonId
from cl_learner.memory.pictures import Picture
from cl_learner.storage.folder import Folder
from cl_learner.storage.snapshot import Snapshot
from cl_learner.strategies.additive import base, moments
from harness.compare import assert_same, listed
from harness.tiny import THINGS, pictures

pytestmark = pytest.mark.slow

LABELS = "abcd"
PICTURES = [Picture.of(image) for image in pictures(THINGS[0], 30, size=(16, 16))]


class Reference:
    """Every take in one dict, and every removal in one set."""

    def __init__(self):
        self.lessons, self.removed = {}, set()

    def teach(self, number, label, rows):
        self.lessons[number] = (0, label, rows)

    def remove(self, keys):
        self.removed.update(keys)
        self.lessons = {key: held for key, held in self.lessons.items() if key not in self.removed}

    def rename(self, old, new):
        for key in self.of_class(old):
            renames, _, rows = self.lessons[key]
            self.lessons[key] = (renames + 1, new, rows)

    def merge(self, other):
        for key, theirs in other.lessons.items():
            self.lessons[key] = max(self.lessons.get(key, theirs), theirs, key=lambda x: x[:2])
        self.remove(other.removed)

    def of_class(self, label):
        return [key for key, (_, name, _) in self.lessons.items() if name == label]

    def classes(self):
        return Counter(label for _, label, rows in self.lessons.values() for _ in rows)


class Robot:
    def __init__(self, path, given):
        self.path, self.given, self.reference = path, given, Reference()
        self.start()

    def start(self):
        self.folder = Folder(self.path)
        self.autosave = Autosave(self.folder, self.given, True, pytest.fail)

    def stop(self):
        self.autosave.close()
        self.folder.close()

    def restart_from(self, backup, reference):
        self.stop()
        shutil.rmtree(self.path)
        shutil.copytree(backup, self.path)
        self.reference = copy.deepcopy(reference)
        self.start()

    def pull(self, peer, parts=None):
        """In small parts. The link may fail after some of them, and the rest come later."""
        while parts != 0:
            inventory = unpack(pack(self.autosave.core.exchange.inventory()), "inventory")
            shared = unpack(pack(peer.autosave.core.share(inventory, "whole", 5000)), "answer")
            self.autosave.apply(Absorb(shared, "peer"))
            parts = parts and parts - 1
            if not shared["more"]:
                return

    def check(self, probes):
        core, lessons = self.autosave.core, self.reference.lessons
        assert core.strategy.classes == self.reference.classes()
        assert set(core.strategy.takes) == set(map(str, lessons))
        fresh = Learner(**self.given)
        for _, label, rows in lessons.values():
            fresh.learn_encoded(rows, [label] * len(rows))
        if lessons:
            found, wanted = (
                s.classifier().classify(probes) for s in (core.strategy, fresh.strategy)
            )
            np.testing.assert_allclose(np.column_stack(found), np.column_stack(wanted), atol=2e-4)
        owners = {name.partition("/")[0] for name in core.store.ids("pictures")}
        assert owners <= core.store.ids("lessons") == core.store.ids("features")


@pytest.mark.parametrize(("seed", "strategy"), list(enumerate(["analytic"] * 4 + ["slda", "ncm"])))
def test_three_robots_match_the_reference(tiny, tmp_path, monkeypatch, seed, strategy):
    # Every threshold is low enough to be passed many times in a short history.
    monkeypatch.setattr(base, "CHECKPOINT_FRAMES", 100)
    monkeypatch.setattr(moments, "_ROWS_AT_ONCE", 30)
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    given = tiny(strategy, altered_views=0)
    robots = [Robot(tmp_path / name, given) for name in "xyz"]
    encoder, backups, did = robots[0].autosave.core.encoder, [], Counter()
    centres = dict(zip(LABELS, noise.normal(0, 0.1, (4, *encoder.shape)), strict=True))
    probes = np.array(list(centres.values()), np.float16)
    actions = ["teach"] * 10 + ["merge"] * 4 + ["undo", "rename"] * 2
    actions += ["forget", "backup", "restore", "clone", "restart"]

    for number in range(250):
        action, (robot, peer) = rng.choice(actions), rng.sample(robots, 2)
        reference, (label, other) = robot.reference, rng.sample(LABELS, 2)
        if action == "teach":
            size = (rng.choice([1, 3, 20, 45, 90]), *encoder.shape)
            rows = (centres[label] + noise.normal(0, 0.05, size)).astype(np.float16)
            kept = rng.choices(PICTURES, k=len(rows))
            lesson = (rows, [label] * len(rows), str(number), encoder.recipe_name, kept)
            robot.autosave.apply(Learn(*lesson, time=number + 1.0))
            reference.teach(number, label, rows)
        elif action == "undo" and reference.lessons:
            take = rng.choice(list(reference.lessons))
            robot.autosave.apply(Undo(str(take)))
            reference.remove([take])
        elif action == "forget" and reference.of_class(label):
            robot.autosave.apply(Forget(label))
            reference.remove(reference.of_class(label))
        elif action == "rename" and reference.of_class(label):
            robot.autosave.apply(Rename(label, other))
            reference.rename(label, other)
        elif action == "merge":
            robot.pull(peer, parts=1)
            robot.pull(peer)
            reference.merge(peer.reference)
        elif action == "backup":
            backup = shutil.copytree(robot.path, tmp_path / f"backup{number}")
            backups.append((backup, copy.deepcopy(reference)))
        elif action == "restore" and backups:
            robot.restart_from(*rng.choice(backups))
        elif action == "clone":
            peer.autosave.core.snapshot().write(tmp_path / "file")
            peer.autosave.commit()
            snapshot = Snapshot.read(tmp_path / "file")
            robot.autosave.replace(robot.autosave.prepare(snapshot.settings, snapshot))
            robot.reference = copy.deepcopy(peer.reference)
        elif action == "restart":
            robot.stop()
            robot.start()
        else:
            continue
        did[action] += 1
        if rng.random() < 0.7:
            robot.autosave.core.strategy.classifier()
        robot.autosave.commit()
        assert robot.autosave.core.strategy.classes == robot.reference.classes(), (number, action)
        if number % 8 == 0:
            robot.check(probes)

    for index in (1, 2, 0, 1):
        robots[index].pull(robots[index - 1])
        robots[index].reference.merge(robots[index - 1].reference)
    assert len({robot.autosave.core.exchange.digest() for robot in robots}) == 1
    for robot in robots:
        robot.check(probes)
        robot.stop()
    assert set(+did) == set(actions)


FINDS = {"find": True, "find_size": 128, "find_scenes": 4}
LOW_LIMITS = {"max_class_frames": 12, "max_classes": 3, "max_snapshot_mb": 1}
SCENE = np.hstack([pictures(thing, 1, size=(96, 64))[0] for thing in THINGS[:2]])


def give(receiver, giver):
    """As nodes do: a full one takes what fits."""
    shared = unpack(pack(giver.share(receiver.inventory())), "answer")
    receiver._core.apply(Absorb(shared, "the peer", in_part=True))


def observed(robot):
    """All that a user can see of it."""
    found = robot.find([SCENE], min_score=0) if robot.settings.find else None
    return robot.classes, listed(robot), found


def named(robot):
    return [(dict(each.top), each.novelty) for each in robot.predict([SCENE, SCENE[:, :64]])]


def assert_named_alike(first, second):
    for (scores, novelty), wanted in zip(first, second, strict=True):
        assert (pytest.approx(scores, abs=2e-4), pytest.approx(novelty, abs=2e-4)) == wanted


@pytest.mark.parametrize("seed", range(3))
def test_under_low_limits_teach_then_undo_leaves_a_mixed_fleet_as_it_was(
    new, tmp_path, monkeypatch, caplog, request, seed
):
    if seed != 2:
        request.getfixturevalue("boxes_as_outlines")
    monkeypatch.setattr(selection, "USED_PICTURES", 6)
    monkeypatch.setattr(selection, "KEPT_PICTURES", 10)
    monkeypatch.setattr(base, "CHECKPOINT_FRAMES", 20)
    rng = random.Random(seed)
    kinds = (FINDS, {}, FINDS, {"keep_pictures": False})
    robots = [new(**LOW_LIMITS, **kind, threads=1) for kind in kinds]

    def teach(robot, label, number):
        images = pictures(rng.choice(THINGS), rng.choice([1, 5, 12, 30]), number, size=(64, 64))
        for part in filter(None, (images[:7], images[7:])):
            robot.learn(part, [label] * len(part), [(12, 12, 40, 40)] * len(part), take=str(number))

    def meet():
        for receiver, giver in [*itertools.permutations(robots, 2)] * 2:
            give(receiver, giver)

    for number in range(70):
        (robot, peer), action = rng.sample(robots, 2), rng.random()
        label, other = rng.choice("aaaaaabbcd"), rng.choice("abc")
        if number % 14 == 13:
            meet()
            before = [(observed(each), named(each)) for each in robots]
            teach(robot, label := max(robot.classes, key=robot.classes.get), number)
            meet()
            holders = [each for each in robots if label in each.classes]
            assert all(str(number) in each.takes and named(each) for each in holders)
            assert len({each.classes[label] for each in holders}) == 1
            assert observed(robot) != before[robots.index(robot)][0]
            rng.choice(holders).undo(str(number))
            meet()
            for each, (seen, names) in zip(robots, before, strict=True):
                assert observed(each) == seen, number
                assert_named_alike(named(each), names)
        elif action < 0.65:
            seen, takes = listed(robot), robot.takes
            try:
                teach(robot, label, number)
            except InputError:
                assert listed(robot) == seen
            assert set(takes) <= set(robot.takes)
        elif action < 0.85:
            give(robot, peer)
        elif action < 0.9 and robot.takes:
            robot.undo(rng.choice(robot.takes))
        elif action < 0.93 and label in robot.classes:
            robot.rename(label, other)
        else:
            robot.save(tmp_path / "file")
            robots[robots.index(robot)] = loaded = Learner.load(
                tmp_path / "file", threads=1, max_snapshot_mb=1
            )
            assert listed(loaded) == listed(robot)
            assert_same(loaded, robot)

    for robot in robots:
        assert all(take.frames for take in robot.history)
    for loss in ("was thinned", "frames than are kept", "pictures than are kept"):
        assert loss in caplog.text


IDS = st.sets(st.builds(LessonId, st.sampled_from("ab"), st.integers(0, 12)))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(IDS, IDS)
def test_id_sets_behave_as_sets(first, second):
    a, b = IdSet.of(first), IdSet.of(second)
    for found, wanted in (
        (a | b, first | second),
        (a & b, first & second),
        (a - b, first - second),
    ):
        assert set(found) == wanted
        assert IdSet.parse(found.bounds).bounds == IdSet.of(wanted).bounds
    assert {each for each in second if each in a} == first & second
