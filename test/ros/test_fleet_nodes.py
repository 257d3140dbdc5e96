from functools import partial

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_interfaces.msg import FleetDigest, Objects
from cl_interfaces.srv import FleetPull

from cl_learner import Learner
from cl_learner.live.sharing import ANSWER_BYTES
from cl_learner.memory.container import pack
from cl_learner.memory.pictures import Picture
from cl_learner.ros import qos
from cl_learner.ros.messages import byte_array
from cl_learner.vision.boxes import overlap
from harness import rooms
from harness.graph import Graph
from harness.scenes import scene
from harness.tiny import THINGS, pictures
from harness.trials import fill

RED, GREEN, BLUE = THINGS[:3]


def join(robot, settings, topic):
    robot.plug_camera()
    process = robot.start_learner(**settings, fleet=True, fleet_period=0.2, fleet_topic=topic)
    robot.await_camera(pictures(RED, 1)[0])
    return process


def test_a_late_joiner_catches_up_and_corrections_spread(graph, tiny, tmp_path):
    topic = f"{graph.namespace}/fleet"
    join(graph, tiny(), topic)
    take = graph.teach(RED, pictures(RED, 4))
    graph.teach(GREEN, pictures(GREEN, 5))
    (tmp_path / "late").mkdir()
    with Graph(tmp_path / "late") as late:
        process = join(late, tiny(), topic)
        late.teach(BLUE, pictures(BLUE, 6))
        for robot in (graph, late):
            robot.until(lambda r=robot: r.classes() == {RED: 4, GREEN: 5, BLUE: 6})
        process.stop()
        assert graph.call("undo", take_id=take.take_id).success
        join(late, tiny(), topic)
        late.until(lambda: late.classes() == {GREEN: 5, BLUE: 6})
        probe = pictures(GREEN, 1, seed=1)[0]
        assert late.predict(probe).score == pytest.approx(graph.predict(probe).score, abs=1e-4)

        assert late.call("set_learning", data=False).success
        late.pause(0.5)
        graph.teach(RED, pictures(RED, 2))
        late.pause(1.5)
        assert RED not in late.classes()
        assert late.call("set_learning", data=True).success
        late.until(lambda: RED in late.classes())


def test_bad_contributions_are_refused(graph, tiny):
    other = Learner(**tiny())
    other.learn(pictures(GREEN, 2), [GREEN] * 2)
    poisoned = other.share(Learner(**tiny()).inventory())
    lesson = poisoned["lessons"][-1]
    lesson["features"] = np.full(len(lesson["features"]) // 2, np.inf, np.float16)
    answers = [b"junk", pack(poisoned)]

    def serve(_, response):
        response.success, response.ledger = True, byte_array(answers.pop())
        return response

    topic, service = f"{graph.namespace}/fleet", f"{graph.namespace}/mock_pull"
    graph.node.create_service(FleetPull, service, serve)
    announcer = graph.node.create_publisher(FleetDigest, topic, 1)
    join(graph, tiny(), topic)
    for number, name in enumerate([service, service, "not a name"], 1):
        news = FleetDigest(service=name, digest=str(number))
        timer = graph.node.create_timer(0.2, partial(announcer.publish, news))
        graph.until(lambda refusals=number: graph.count("fleet_refused") == refusals)
        timer.cancel()
    assert (answers, graph.classes()) == ([], {})
    assert graph.teach(RED, pictures(RED, 2)).success


def test_a_large_pull_comes_in_parts(graph, tiny, tmp_path):
    topic = f"{graph.namespace}/fleet"
    kept = [Picture.of(scene(kind)) for kind in range(12)]
    fill(tmp_path / "store", tiny(), classes=30, frames=12, kept=kept)
    graph.start_learner(
        **tiny(), fleet=True, fleet_topic=topic, fleet_pictures=True, fleet_period=0.2
    )
    (tmp_path / "late").mkdir()
    with Graph(tmp_path / "late") as late:
        process = join(late, tiny(), topic)
        late.until(lambda: len(late.statuses[-1].classes) == 30)
        assert late.count("fleet_pulls") > late.count("fleet_bytes") // ANSWER_BYTES >= 1
        process.stop()
    assert [len(take.boxes) for take in Learner.load(tmp_path / "late/store").history] == [12] * 30


def test_an_object_reaches_a_finder_through_a_peer_that_does_not_find(graph, tmp_path):
    topic, (images, _, boxes) = f"{graph.namespace}/fleet", rooms.lesson(rooms.RED)
    for name in ("between", "last"):
        (tmp_path / name).mkdir()
    with Graph(tmp_path / "between") as between, Graph(tmp_path / "last") as last:
        teacher = join(graph, rooms.QUICK, topic)
        assert graph.teach(rooms.RED, images[:1]).success
        join(between, {}, topic)
        between.until(lambda: between.classes() == {rooms.RED: 1})
        teacher.stop()
        objects = last.listen(Objects, "learner/objects", qos.RESULTS)
        join(last, rooms.QUICK, topic)

        def found():
            last.show(images[0]), last.pause(0.1)
            return objects and [each.label for each in objects[-1].objects] == [rooms.RED]

        last.until(found)
    for name in ("between", "last"):
        ((picture,),) = [take.kept for take in Learner.load(tmp_path / name / "store").history]
        assert overlap(picture.window, boxes[0]) > 0.7
        assert picture.pixels().shape[1::-1] == picture.window[2:]
