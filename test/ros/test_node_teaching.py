import signal

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from action_msgs.msg import GoalStatus
from cl_interfaces.msg import Label, LabelRequest, View
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String

from cl_learner import Learner
from cl_learner.vision.decode import decode
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


def test_teach_mislabel_undo_and_restart_on_real_photos(graph, grocery):
    def photos(samples, name):
        return [sample.load() for sample in samples if sample.label == name]

    lessons, zero = grocery.sessions[0], Header()
    names = list(dict.fromkeys(sample.label for sample in lessons))
    graph.plug_camera(reliable=False)
    learner = graph.start_learner()
    graph.await_camera(lessons[0].load())
    for name in names:
        assert graph.teach(name, photos(lessons, name), zero).success
    taught = graph.classes()
    mistake = graph.teach(names[0], photos(lessons, names[1]), zero)
    assert graph.classes() != taught
    assert graph.call("undo", take_id=mistake.take_id).success

    learner.stop(signal.SIGKILL)
    graph.start_learner()
    graph.await_camera(lessons[0].load())
    assert graph.classes() == taught
    hits = [graph.predict(p, zero).label == n for n in names for p in photos(grocery.test, n)]
    print(f"{sum(hits)} of {len(hits)} test photos named rightly")
    assert np.mean(hits) >= 0.9


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_correct_save_reset_and_load(graph, tiny, strategy):
    graph.plug_camera()
    graph.start_learner(**tiny(strategy))
    graph.await_camera(pictures(RED, 1)[0])
    for thing in THINGS[:3]:
        assert graph.teach(thing, pictures(thing, 5)).frames_learned == 5
    assert graph.call("undo").success
    assert graph.call("rename", old_label=RED, new_label="mug").success
    saved = graph.call("save_snapshot")
    assert Learner.load(saved.path).classes == graph.classes() == {"mug": 5, GREEN: 5}
    assert graph.call("forget", label="mug").success
    assert graph.predict(pictures(RED, 1)[0]).label == GREEN
    assert graph.call("reset").success
    assert graph.classes() == {}
    assert graph.call("load_snapshot").success
    assert graph.classes() == {"mug": 5, GREEN: 5}
    for service, fields, cause in [
        ("forget", {"label": "absent"}, "no class named"),
        ("undo", {"take_id": "absent"}, "cannot undo"),
        ("save_snapshot", {"name": "../outside"}, "inside"),
        ("load_snapshot", {"name": "absent"}, "No such file"),
    ]:
        response = graph.call(service, **fields)
        assert not response.success and cause in response.message


def test_a_laptops_snapshot_merges_and_loads(running, tiny, tmp_path):
    for name, changes in (("laptop", {"engine": "torch"}), ("other", {"image_size": 48})):
        laptop = Learner(**tiny(**changes))
        laptop.learn(pictures(GREEN, 4), [GREEN] * 4)
        laptop.save(tmp_path / "store" / name)
    running.teach(RED, pictures(RED, 3))
    assert running.call("merge", name="laptop").success
    assert running.call("merge", name="laptop").success
    assert running.classes() == {RED: 3, GREEN: 4}
    assert "image_size = 48" in running.call("load_snapshot", name="other").message
    assert running.call("load_snapshot", name="laptop").success
    assert running.classes() == {GREEN: 4}


def test_goals_end_by_time_or_cancel_and_say_why_they_fail(running):
    def timed_goal():
        done = running.send_goal(RED, seconds=1.0).get_result_async()
        running.until(lambda: running.predict(pictures(RED, 1)[0]) and done.done())
        return done.result()

    # A stalled machine may let a whole goal pass without a frame.
    goals = (timed_goal() for _ in range(10))
    timed = next(goal for goal in goals if "no frame arrived" not in goal.result.message)
    assert (timed.status, timed.result.frames_learned) == (GoalStatus.STATUS_SUCCEEDED, 1)

    handle = running.send_goal(GREEN, frames=100)
    running.until(lambda: running.feedback)
    for image in pictures(GREEN, 3):
        running.predict(image)
    running.until(lambda: running.feedback[-1].feedback.frames_taken == 3)
    assert (
        "another teach goal"
        in running.result(running.send_goal(BLUE).get_result_async()).result.message
    )
    handle.cancel_goal_async()
    done = running.result(handle.get_result_async())
    assert (done.status, done.result.frames_learned) == (GoalStatus.STATUS_CANCELED, 3)

    for label, fields, cause in [(" ", {}, "blank"), (BLUE, {"seconds": 0.2}, "no frame arrived")]:
        failed = running.result(running.send_goal(label, **fields).get_result_async())
        assert failed.status == GoalStatus.STATUS_ABORTED and cause in failed.result.message


