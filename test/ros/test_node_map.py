"""The object map and ~/segment, between real processes."""

import math
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

rclpy = pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from geometry_msgs.msg import Point
from rosgraph_msgs.msg import Clock
from visualization_msgs.msg import MarkerArray

from cl_learner import Learner, ObjectMap
from cl_learner.ros import qos
from cl_learner.ros.transforms import has_tf2, stamp_of
from harness.browser import PHONE, Browser, is_installed
from harness.manual import blocks
from harness.page import Page
from harness.robot import ON_BASE, Robot, matrix_of, vector
from harness.rooms import GREEN, QUICK, RED, in_world, lesson, view_of
from harness.solids import Solid, box_errors, drawn, looking_at

LEFT, RIGHT = (-0.15, 0.1, 1.0), (0.25, 0.1, 1.0)
PLACED = [(RED, LEFT), (GREEN, RIGHT)]
BOTH, AWAY = view_of(0, PLACED), view_of(2.2, PLACED)
MARKUP = "<b>ring"
needs_tf = pytest.mark.skipif(not has_tf2(), reason="tf2_ros is not installed")


@cache
def taught():
    learner = Learner(**QUICK)
    for label in (RED, GREEN):
        learner.learn(*lesson(label))
    learner.find([BOTH[0]])
    return learner


def started(graph, by_tf=False, learner=taught, **parameters):
    learner().save(graph.folder / "store/taught.safetensors")
    robot = Robot(graph, by_tf)
    robot.learner = graph.start_learner(**QUICK, **parameters)
    assert graph.call("load_snapshot", name="taught").success
    return robot


def mapped(graph, by_tf=False, **parameters):
    robot = started(graph, by_tf, **parameters)
    robot.mapper = robot.start_map(**parameters)
    robot.show_until(BOTH, lambda: len(robot.ids) == 2)
    return robot


def test_the_manuals_example_asks_drives_finds_and_gets_the_points(graph):
    robot, markers = mapped(graph), graph.listen(MarkerArray, "object_map/markers")
    robot.time += 10
    robot.show_until(view := AWAY, lambda: not robot.seen[-1].objects and markers)
    assert {each.text for each in markers[-1].markers} == {"", RED, GREEN}
    console = graph.start("teach_console", ["where", RED])
    assert console.wait(60) == 0 and "x 1.00, y 0.1" in console.output
    assert "No cup is on the map" in graph.call("object_map/where", label="cup").message

    def drive_to(goal):
        nonlocal view
        assert goal.header.frame_id == "map" and goal.pose.position.z == 0
        robot.time += 10
        view = view_of(-goal.pose.position.y, PLACED)

    (example,), names = blocks("map.md", "python"), {}
    exec(example, names)
    node = rclpy.create_node("fetcher", namespace=graph.namespace)
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(names["approach"], node, RED, drive_to)
        graph.until(lambda: (robot.send(*view), graph.pause(0.1)) and asked.done())
    node.destroy_node()
    shape = asked.result()
    points = np.frombuffer(shape.points.data, "<f4").reshape(-1, 3)
    assert shape.success and len(points) == shape.points.width > 1000
    assert np.abs(points - LEFT).max() < 0.11 and (points[:, 2] == 1).all()
    assert math.dist(vector(shape.pose.position), LEFT) < 0.01


def test_it_survives_a_kill_and_follows_the_learner_even_while_it_was_off(graph):
    robot = mapped(graph)
    ids = robot.ids
    assert graph.call("rename", old_label=RED, new_label="ring").success
    graph.until(lambda: robot.ids == {"ring": ids[RED], GREEN: ids[GREEN]})
    robot.mapper.stop(signal.SIGKILL)
    folder = graph.folder / "store/object_map"
    assert len(list(folder.glob("*.jpg"))) == len(ObjectMap.load(folder).where()) == 2
    assert graph.call("rename", old_label="ring", new_label="hoop").success
    assert graph.call("forget", label=GREEN).success
    assert "is in the frame map" in robot.start_map(map_frame="odom").output
    robot.start_map()
    graph.until(lambda: robot.ids == {"hoop": ids[RED]})
    assert len(list(folder.glob("*.jpg"))) == 1

    robot.time = 500.0
    robot.show_until(BOTH, lambda: robot.mapped.objects[0].last_seen.sec < 1000)
    assert robot.ids == {"hoop": ids[RED]}
    assert graph.call("correct", id=robot.seen[-1].objects[0].id).success
    robot.show_until(BOTH, lambda: not robot.ids)


def test_each_reason_why_it_does_not_grow_is_told(graph):
    def tells(words, view):
        robot.show_until(view, lambda: words in robot.mapped.problem)
        assert not robot.ids

    robot = started(graph)
    robot.start_map(pose_timeout=0.5)
    tells("map" if has_tf2() else "nothing comes on", (*BOTH[:2], None))
    robot.frame = "odom"
    tells("it is in odom", BOTH)
    robot.frame = "map"
    robot.tell_pose(BOTH[2], robot.time - 30)
    tells("s before the frame", (*BOTH[:2], None))
    graph.until(lambda: "check its camera" in robot.mapped.problem)

    def with_late_poses():
        robot.send(*BOTH[:2], None)
        graph.pause(0.2)
        robot.tell_pose(BOTH[2], robot.time + 0.05)
        return len(robot.ids) == 2 and not robot.mapped.problem

    graph.until(with_late_poses)
    for each in robot.mapped.objects:
        assert math.dist(vector(each.position), in_world(dict(PLACED)[each.label])) < 0.04


