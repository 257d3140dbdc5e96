"""History, health, answers and the view, through the real node."""

import math
import socket
import time

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_interfaces.msg import LabelRequest, TakeWarning, View

from cl_learner.vision.decode import decode
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


def teach_one_wrongly(graph):
    for seed, thing in enumerate((RED, GREEN, RED)):
        graph.teach(thing, pictures(thing, 10, seed))
    return graph.teach(RED, pictures(GREEN, 8, seed=3))


def test_a_wrong_take_is_shown_flagged_and_moved(graph, tiny):
    graph.plug_camera()
    graph.start_learner(**tiny(), remote_access=True)
    graph.await_camera(pictures(RED, 1)[0])
    assert not graph.call("check_take").success
    wrong = teach_one_wrongly(graph)
    assert wrong.success and f"looks like {GREEN}" in wrong.message

    takes = graph.call("list_takes").takes
    assert [(t.label, t.frames) for t in takes] == [(RED, 10), (GREEN, 10), (RED, 10), (RED, 8)]
    assert all(t.can_undo and t.can_move and t.picture_count and not t.pictures for t in takes)
    (take,) = graph.call("list_takes", label=RED, newest=1, pictures=3).takes
    assert take.id == wrong.take_id and abs(take.time - time.time()) < 600
    assert take.robot == f"{socket.gethostname()}:{graph.namespace}/learner"
    assert [decode(each).shape for each in take.pictures] == [(48, 48, 3)] * 3

    (warning,) = graph.call("check_take").warnings
    assert (warning.kind, warning.other) == (TakeWarning.LOOKS_LIKE, GREEN)
    red, green = graph.call("check_health").classes
    assert warning in red.warnings and red.confused_with[0].label == GREEN
    assert math.isnan(green.recognised) and "too few" in green.summary

    assert graph.call("move_take", take_id=take.id, new_label=GREEN).success
    assert graph.call("undo_take", take_id=takes[0].id, label=RED).success
    assert graph.classes() == {RED: 10, GREEN: 18}
    for service, fields in (
        ("list_takes", {"label": "nothing"}),
        ("list_takes", {"take_id": takes[0].id}),
        ("check_health", {"label": "nothing"}),
        ("move_take", {"take_id": takes[0].id, "new_label": BLUE}),
    ):
        answer = graph.call(service, **fields)
        assert not answer.success and "there is no" in answer.message


def test_the_console_shows_and_corrects_takes(running):
    wrong = teach_one_wrongly(running).take_id
    first = running.call("list_takes").takes[0].id
    console = running.start("teach_console")
    typed = f'takes\nhealth {RED}\nmove {wrong[:9]}\nmove {wrong[:9]} "{GREEN}"\nundo {first[:9]}\n'
    console.popen.stdin.write(typed.encode())
    console.wait(90)
    for expected in (
        f"\n{first}  ",
        f"taken for {GREEN}",
        f"    {wrong}: This take of {RED} looks like {GREEN}",
        "say which class it goes to",
        f"Moved take {wrong}",
        f"Undid take {first}",
    ):
        assert expected in console.output
    assert running.classes() == {RED: 10, GREEN: 18}


def test_an_answer_is_a_take_of_its_own_and_counts_once(graph, tiny):
    questions = graph.listen(LabelRequest, "learner/label_request")
    graph.plug_camera()
    graph.start_learner(**tiny(), ask_period=0.01)
    views = iter(pictures(RED, 500))
    graph.until(lambda: (graph.show(next(views)), graph.pause(0.1)) and questions)
    question = questions[0].header.frame_id
    assert "blank" in graph.call("answer", question=question, label=" ").message
    answer = graph.call("answer", question=question, label=RED)
    assert answer.success and graph.classes() == {RED: 1}
    assert "answered already" in graph.call("answer", question=question, label=RED).message
    assert graph.call("undo", take_id=answer.take_id).success and not graph.classes()


def test_the_view_is_small_and_says_how_large_the_frame_was(running):
    running.teach(RED, pictures(RED, 4))
    views = running.listen(View, "learner/view")
    (frame,) = pictures(RED, 1, size=(720, 960))
    running.until(lambda: (running.show(frame), running.pause(0.1)) and views)
    view = views[-1]
    assert (view.width, view.height, decode(view.image).shape) == (960, 720, (480, 640, 3))
    assert view.prediction.label == RED and not view.has_objects


def test_a_take_whose_id_is_not_valid_unicode_does_not_end_the_node(running, new):
    learner = new()
    learner.learn(pictures(RED, 1), [RED], take="caf\udce9")
    learner.save(running.folder / "store" / "odd.safetensors")
    for service in ("merge", "load_snapshot"):
        assert running.call(service, name="odd").success
        assert [take.id for take in running.call("list_takes").takes] == ["caf?"]
        assert running.call("check_health").classes[0].warnings[0].take_id == "caf?"
    running.until(lambda: running.statuses[-1].last_take == "caf?")
    assert running.call("undo").message == "Undid take caf?."


def test_ctrl_c_ends_a_console_that_waits_for_a_learner_to_teach(graph):
    console = graph.start("teach_console", ["teach", RED])
    # The graph has an action client of its own.
    graph.until(lambda: graph.node.count_subscribers("learner/teach/_action/feedback") == 2)
    assert console.stop() == 1 and "stopped before the learner was found" in console.output
