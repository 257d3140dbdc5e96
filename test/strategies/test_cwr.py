from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner import Learner
from cl_learner.errors import TrainingError
from cl_learner.memory.container import pack
from cl_learner.settings import read_config, resolve
from cl_learner.strategies.gradient.base import Exemplar, offer
from cl_learner.strategies.gradient.cwr import consolidate
from cl_learner.strategies.gradient.replay import ReplayMemory
from harness.tiny import THINGS, pictures

PAPER = {
    "replay_at_once": False,
    "session_limit": 0,
    "min_session_slots": 0,
    "past_limit": 0,
    "session_steps": 0,
    "warm_rows": False,
}
RED, GREEN, BLUE = THINGS[:3]


def memory(**changes):
    return ReplayMemory(
        resolve(strategy="cwr", frozen_features=False, **{**PAPER, **changes}),
        np.random.default_rng(0),
    )


def session(store, tag, **counts):
    store.store([Exemplar(label, tag) for label, count in counts.items() for _ in range(count)])
    store.end_session()


def test_the_head_rule_on_a_worked_example():
    # g = (1 + 3 + 5 + 7) / 4 = 4. Row 0: r = sqrt(16 / 4) = 2. Row 1 is new: r = 0.
    result = consolidate(
        consolidated=torch.tensor([[3.0, 6.0], [0.0, 0.0]]),
        trained=torch.tensor([[1.0, 3.0], [5.0, 7.0]]),
        past=torch.tensor([16.0, 0.0]),
        current=torch.tensor([4.0, 2.0]),
    )
    assert result.flatten().tolist() == pytest.approx([(6 - 3) / 3, (12 - 1) / 3, 1, 3])


def test_an_absent_class_is_zero_in_training_and_untouched_after(tiny):
    learner = Learner(**tiny("cwr", **PAPER, backbone_lr=0, clip_norm=0, first_session_passes=1))
    learner.learn(pictures(RED, 2) + pictures(GREEN, 2), [RED, RED, GREEN, GREEN])
    model = learner.strategy.model
    before = model.head.detach().clone()
    features = model.features(learner.encode(images := pictures(GREEN, 8, seed=1)))
    learner.learn(images, [GREEN] * 8)

    logits = torch.zeros(8, len(before))
    logits[:, 1] = features @ before[1]
    trained = before[1] + 0.05 * ((1 - logits.softmax(1)[:, 1:2]) * features).mean(0)
    ratio = (2 / 8) ** 0.5
    expected = (ratio * before[1] + trained - trained.mean()) / (ratio + 1)
    assert torch.allclose(model.head[1], expected, atol=1e-5)
    assert torch.equal(model.head[0], before[0])
    assert learner.strategy.past == {RED: 2, GREEN: 10}


def test_the_papers_mini_batches(tiny):
    learner = Learner(**tiny("cwr", **PAPER, flip=True))
    seen, real = [], learner.strategy.model.cross_entropy
    learner.strategy.model.cross_entropy = lambda x, y: seen.append(Counter(y)) or real(x, y)
    learner.learn(pictures(RED, 10), [RED] * 10)
    learner.end_session()
    learner.learn(pictures(GREEN, 20), [GREEN] * 20)
    assert seen == [{RED: 20}] * 2 + [{GREEN: 10, RED: 10}] * 4


def test_the_reservoir_is_uniform():
    rng, kept = np.random.default_rng(0), Counter()
    for _ in range(4000):
        reservoir = []
        for item in range(10):
            offer(reservoir, item, item + 1, 3, rng)
        kept.update(reservoir)
    assert [kept[item] / 4000 for item in range(10)] == pytest.approx([0.3] * 10, abs=0.025)


def test_session_m_renews_100_over_m_and_admits_a_new_class():
    store = memory()
    session(store, 1, car=300)
    session(store, 2, car=300, tram=300)
    assert Counter(store.main["car"]) == {("car", 1): 50, ("car", 2): 50}
    session(store, 3, tram=300)
    assert Counter(store.main["tram"]) == {("tram", 2): 50, ("tram", 3): 33}