@needs_tf
def test_with_tf_in_simulated_time_through_a_loop_and_a_jump(graph):
    from tf2_msgs.msg import TFMessage

    clock, frames = graph.node.create_publisher(Clock, "/clock", 10), graph.listen(TFMessage, "/tf")
    robot = mapped(graph, by_tf=True, use_sim_time=True)
    ids, ring = robot.ids, graph.call("object_map/where", label=RED).objects[0]
    base = BOTH[2] @ np.linalg.inv(ON_BASE)
    assert matrix_of(ring.seen_from.pose) == pytest.approx(base, abs=1e-6)

    def its_frames():
        clock.publish(Clock(clock=stamp_of(robot.time)))
        return [e for all_ in frames for e in all_.transforms if e.child_frame_id == ring.frame_id]

    robot.show_until(BOTH, lambda: its_frames() and its_frames()[-1].header.stamp.sec >= 1000)
    assert math.dist(vector(its_frames()[-1].transform.translation), in_world(LEFT)) < 0.04
    robot.time = 100.0
    robot.show_until(BOTH, lambda: its_frames() and robot.mapped.objects[0].last_seen.sec < 1000)
    jumped = BOTH[2].copy()
    jumped[0, 3] += 2
    robot.show_until(
        (*BOTH[:2], jumped), lambda: all(e.position.x > 2.9 for e in robot.mapped.objects)
    )
    assert robot.ids == ids and len(robot.mapped.objects) == 2 and not robot.mapped.gone


@pytest.mark.skipif(not is_installed(), reason="chromium or its driver is not installed")
def test_the_page_shows_it_with_pictures_that_dds_does_not_give(graph, tmp_path):
    robot, web = mapped(graph), graph.start_web()
    assert "remote_access" in graph.call("object_map/where", pictures=True).message
    assert not any(each.picture.data for each in robot.mapped.objects)
    assert graph.call("rename", old_label=RED, new_label=MARKUP).success
    with Browser(tmp_path, PHONE) as browser:
        browser.driver.get(web.link)
        browser.click("nav button", "Map")
        browser.await_text("#map-list", MARKUP)
        assert all(each["picture"] for each in Page(web.link).get("map").json["objects"])
        browser.click("#map-list li", MARKUP)
        browser.await_text("#map-content", "seen from here")
        assert len(browser.all("#plan circle")) == 2 and not browser.all("#map-content b")
        browser.click("#map-list button", "Remove")
        browser.confirm("Remove it")
        graph.until(lambda: list(robot.ids) == [GREEN])
        browser.click("#clear-map")
        browser.confirm("Clear it")
        graph.until(lambda: not robot.ids)
        assert browser.errors() == []
    assert not list((graph.folder / "store/object_map").glob("*.jpg"))


@pytest.mark.parametrize("by_tf", [False, pytest.param(True, marks=needs_tf)])
def test_segment_gives_the_box_of_a_solid_that_was_never_taught(graph, by_tf):
    solid = Solid("block", (0.16, 0.06, 0.1), yaw=35)
    image, depth, (mask,) = drawn([solid], pose := looking_at(solid.centre, 0.7, 40), noise=0.002)
    robot, middle = Robot(graph, by_tf), Point(x=320.0, y=240.0)
    graph.start_learner(**QUICK, gravity_frame="map")
    assert "no frame" in graph.call("segment", point=middle).message

    def has_heard_all():
        answer = graph.call("segment", point=middle)
        return answer.success and answer.upright == by_tf

    robot.show_until((image, depth, pose), has_heard_all)
    assert "id 7" in graph.call("segment", id=7).message
    assert "either" in graph.call("segment").message
    assert not graph.call("segment", point=Point(x=700.0, y=math.nan)).success
    shape = graph.call("segment", point=middle)
    assert shape.success and shape.upright == by_tf and shape.header.frame_id == "camera"
    found = np.reshape(shape.mask.data, mask.shape) > 0
    assert (found & mask).sum() > 0.9 * (found | mask).sum()
    box = matrix_of(shape.pose)
    metres, degrees = box_errors(solid, pose, box[:3, 3], box[:3, :3], vector(shape.size))
    assert metres < 0.01 and degrees < 10


def test_detections_3d_have_the_centre_and_the_whole_size(graph):
    vision = pytest.importorskip("vision_msgs.msg", reason="vision_msgs is not installed")
    solid = Solid("ball", (0.16,) * 3)
    image, depth, _ = drawn([solid], pose := looking_at(solid.centre, 0.7, 40))

    def learner():
        made = Learner(**QUICK)
        made.learn([image], ["ball"], outlines=made.segment([image], point=(320, 240)))
        return made

    placed = graph.listen(vision.Detection3DArray, "learner/detections_3d", qos.RESULTS)
    robot = started(graph, learner=learner)
    robot.show_until((image, depth, pose), lambda: placed and placed[-1].detections)
    box = placed[-1].detections[0].bbox
    assert vector(box.center.position) == pytest.approx((0, 0, 0.7), abs=0.01)
    assert vector(box.size) == pytest.approx(solid.size, abs=0.01)
    assert robot.seen[-1].objects[0].position.z < 0.67
