import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner import Learner
from cl_learner.errors import DamagedError, IncompatibleError, InputError
from cl_learner.strategies.additive.ledger import Ledger
from cl_learner.strategies.additive.moments import Moments
from harness.tiny import THINGS, pictures

PROBES = [pictures(thing, 1, seed=99)[0] for thing in THINGS]
RED, GREEN, BLUE, YELLOW, PURPLE = THINGS


def teach(learner, thing, count=8, seed=0, label=None):
    return learner.learn(pictures(thing, count, seed), [label or thing] * count)


def assert_same(first, second):
    assert first.classes == second.classes
    for a, b in zip(first.predict(PROBES), second.predict(PROBES), strict=True):
        assert dict(a.top) == pytest.approx(dict(b.top), abs=1e-4)
        assert a.novelty == pytest.approx(b.novelty, abs=1e-4)


@pytest.fixture
def new(tiny):
    return lambda **changes: Learner(**tiny(**changes))


def test_any_order_and_grouping_gives_the_same_model(new):
    lessons = [(image, thing) for thing in THINGS[:3] for image in pictures(thing, 150)]
    at_once, one_by_one = new(), new(undo_takes=3)
    at_once.learn(*zip(*lessons, strict=True))
    random.Random(0).shuffle(lessons)
    for number, (image, label) in enumerate(lessons):
        one_by_one.learn([image], [label])
        if number % 40 == 0:
            one_by_one.predict([image])
    assert any(
        c.statistics.gram is not None for c in one_by_one.strategy.ledger.contributions.values()
    )
    assert_same(at_once, one_by_one)


def test_corrections_equal_never_having_seen_the_samples(new):
    corrected, clean = new(undo_takes=4), new()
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


def test_undo_reaches_as_far_as_stated(new):
    learner = new(undo_takes=3, undo_frames=20)
    takes = [teach(learner, RED, 2, seed) for seed in range(4)]
    assert learner.takes == takes[1:]
    with pytest.raises(InputError, match="too far back"):
        learner.undo(takes[0])
    big = teach(learner, GREEN, 18)
    assert learner.takes == [takes[3], big]


def test_the_covariance_matches_its_definition():
    rng, ledger = np.random.default_rng(0), Ledger(4)
    rows = {"a": rng.normal(size=(200, 4)), "b": rng.normal(size=(30, 4)) * 3 + 5}
    for label, values in rows.items():
        ledger.add(label, values, "take")
    moments = Moments(4)
    moments.select(ledger.contributions.values())
    expected = (0.25 * 199 * np.cov(rows["a"].T) + 29 * np.cov(rows["b"].T)) / (0.25 * 199 + 29)
    assert np.tril(moments.covariance(balanced=True)) == pytest.approx(np.tril(expected), abs=0.01)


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
    parent = new(undo_takes=1)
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


STEP = st.tuples(
    st.sampled_from(["add"] * 5 + ["merge", "merge", "fold", "fold", "rename", "clone"]),
    st.integers(0, 2),
    st.integers(0, 2),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(STEP, max_size=60))
def test_any_history_converges_with_every_sample_once(steps):
    ledgers, added = [Ledger(1) for _ in range(3)], []
    for number, (action, a, b) in enumerate(steps):
        if action == "add":
            ledgers[a].add("xyz"[b], np.full((2, 1), number), f"take{number}")
            added += [number] * 2
        elif action == "fold":
            ledgers[a].fold(set())
        elif action == "rename":
            ledgers[a].rename("xyz"[b], "xyz"[b - 1])
        else:
            ledgers[a] = ledgers[a].merged(ledgers[b].export(ledgers[a].inventory()))
            if action == "clone":
                ledgers[a].branch(f"origin{number}", sole_heir=bool(b))
    for a in (1, 2, 0, 1):
        ledgers[a] = ledgers[a].merged(ledgers[a - 1].export(ledgers[a].inventory()))
    assert len({ledger.digest() for ledger in ledgers}) == 1
    parts = [held.statistics for held in ledgers[0].contributions.values()]
    assert sum(part.count for part in parts) == len(added)
    assert sum(part.total()[0] for part in parts) == sum(added)


def test_what_cannot_merge_is_refused_by_name(new, tiny):
    with pytest.raises(IncompatibleError, match="image_size"):
        new().merge(new(image_size=48))
    with pytest.raises(IncompatibleError, match="backbone"):
        new().merge(Learner())
    with pytest.raises(IncompatibleError, match="cwr strategy cannot merge"):
        new().merge(Learner(**tiny("cwr")))


def bad_statistics(dimension):
    triangle = dimension * (dimension + 1) // 2
    return [
        {"rows": np.full((2, dimension), np.nan, np.float16)},
        {"rows": np.zeros((2, dimension + 1), np.float16)},
        {"rows": np.zeros((0, dimension), np.float16)},
        {"count": 5, "total": np.zeros(dimension), "gram": np.full(triangle, np.inf)},
        {"count": 5, "total": np.zeros(dimension), "gram": np.full(triangle, -50.0)},
        {"count": -1, "total": np.zeros(dimension), "gram": np.zeros(triangle)},
        None,
        "text",
    ]


def test_a_malformed_contribution_is_refused_and_changes_nothing(new):
    learner, untouched, other = new(), new(), new()
    for each, thing in ((learner, RED), (untouched, RED), (other, GREEN)):
        teach(each, thing)
    for statistics in bad_statistics(learner.strategy.ledger.dimension):
        shared = other.share(learner.inventory())
        shared["ledger"]["contributions"] = [
            (*shared["ledger"]["contributions"][0][:5], statistics)
        ]
        with pytest.raises(DamagedError, match="the peer"):
            learner.absorb(shared, "the peer")
    for each in (learner, untouched):
        teach(each, BLUE)
    assert_same(learner, untouched)
