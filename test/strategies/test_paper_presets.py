import json

import pytest

from cl_learner import Learner
from cl_learner.evaluation.comparison import plan_rows
from cl_learner.settings import PRESETS, read_config, resolve
from cl_learner.settings.strategies import SessionSettings
from harness.cli import assignments, run
from harness.compare import assert_same, teach
from harness.miniatures import core50
from harness.tiny import THINGS

BOCL = sorted(f"{path.parent.name}/{path.stem}" for path in PRESETS.glob("[bp]*/bocl_*.yaml"))


@pytest.mark.parametrize("preset", BOCL)
def test_bocl_and_its_baselines_train_alike(preset):
    rows = plan_rows([preset], ["bocl", "naive", "cumulative"])
    shared = SessionSettings.model_fields.keys() - {"strategy"}
    bocl, *baselines = (runs[0].model_dump(include=shared) for runs in rows.values())
    assert baselines == [bocl, bocl]


def test_every_pillar_takes_part_in_each_step_on_core50():
    assert resolve(**read_config("paper/bocl_core50")).pillar_batch == 0


def test_the_thumbnail_network_starts_from_scratch_and_is_stored_whole(tmp_path):
    learner = Learner(config="paper/bocl_cifar_scratch", epochs=1, image_size=16, threads=1)
    for thing in THINGS[:2]:
        teach(learner, thing, 2)
    learner.end_session()
    learner.save(tmp_path / "file")
    assert_same(Learner.load(tmp_path / "file"), learner)


def test_a_run_finishes_although_its_memory_outgrows_a_snapshot(tiny, tmp_path):
    # Six frames of 256 px, with their copy for undo, pass the limit.
    settings = tiny("cumulative", image_size=256, epochs=1, session_steps=0, max_snapshot_mb=2)
    run("bench", core50(tmp_path), "--out", tmp_path / "out", *assignments(settings))
    (row,) = json.loads((tmp_path / "out/results.json").read_text())["rows"]
    assert len(row["runs"][0]["sessions"]) == 8
