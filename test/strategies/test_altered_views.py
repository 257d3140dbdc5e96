"""Altered views teach more from a lesson, and change nothing about order, undo or sharing."""

import random

import cv2
import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import DamagedError
from cl_learner.memory import selection
from cl_learner.strategies.additive import views
from cl_learner.vision.augmentation import altered_views
from harness.compare import PROBES, assert_same, teach
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


def view_records(learner):
    return [name for name in learner.snapshot().state.ids("learner") if name.startswith("views-")]


def test_they_name_more_products_from_one_photo(grocery):
    first = {sample.label: sample for part in grocery.sessions for sample in reversed(part)}
    others = [s for part in grocery.sessions for s in part if s is not first[s.label]][::3]
    images, right = [sample.load() for sample in others], []
    for learner in (Learner(altered_views=0), Learner()):
        learner.learn([sample.load() for sample in first.values()], list(first))
        found = learner.predict(images)
        right.append(np.mean([p.label == s.label for p, s in zip(found, others, strict=True)]))
    assert right[1] > right[0] + 0.05


def test_signs_that_differ_by_a_mirror_or_a_turn_stay_apart():
    rng = np.random.default_rng(0)

    def sign(degrees, mirrored):
        image = np.full((96, 96, 3), rng.integers(60, 200, 3), np.uint8)
        cv2.circle(image, (48, 48), 40, (30, 60, 200), -1)
        cv2.line(image, (38, 72), (38, 40), (255, 255, 255), 7)
        cv2.arrowedLine(image, (38, 40), (72, 40), (255, 255, 255), 7, tipLength=0.4)
        pose = cv2.getRotationMatrix2D((48, 48), degrees + rng.normal(0, 4), rng.uniform(0.9, 1.1))
        image = cv2.warpAffine(image, pose, (96, 96), borderMode=cv2.BORDER_REFLECT)
        return cv2.flip(image, 1) if mirrored else image

    kinds = [(degrees, mirrored) for degrees in (0, 90, 180) for mirrored in (False, True)]
    lessons, probes = ([sign(*kind) for kind in kinds * 5] for _ in range(2))
    learner, labels = Learner(), list(map(str, kinds * 5))
    learner.learn(lessons, labels)
    assert [found.label for found in learner.predict(probes)] == labels


@pytest.mark.parametrize("box", [(0, 0, 90, 60), (30, 20, 30, 20), (89, 0, 1, 1), (0, 59, 90, 1)])
def test_a_seed_always_gives_the_same_views_of_any_box(box):
    (image,) = pictures(RED, 1, size=(60, 90))
    first, again, other = (np.array(altered_views(image, box, 32, 8, seed)) for seed in (1, 1, 2))
    assert first.shape == (9, 32, 32, 3) and first.dtype == np.uint8
    assert np.array_equal(first, again) and not np.array_equal(first[1:], other[1:])


@pytest.mark.parametrize("seed", range(4))
def test_any_history_equals_teaching_only_what_is_left(new, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(views, "MOST_PICTURES", 10)
    rng, learner, left = random.Random(seed), new(), {}
    for number in range(40):
        action, (label, other) = rng.random(), rng.sample("abcd", 2)
        if action < 0.5 or not left:
            images = pictures(rng.choice(THINGS), rng.choice([1, 3, 20]), number)
            teacher = rng.choice([learner, new()])
            left[teacher.learn(images, [label] * len(images))] = (label, images)
            learner.merge(teacher, pictures=rng.random() < 0.5)
        elif action < 0.7:
            learner.undo(take := rng.choice(list(left)))
            del left[take]
        elif action < 0.8 and label in learner.classes:
            learner.rename(label, other)
            left = {t: (other if name == label else name, i) for t, (name, i) in left.items()}
        elif action < 0.9:
            learner.save(tmp_path / "file")
            learner = Learner.load(tmp_path / "file", threads=1)
        learner.predict(PROBES[:1])
    samples = [(image, label) for label, images in left.values() for image in images]
    rng.shuffle(samples)
    (fresh := new()).learn(*zip(*samples, strict=True))
    assert_same(learner, fresh)


def test_undo_stays_exact_after_a_class_had_to_give_up_pictures(new, monkeypatch):
    monkeypatch.setattr(selection, "KEPT_PICTURES", 24)
    learner, clean = new(), new()
    takes = [teach(learner, RED, 10, seed) for seed in range(8)]
    learner.predict(PROBES)
    for take in takes[:3]:
        learner.undo(take)
    for seed in range(3, 8):
        teach(clean, RED, 10, seed)
    assert_same(learner, clean)


def test_they_are_stored_and_go_with_their_take(new, tmp_path):
    learner = new()
    take = teach(learner, RED)
    teach(learner, GREEN, 2)
    learner.save(tmp_path / "file")
    loaded = Learner.load(tmp_path / "file", threads=1)
    loaded.strategy.classifier()
    assert len(view_records(loaded)) == 4 + 2 and view_records(loaded) == view_records(learner)
    loaded.undo(take)
    assert len(view_records(loaded)) == 2


def test_there_are_none_without_pictures_or_when_turned_off(new):
    learners = [new(keep_pictures=False), new(altered_views=0)]
    for learner in learners:
        teach(learner, RED)
        teach(learner, GREEN)
        assert view_records(learner) == []
    assert_same(*learners)


def test_malformed_views_from_a_peer_are_refused(new):
    teach(peer := new(), RED)
    teach(learner := new(), GREEN)
    shared = peer.share(learner.inventory())
    lesson = next(each for each in shared["lessons"] if "views" in each)
    digest, rows = next(iter(lesson["views"].items()))
    for spoilt in (
        {digest: rows[:-2]},
        {digest: rows[:0]},
        {digest: np.full_like(rows, 255)},
        {digest: np.tile(rows, 9)},
        {"../x": rows},
        {f"{number:08}": rows for number in range(65)},
        [rows],
    ):
        with pytest.raises(DamagedError, match="the peer"):
            learner.absorb({**shared, "lessons": [{**lesson, "views": spoilt}]}, "the peer")
    assert learner.classes == {GREEN: 8}
