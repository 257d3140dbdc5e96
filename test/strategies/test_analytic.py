import random

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import DamagedError, IncompatibleError
from cl_learner.strategies.additive.moments import Moments
from harness.compare import PROBES, assert_same, teach
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE, YELLOW, PURPLE = THINGS


def test_any_order_and_grouping_gives_the_same_model(new):
    lessons = [(image, thing) for thing in THINGS[:3] for image in pictures(thing, 150)]
    at_once, one_by_one = new(), new()
    at_once.learn(*zip(*lessons, strict=True))
    random.Random(0).shuffle(lessons)
    for number, (image, label) in enumerate(lessons):
        one_by_one.learn([image], [label])
        if number % 40 == 0:
            one_by_one.predict([image])
    assert_same(at_once, one_by_one)


def test_corrections_equal_never_having_seen_the_samples(new):
    corrected, clean = new(), new()
    for seed in range(30):
        teach(corrected, YELLOW, seed=seed)
    wrong = teach(corrected, RED, label=GREEN)
    teach(corrected, GREEN)
    teach(corrected, BLUE, label="bleu")
    teach(corrected, BLUE, seed=1)
    corrected.predict(PROBES)
    corrected.undo(wrong)
    corrected.forget(YELLOW)
    corrected.rename("bleu", BLUE)
    for thing, seed in ((GREEN, 0), (BLUE, 0), (BLUE, 1)):
        teach(clean, thing, seed=seed)
    assert_same(corrected, clean)


def test_predicting_and_learning_a_frame_share_one_pass(new):
    learner, plain, images, passes = new(), new(), pictures(RED, 3), []
    real = learner.strategy.engine.run
    learner.strategy.engine.run = lambda pixels: passes.append(len(pixels)) or real(pixels)
    learner.predict(images)
    images[1][:] = pictures(GREEN, 1)[0]
    for each in (learner, plain):
        each.learn(images, [RED, GREEN, RED])
    assert passes == [3, 1]
    assert_same(learner, plain)


def test_undo_reaches_every_take(new):
    learner, clean = new(), new()
    takes = [teach(learner, RED, 2, seed) for seed in range(120)]
    assert learner.takes == takes
    learner.predict(PROBES)
    learner.undo(takes[0])
    for seed in range(1, 120):
        teach(clean, RED, 2, seed)
    assert_same(learner, clean)


def test_the_covariance_matches_its_definition(new):
    rng, learner = np.random.default_rng(0), new()
    width = learner.encode(PROBES).shape[1]
    rows = {"a": rng.normal(size=(200, width)), "b": rng.normal(size=(30, width)) * 3 + 5}
    for label, values in rows.items():
        learner.learn_encoded(values, [label] * len(values))
    moments = Moments(learner.strategy.memory, width)
    moments.update()
    a, b = 199 * np.cov(rows["a"].T), 29 * np.cov(rows["b"].T)
    for balanced, weight in ((True, 0.25), (False, 1.0)):
        expected = (weight * a + b) / (weight * 199 + 29)
        assert np.tril(moments.covariance(balanced)) == pytest.approx(np.tril(expected), abs=0.01)


@pytest.mark.parametrize("classes", [1, 2, 5])
def test_the_default_tells_taught_products_from_others(grocery, classes):
    learner = Learner()
    names = list(dict.fromkeys(sample.label for sample in grocery.sessions[0]))[:classes]
    lessons = [sample for sample in grocery.sessions[0] if sample.label in names]
    learner.learn([sample.load() for sample in lessons], [sample.label for sample in lessons])
    known = learner.predict([s.load() for s in grocery.test if s.label in names])
    unknown = learner.predict([sample.load() for sample in grocery.unknown[::5]])
    assert np.mean([p.known for p in known]) >= 0.8
    assert np.mean([p.known for p in unknown]) <= 0.5
    assert learner.strategy.pictures() == []


def test_the_threshold_can_be_overridden(new):
    for threshold, known in ((0, False), (1, True)):
        teach(learner := new(novelty_threshold=threshold), RED)
        assert {p.known for p in learner.predict(PROBES)} == {known}


