"""The manual's commands for the papers, on miniatures and with a tiny network."""

import json
import re
import shlex
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from harness.cli import assignments, run
from harness.miniatures import MINIATURES

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[2] / "docs" / "papers.md").read_text()
COMMANDS = re.findall(r"^cl-learner (bench \S+ .*--config paper/.*)$", MANUAL, re.MULTILINE)


def test_the_manual_has_a_command_for_each_protocol():
    assert len(COMMANDS) == 4


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.rpartition("/")[2])
def test_offline_and_in_lock_step_it_scores_the_same(graph, tiny, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    words = shlex.split(command)
    source, options = words[1], dict(zip(words[2::2], words[3::2], strict=True))
    MINIATURES[source](tmp_path)
    network = {"backbone": "test_resnet", "weights": tiny()["weights"], "threads": 1}
    network |= {"image_size": 32, "upscale": 0, "epochs": 1}
    run(*words, *assignments(network))
    offline = json.loads(Path(options["--out"], "results.json").read_text())
    assert offline["valid"] and offline["amca"] > 0

    scenario = ["--scenario", options["--scenario"]] if "--scenario" in options else []
    run("bag", source, "bag", *scenario)
    player = graph.start("bag_player", bag="bag", out="played")
    graph.start_learner(config=options["--config"], **network, session_idle_seconds=0)
    assert player.wait(180) == 0, player.output
    played, first = (
        json.loads(Path("played/results.json").read_text()),
        offline["rows"][0]["runs"][0],
    )
    for name in ("amca", "final_accuracy", "calibration_error"):
        assert played[name] == pytest.approx(first[name], abs=0.01)
