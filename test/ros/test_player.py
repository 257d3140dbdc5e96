import json

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from sensor_msgs.msg import Image

from cl_learner import Learner
from cl_learner.evaluation import evaluate
from cl_learner.streams.bags import write_bag
from cl_learner.streams.synthetic import synthetic_stream
from harness.tiny import SHARED_DATA

STREAM = synthetic_stream(classes=4, sessions=2, take_frames=7, size=48, test_frames=8)


def play(graph, tmp_path, settings, **player):
    write_bag(STREAM, tmp_path / "bag")
    process = graph.start("bag_player", bag=tmp_path / "bag", out=tmp_path / "out", **player)
    graph.start_learner(**settings, session_idle_seconds=0)
    status = process.wait(180)
    return status, process.output, json.loads((tmp_path / "out/results.json").read_text())


@pytest.mark.parametrize("strategy", ["cwr", "bocl", "analytic"])
def test_the_node_scores_what_bench_scores(graph, tiny, tmp_path, strategy):
    # test_paper_commands.py plays the strategies that fine-tune.
    settings = tiny(strategy, seed=5, frozen_features=strategy != "analytic")
    status, output, results = play(graph, tmp_path, settings)
    offline = evaluate(Learner(**settings), STREAM, 10)
    assert status == 0, output
    for name in ("amca", "final_accuracy", "top1", "calibration_error", "unknown_auroc"):
        assert results[name] == pytest.approx(getattr(offline, name), abs=0.01)
    assert sum(graph.classes().values()) == sum(map(len, STREAM.sessions))
    assert (tmp_path / "out/report.html").is_file()


def test_shed_frames_make_the_score_invalid(graph, tiny, tmp_path):
    slow = {**tiny("cwr", first_session_passes=100), "backlog_limit": 4}
    status, output, results = play(graph, tmp_path, slow, rate=200)
    assert (status, results["valid"]) == (1, False)
    assert "INVALID: The player sent" in output


def test_a_bag_without_labels_is_played_as_a_camera(graph):
    bag = SHARED_DATA / "bags/ait_images_db3"
    if not bag.is_dir():
        pytest.skip("the sample bags are not in ../shared/data")
    frames = graph.listen(Image, "image")
    player = graph.start("bag_player", bag=bag, rate=3)
    graph.until(lambda: len(frames) == 3)
    assert player.wait(30) == 0
