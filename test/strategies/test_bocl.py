import numpy as np
import pytest
import torch

from cl_learner import Learner
from cl_learner.strategies.gradient import bocl, som
from harness.tiny import THINGS, pictures

RED, GREEN = THINGS[:2]


def after_sessions(settings, sessions=1):
    learner = Learner(**settings)
    for seed in range(sessions):
        learner.learn(
            pictures(RED, 20, seed) + pictures(GREEN, 20, seed), [RED] * 20 + [GREEN] * 20
        )
        learner.end_session()
    return learner


def test_plc_on_a_worked_example():
    live, anchors = torch.tensor([[1.0, 2.0], [0.0, 3.0]]), torch.tensor([[0.0, 0.0], [0.0, 1.0]])
    weights = torch.tensor([[2.0, 1.0], [1.0, 0.5]])
    assert bocl.plc_loss(live, anchors, weights) == pytest.approx((4 + 4 + 0 + 1) / 4)


def test_cpl_on_a_worked_example():
    anchors = torch.tensor([[1.0, 0.0], [5.0, 0.0], [0.0, 2.0], [0.0, 9.0], [4.0, 0.0]])
    anchor_rows = torch.tensor([0, 0, 1, 1, 2])
    # Own pillar at 1, the other classes' nearest at 4 and 16. The second sample has no pillar.
    loss = bocl.cpl_loss(torch.zeros(2, 2), torch.tensor([0, 7]), anchors, anchor_rows)
    assert loss == pytest.approx(1 / 20)
    assert bocl.cpl_loss(torch.zeros(1, 2), torch.tensor([0]), anchors[:2], anchor_rows[:2]) == 0


@pytest.mark.parametrize("freeze_batch_norm", [True, False])
def test_plc_is_zero_before_any_step(tiny, freeze_batch_norm):
    learner = after_sessions(tiny("bocl", freeze_batch_norm=freeze_batch_norm))
    old = list(learner.strategy.pillars)
    assert learner.strategy.consolidation(old)[1].item() == pytest.approx(0, abs=1e-10)
    learner.learn(pictures(THINGS[2], 20), [RED] * 20)
    learner.end_session()
    assert learner.strategy.consolidation(old)[1].item() > 1e-6


def test_plc_holds_the_pillars_in_place(tiny):
    def drift(weight):
        learner = after_sessions(tiny("bocl", plc_weight=weight, cpl_weight=0, class_pillars=0))
        old = list(learner.strategy.pillars)
        learner.learn(pictures(RED, 40, seed=5), [GREEN] * 40)
        learner.end_session()
        return learner.strategy.consolidation(old)[1].item()

    assert drift(100) < drift(0) / 2


def test_weights_favour_steady_features_and_stay_finite():
    features = np.random.default_rng(0).normal(size=(200, 3)) * [1, 3, 0]
    weights = bocl.node_weights(features, np.array([0] * 199 + [1]), nodes=3)
    assert np.isfinite(weights).all()
    assert weights.mean(1) == pytest.approx(1)
    assert (weights[:, 0] > 2 * weights[:, 1]).all()


def test_maps_merge_by_hits_and_pillars_are_distinct():
    old, new = np.array([[0.0], [5.0], [7.0]]), np.array([[4.0], [9.0], [1.0]])
    merged = bocl.merge_maps(old, np.array([3, 2, 0]), new, np.array([1, 0, 0]))
    assert merged.ravel().tolist() == [1, 5, 7]
    assert bocl.nearest_distinct(np.zeros((3, 1)), np.array([[2.0], [1.0]])) == [1, 0]


def test_the_map_finds_clusters_and_keeps_neighbours_together():
    corners = np.array([[0, 0], [0, 10], [20, 0], [20, 10]], np.float32)
    features = corners.repeat(50, 0) + np.random.default_rng(0).normal(0, 0.1, (200, 2))
    nodes = som.train_map(features, som.initial_map(features, 2), radius=1)
    assert som.squared_distances(corners, nodes).min(1) == pytest.approx(0, abs=0.05)
    assert np.linalg.norm(nodes[0] - nodes[3]) == pytest.approx(np.hypot(20, 10), abs=0.3)


def test_the_papers_number_of_pillars():
    assert bocl.map_side(10_000, 10, 0) == 15
    assert bocl.map_side(15_000, 50, 0) == 25
    assert bocl.map_side(15_000, 50, 100) == 10


@pytest.mark.parametrize(
    "variant", [{"variance_weights": False}, {"cpl_weight": 0}, {"pillar_selection": "random"}]
)
def test_each_variant_changes_the_model(tiny, variant):
    probe = pictures(RED, 1, seed=9)
    full, other = (after_sessions(tiny("bocl", pillars=9, **v), 2) for v in ({}, variant))
    assert full.predict(probe) != other.predict(probe)


@pytest.mark.parametrize("sampling", ["random", "hard", "misclassified"])
def test_sampling(tiny, sampling):
    learner = after_sessions(tiny("bocl", sampling=sampling, sample_count=4, epochs=10))
    wrong = pictures(GREEN, 6, seed=3)
    learner.learn(pictures(RED, 30, seed=3) + wrong, [RED] * 36)
    chosen = learner.strategy._sample()
    mislabelled = sum(any((p.sample == w).all() for w in learner.encode(wrong)) for p in chosen)
    assert len(chosen) == 4
    assert (mislabelled == 4) == (sampling != "random")