def test_current_label_and_pausing(running):
    current = running.node.create_publisher(String, "learner/current_label", 1)
    running.until(current.get_subscription_count)
    current.publish(String(data=RED))
    running.until(lambda: running.statuses[-1].teaching == RED)
    for learning, seed in ((True, 0), (False, 1), (True, 2)):
        assert running.call("set_learning", data=learning).success
        for image in pictures(RED, 3, seed):
            running.predict(image, Header())
        running.until(lambda: running.count("samples_learned") >= 3)
    current.publish(String(data=""))
    running.until(lambda: running.count("samples_learned") == 6 and running.count("sessions_ended"))
    assert running.count("samples_paused") == 3
    assert running.statuses[-1].accuracy >= 0.5


def test_an_answer_is_taken_after_its_frame_has_left_the_buffer(graph, tiny):
    requests = graph.listen(LabelRequest, "learner/label_request")
    graph.plug_camera()
    graph.start_learner(**tiny(), ask_period=1e-9, frame_buffer=1)
    picture = pictures(RED, 1)[0]
    graph.await_camera(picture)
    graph.until(lambda: graph.predict(picture) and requests)
    for _ in range(5):
        graph.predict(picture)
    assert decode(requests[0].image).shape == picture.shape
    graph.labels.publish(Label(header=requests[0].header, label=RED))
    graph.until(lambda: graph.count("samples_learned") == 1)
    assert (graph.classes(), graph.count("labels_requested")) == ({RED: 1}, 1)


def test_the_debug_image(running):
    drawn = running.listen(Image, "learner/debug_image")
    running.until(lambda: running.predict(pictures(RED, 1)[0]) and drawn)
    assert decode(drawn[0]).shape == (720, 640, 3)


def test_the_console(running):
    running.predictions.clear()
    running.start("camera_node", source=f"synthetic:{RED}")
    running.until(lambda: running.predictions)
    console = running.start("teach_console", seconds=1000)
    typed = b"teach Ann's mug\nrename \"Ann's mug\" cup\nlist\nwhat\nforget x\nundo\nlist\nquit\n"
    console.popen.stdin.write(typed)
    console.popen.stdin.flush()
    running.until(lambda: running.count("samples_learned"))
    console.popen.send_signal(signal.SIGINT)
    console.wait(90)
    expected = ("frames of Ann's mug", "  cup\n", "> cup (", "no class named", "No classes.")
    assert all(text in console.output for text in expected), console.output
    assert console.popen.returncode == 0


def test_behind_a_detector(graph, tiny):
    messages = pytest.importorskip("vision_msgs.msg", reason="vision_msgs is not installed")

    def boxes(header, *shapes):
        found = messages.Detection2DArray(header=header)
        for number, (x, width) in enumerate(shapes):
            detection = messages.Detection2D(header=header, id=str(number))
            detection.bbox.center.position.x, detection.bbox.center.position.y = float(x), 24.0
            detection.bbox.size_x, detection.bbox.size_y = float(width), 48.0
            found.detections.append(detection)
        return found

    detector = graph.node.create_publisher(messages.Detection2DArray, "detections", 10)
    results = graph.listen(messages.Detection2DArray, "learner/detections")
    classifications = graph.listen(messages.Classification, "learner/classification")
    views = graph.listen(View, "learner/view")
    graph.plug_camera()
    graph.start_learner(**tiny(), use_detections=True, novelty_threshold=1)
    scenes = [np.hstack(pair) for pair in zip(pictures(RED, 8), pictures(GREEN, 8), strict=True)]
    graph.await_camera(scenes[0])
    graph.until(detector.get_subscription_count)
    for label, shapes in ((RED, [(24, 48), (72, 20)]), (GREEN, [(24, 20), (72, 48)])):
        done = graph.send_goal(label, frames=8).get_result_async()
        graph.until(lambda: graph.feedback)
        for scene in scenes:
            detector.publish(boxes(graph.predict(scene).header, *shapes))
        assert graph.result(done).result.frames_learned == 8

    header = graph.predict(scenes[0]).header
    graph.predict(scenes[1][:, ::-1].copy())
    graph.pause(0.2)  # A view is published at most every tenth of a second.
    detector.publish(boxes(header, (24, 48), (90, 84), (500, 9), (np.nan, 9)))
    graph.until(lambda: results and results[-1].header == header)
    named = [(d.id, [r.hypothesis.class_id for r in d.results[:1]]) for d in results[-1].detections]
    assert named == [("0", [RED]), ("1", [GREEN]), ("2", []), ("3", [])]
    assert {result.class_id for result in classifications[-1].results} == {RED, GREEN}
    graph.until(lambda: views and views[-1].header == header)
    assert [(each.label, each.roi.x_offset) for each in views[-1].objects] == [
        (RED, 0),
        (GREEN, 48),
    ]
