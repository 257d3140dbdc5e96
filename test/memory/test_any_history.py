"""Three nodes' memories against a plain reference model, through seeded random histories."""

import copy
import random
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner import Learner
from cl_learner.live.autosave import Autosave
from cl_learner.memory import album
from cl_learner.memory.commands import Absorb, Forget, Learn, Rename, Undo
from cl_learner.memory.container import pack, unpack
from cl_learner.memory.folder import Folder
from cl_learner.memory.ids import IdSet, LessonId
from cl_learner.memory.pictures import Picture
from cl_learner.memory.snapshot import Snapshot
from cl_learner.strategies.additive import base, scatter
from harness.tiny import THINGS, pictures

LABELS = "abcd"
CLASS_LIMIT, LESSON_FRAMES = 200, 20
PICTURES = [Picture.of(image) for image in pictures(THINGS[0], 30, size=(16, 16))]


class Reference:
    """Every lesson in one dict, and every removal in one set."""

    def __init__(self):
        self.lessons, self.removed = {}, set()

    def teach(self, number, label, rows):
        for start in range(0, len(rows), LESSON_FRAMES):
            self.lessons[number, start] = (0, label, rows[start : start + LESSON_FRAMES])
        if self.classes()[label] > CLASS_LIMIT:
            while self.classes()[label] > 0.9 * CLASS_LIMIT:
                self.remove([min(self.of_class(label))])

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
            shared = unpack(pack(peer.autosave.core.share(inventory, True, 5000)), "answer")
            self.autosave.apply(Absorb(shared, "peer"))
            parts = parts and parts - 1
            if not shared["more"]:
                return

    def check(self, probes):
        core, lessons = self.autosave.core, self.reference.lessons
        assert core.strategy.classes == self.reference.classes()
        assert set(core.strategy.takes) == {str(number) for number, _ in lessons}
        fresh = Learner(**{**self.given, "max_class_frames": 10**6})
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
    monkeypatch.setattr(scatter, "_ROWS_AT_ONCE", 30)
    monkeypatch.setattr(album, "CLASS_PICTURES", 20)
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    given = tiny(strategy, max_class_frames=CLASS_LIMIT, altered_views=0)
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
            before = len(reference.removed)
            reference.teach(number, label, rows)
            did["drop"] += len(reference.removed) > before
        elif action == "undo" and reference.lessons:
            take, _ = rng.choice(list(reference.lessons))
            robot.autosave.apply(Undo(str(take)))
            reference.remove([key for key in reference.lessons if key[0] == take])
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
    assert set(+did) == {*actions, "drop"}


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