def test_a_snapshot_works_with_the_other_engine(tmp_path):
    learner = Learner(engine="onnx")
    for thing in THINGS[:3]:
        teach(learner, thing)
    learner.save(tmp_path / "file")
    other = Learner.load(tmp_path / "file", engine="torch", device="cpu")
    for a, b in zip(learner.predict(PROBES), other.predict(PROBES), strict=True):
        assert dict(a.top) == pytest.approx(dict(b.top), abs=0.01)


def test_merging_twice_and_in_a_ring_counts_nothing_double(new):
    robots, single = [new(), new(), new()], new()
    for seed, (robot, thing) in enumerate(zip(robots, THINGS, strict=False)):
        for learner in (robot, single):
            teach(learner, thing)
            teach(learner, PURPLE, seed=seed)
    for step in range(7):
        robots[step % 3].merge(robots[(step + 1) % 3])
    robots[0].merge(robots[0])
    for robot in robots:
        assert_same(robot, single)


def test_corrections_at_the_origin_carry_over_and_stay(new, tmp_path):
    origin, other = new(), new()
    take, *_ = [teach(origin, thing) for thing in THINGS[:3]]
    teach(other, GREEN, seed=1)
    origin.save(tmp_path / "before")
    other.merge(origin)
    origin = Learner.load(tmp_path / "before")
    origin.undo(take)
    origin.forget(GREEN)
    origin.rename(BLUE, "azure")
    other.merge(origin)
    other.merge(Learner.load(tmp_path / "before"))
    assert other.classes == {GREEN: 8, "azure": 8}


def test_robots_started_from_one_snapshot_share_it_once(new, tmp_path):
    parent = new()
    for seed in range(10):
        teach(parent, RED, 2, seed)
    parent.save(tmp_path / "file")
    family = [parent, Learner.load(tmp_path / "file"), Learner.load(tmp_path / "file")]
    for robot in family:
        for seed in range(20):
            teach(robot, RED, 1, seed)
    family[1].merge(family[2])
    family[1].merge(parent)
    assert family[1].classes == {RED: 20 + 3 * 20}


def test_what_cannot_merge_is_refused_by_name(new, tiny):
    with pytest.raises(IncompatibleError, match="image_size"):
        new().merge(new(image_size=48))
    with pytest.raises(IncompatibleError, match="backbone"):
        new().merge(Learner())
    with pytest.raises(IncompatibleError, match="cwr strategy cannot merge"):
        new().merge(Learner(**tiny("cwr")))


def spoilt_lessons(entry, width):
    def sums(frames, value):
        values = np.concatenate([np.zeros(width), np.full(width * (width + 1) // 2, value)])
        return {"form": "sums", "frames": frames}, values

    for fields, features in [
        ({"frames": 2}, np.full((2, width), np.nan, np.float16)),
        ({"frames": 2}, np.zeros((2, width + 1), np.float16)),
        ({"frames": 0}, np.zeros((0, width), np.float16)),
        ({"form": "none"}, np.zeros(0)),
        ({"label": "\n"}, entry["features"]),
        ({"time": float("nan")}, entry["features"]),
        sums(5, np.inf),
        sums(5, -50.0),
        sums(-1, 0.0),
    ]:
        yield {**entry, "lesson": {**entry["lesson"], **fields}, "features": features}
    yield {**entry, "id": "../x.1"}
    yield {**entry, "pictures": [entry["pictures"][0][:400]]}
    yield from ({**entry, "features": None}, None, "text")


def test_a_malformed_lesson_is_refused_and_changes_nothing(new):
    learner, untouched, other = new(), new(), new()
    for each, thing in ((learner, RED), (untouched, RED), (other, GREEN), (other, YELLOW)):
        teach(each, thing)
    shared = other.share(learner.inventory(), pictures=True)
    good, *_, bad = shared["lessons"]
    spoilt = [
        {"lessons": [good, entry]} for entry in spoilt_lessons(bad, len(other.encode(PROBES).T))
    ]
    spoilt += [{"removed": {"a": [3, 1]}}, {"names": [{"label": "", "renames": 1}]}]
    for changes in spoilt:
        with pytest.raises(DamagedError, match="the peer"):
            learner.absorb({**shared, **changes}, "the peer")
    for each in (learner, untouched):
        teach(each, BLUE)
    assert_same(learner, untouched)
