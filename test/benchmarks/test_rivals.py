import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import compare
import numpy as np
import pytest
from comparisons import COMPARISONS, Method, Round
from paper_rivals import RIVALS, herding
from results import read_results

from cl_learner.evaluation import evaluate
from cl_learner.settings import resolve
from cl_learner.strategies.gradient.base import Exemplar
from cl_learner.streams.synthetic import synthetic_stream
from harness.tiny import THINGS, pictures

STREAM = synthetic_stream(classes=3, sessions=2, take_frames=10, size=48, test_frames=8)


@pytest.fixture
def rival(tiny):
    def build(name, strength, **changes):
        values = tiny(
            "naive", **{"frozen_features": True, "epochs": 2, "memory_size": 12} | changes
        )
        return RIVALS[name](resolve(**values), strength)

    return build


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("name", RIVALS)
def test_a_rival_learns_within_its_memory(rival, name, frozen):
    learner = rival(name, 0.01, frozen_features=frozen, session_steps=20)
    assert evaluate(learner, STREAM, 10).final_accuracy > (80 if frozen else 30)
    assert len(learner.kept) == (0 if "imm" in name else 12) and not learner.buffer


@pytest.mark.parametrize(("rho", "rare"), [(0, 50), (1, 10)])
def test_prs_shares_its_memory_by_a_power_of_the_counts(rival, rho, rare):
    prs = rival("prs", rho, memory_size=100)
    for label in ["rare", *["common"] * 9] * 300:
        prs.store(Exemplar(label, None))
    assert len(prs.kept) == 100
    assert Counter(each.label for each in prs.kept)["rare"] == pytest.approx(rare, abs=2)


def test_herding_follows_the_mean_and_never_repeats():
    assert herding(np.array([[0.0], [10.0], [4.0], [7.0]]), 9) == [2, 3, 0, 1]


def test_mean_imm_predicts_with_the_mean_of_its_sessions(rival):
    imm, heads = rival("mean_imm", 0.0, head_lr=1.0), []
    for seed in range(2):
        images = [*pictures(THINGS[0], 4, seed), *pictures(THINGS[1], 4, seed)]
        imm.learn(images, ["a", "b"] * 4)
        imm.end_session()
        heads.append(imm.model.head.detach()[:2].clone())
    assert not heads[0].allclose(heads[1])
    assert imm.classifier().outputs.head.allclose(sum(heads) / 2)


@pytest.mark.parametrize("name", ["lwf_replay", "si_replay"])
def test_avalanches_strategies_learn_and_heed_their_strength(tiny, name):
    pytest.importorskip("avalanche", reason="the avalanche extra is not installed")
    values = tiny("naive", frozen_features=True)
    values |= {"experience_size": 4, "head_lr": 0.1}
    free, held = (compare.play(STREAM, f"avalanche.{name}", values, each) for each in (0.0, 10.0))
    assert free.final_accuracy > 80 and free.calibration_error != held.calibration_error


def test_tuning_keeps_the_best_held_out_trial_and_repeats_none(tmp_path, monkeypatch):
    def score(run, *_):
        played.append(run.scored_on)
        return {**run._asdict(), "amca": str(-abs(json.loads(run.changes)["head_lr"] - 0.6))}

    played, results = [], tmp_path / "results.csv"
    monkeypatch.setattr(compare, "score", score)
    method = Method("any", {}, (Round(("head_lr",), (0.5, 3.0), relative=True),) * 2)
    for _ in range(2):
        runner = compare.Runner(tmp_path, results, ThreadPoolExecutor(1))
        assert runner.tune("cwr_rivals", method, {"head_lr": 1.0}) == {"head_lr": 0.5}
    assert played == ["held out"] * 4


def test_the_results_give_each_rival_the_same_tuning_and_test_its_best():
    lines = read_results()
    for table, comparison in COMPARISONS.items():
        for method in comparison.methods:
            own = [
                line for line in lines if (line["table"], line["method"]) == (table, method.name)
            ]
            trials = [line for line in own if line["scored_on"] == "held out"]
            tests = [line for line in own if line["scored_on"] == "test"]
            assert len(tests) == method.seeds and len({line["changes"] for line in tests}) == 1
            if table.endswith("rivals") and not method.variant_of:
                assert sum(len(each.values) for each in method.rounds) == 12
            if method.rounds:
                chosen = next(line for line in trials if line["changes"] == tests[0]["changes"])
                assert compare.merit(chosen) == max(map(compare.merit, trials))