def test_the_robots_memory_still_admits_and_renews_after_200_sessions():
    store = memory(replay_at_once=True, min_session_slots=10)
    for number in range(200):
        session(store, number, old=20)
    session(store, "last", old=20, new=150)
    assert len(store.main["new"]) == 100
    assert store.main["old"].count(("old", "last")) == 10


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.fixed_dictionaries(
        {
            "memory_size": st.integers(0, 60),
            "balanced_memory": st.booleans(),
            "temporary_memory": st.booleans(),
            "replay_at_once": st.booleans(),
            "min_session_slots": st.sampled_from([0, 10]),
        }
    ),
    st.lists(st.tuples(st.sampled_from("abcdefgh"), st.integers(0, 40)), max_size=30),
)
def test_the_budget_always_holds(changes, steps):
    store = memory(**changes)
    for label, count in steps:
        if count == 0:
            store.end_session()
        elif count == 1:
            store.relabel(label, "a" if label != "a" else None)
        else:
            store.store([Exemplar(label, None)] * count)
        assert len(store.exemplars()) <= changes["memory_size"]
        assert len(store.draw(5)) <= 5


@pytest.mark.parametrize(("classes", "held"), [(666, 666), (667, 667), (1000, 1000), (1100, 1000)])
def test_the_memory_stays_in_use_with_any_number_of_classes(classes, held):
    store = memory()
    for number in range(0, classes, 100):
        session(store, number, **{str(n): 3 for n in range(number, min(number + 100, classes))})
    assert len({each.label for each in store.exemplars()}) == held == len(store.exemplars())
    assert len(store.draw(5)) == 5


@pytest.mark.parametrize("strategy", ["cwr", "bocl"])
def test_one_class_after_another_keeps_the_earlier_ones(strategy):
    learner = Learner(strategy)
    for thing in THINGS[:3]:
        learner.learn(pictures(thing, 30), [thing] * 30)
        learner.end_session()
    for thing in THINGS[:3]:
        assert [p.label for p in learner.predict(pictures(thing, 10, seed=1))].count(thing) >= 8
    taught, strange = (learner.predict(pictures(t, 10, seed=1)) for t in (BLUE, "white burst"))
    assert sum(p.known for p in taught) >= 7 and sum(p.known for p in strange) <= 3


def test_a_late_class_starts_level_with_the_one_it_is_taken_for(tiny):
    learner = Learner(**tiny("cwr"))
    learner.learn(pictures(RED, 5) + pictures(GREEN, 5), [RED] * 5 + [GREEN] * 5)
    model, picture = learner.strategy.model, pictures(BLUE, 1)
    rival = model.labels.index(learner.predict(picture)[0].label)
    model.admit([BLUE], learner.encode(picture))
    assert model.head[rival].any() and torch.equal(model.head[2], model.head[rival])


def test_an_update_that_overflows_is_rolled_back(tiny):
    learner = Learner(**tiny("cwr", backbone_lr=1e30, head_lr=1e30, clip_norm=0, stage_weights=[]))
    before = pack(learner.strategy.state())
    with pytest.raises(TrainingError, match="rolled back"):
        learner.learn(pictures(RED, 10) + pictures(GREEN, 10), [RED] * 10 + [GREEN] * 10)
    assert pack(learner.strategy.state()) == before


@pytest.mark.parametrize(
    "row",
    [
        {"backbone_lr": 0},
        {"flip": False},
        {"optimizer": "adam"},
        {"memory_size": 0},
        {"balanced_memory": False},
        {"temporary_memory": False},
        {"freeze_batch_norm": False},
    ],
)
def test_each_ablation_changes_the_model_and_survives_a_restart(tiny, tmp_path, row):
    def run(stop, **changes):
        learner = Learner(**tiny("cwr", **{**PAPER, "flip": True, "memory_size": 15, **changes}))
        for thing in THINGS[:3]:
            learner.learn(pictures(thing, 20), [thing] * 20)
            learner.end_session()
            if stop:
                learner.save(tmp_path / "file")
                learner = Learner.load(tmp_path / "file")
        return learner.predict(pictures(RED, 2, seed=1))

    assert run(False, **row) == run(True, **row) != run(False)


def test_the_papers_presets():
    for name, size in (("paper/cwr_soda", 1000), ("paper/cwr_core50_ub", 1650)):
        preset = resolve(**read_config(name))
        assert (preset.memory_size, preset.image_size, preset.upscale) == (size, 64, 224)
        assert preset.model_dump(include=set(PAPER)) == PAPER
