"""The client that the console and the page share, against the real node."""

import signal

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_learner.errors import NoAnswerError
from cl_learner.ros import client
from harness.tiny import THINGS, pictures

RED, GREEN = THINGS[:2]


def test_it_waits_longer_for_a_correction_than_for_a_question(running, monkeypatch):
    take = running.teach(RED, pictures(GREEN, 5)).take_id
    learner = client.LearnerClient(running.node, "learner", patience=60)
    monkeypatch.setattr(client, "_ANSWER_SECONDS", 0.2)
    running.learner.popen.send_signal(signal.SIGSTOP)
    try:
        moved = learner.call("move_take", take_id=take, new_label=GREEN)
        with pytest.raises(NoAnswerError, match="waiting for an answer"):
            running.result(learner.call("list_classes"))
    finally:
        running.learner.popen.send_signal(signal.SIGCONT)
    assert running.result(moved).success
    assert running.classes() == {GREEN: 5}


def test_a_lesson_ends_although_its_acceptance_is_lost(graph, tiny, monkeypatch):
    monkeypatch.setattr(client.Teaching, "_on_accepted", lambda *_: None)
    graph.start_learner(**tiny())
    graph.start("camera_node", source="synthetic:red ring")
    graph.until(lambda: graph.predictions)
    teaching = client.LearnerClient(graph.node, "learner", 60).teach("ring", seconds=2.0)
    assert graph.result(teaching.result).success
