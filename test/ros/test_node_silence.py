"""When input comes to nothing, ~/status and diagnostics say why, and what to do."""

import runpy

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_interfaces.msg import Label
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CompressedImage, Image

from cl_learner.ros.learner import inputs
from cl_learner.ros.learner.inputs import LARGE_FRAMES_PROFILE, PROFILE_VARIABLE
from cl_learner.ros.messages import image_message, jpeg_message
from harness.tiny import THINGS, pictures

PICTURE = pictures(THINGS[0], 1)[0]


def await_warning(graph, act, *words):
    reports = graph.listen(DiagnosticArray, "/diagnostics")

    def said():
        act()
        graph.pause(0.1)
        ours = [s for each in reports for s in each.status if graph.namespace + "/" in s.name]
        warned = ours[-1].message if ours and ours[-1].level == DiagnosticStatus.WARN else ""
        return all(word in warned and word in graph.statuses[-1].error for word in words)

    graph.until(said)


def test_each_cause_comes_with_its_remedy(running):
    depth = image_message(PICTURE, running.header())
    depth.encoding = "16UC1"
    await_warning(running, lambda: running.camera.publish(depth), "depth image", "colour or grey")
    running.call("set_learning", data=False)
    await_warning(running, lambda: running.show(PICTURE, label="mug"), "is off", "set_learning")
    running.node.create_publisher(Label, "label", qos_profile_sensor_data)
    await_warning(running, lambda: running.show(PICTURE), "best effort", "publish them reliably")


@pytest.mark.skipif("fastrtps" not in get_rmw_implementation_identifier(), reason="needs Fast DDS")
def test_lost_frames_are_named_and_the_profile_brings_them(graph, tiny, tmp_path, monkeypatch):
    graph.plug_camera(reliable=False)
    graph.start_learner(**tiny())
    graph.await_camera(PICTURE)
    large = pictures(THINGS[0], 1, size=(1080, 1920))[0]

    def large_and_small():
        # A loss shows only once a later frame arrives.
        graph.show(large)
        graph.pause(0.1)
        graph.show(PICTURE)

    await_warning(graph, large_and_small, "were lost", "Best effort", str(LARGE_FRAMES_PROFILE))
    graph.node.destroy_publisher(graph.camera)
    monkeypatch.setenv(PROFILE_VARIABLE, str(LARGE_FRAMES_PROFILE))
    graph.start(
        "camera_node", source=f"synthetic:{THINGS[0]}", reliable=False, rate=5, frame_id="vga"
    )
    graph.until(lambda: graph.predictions[-1].header.frame_id == "vga")
    graph.pause(1.2)
    received, lost = graph.count("frames_received"), graph.count("frames_lost")
    graph.until(lambda: graph.count("frames_received") >= received + 15)
    assert graph.count("frames_lost") - lost <= 1


@pytest.mark.parametrize(
    ("distro", "prefix"), [("humble", "FASTRTPS"), ("kilted", "FASTDDS"), ("lyrical", "FASTDDS")]
)
def test_the_profiles_variable_has_each_releases_name(monkeypatch, distro, prefix):
    monkeypatch.setenv("ROS_DISTRO", distro)
    advice = runpy.run_path(inputs.__file__)["_FOR_LARGE_FRAMES"]
    assert f"{prefix}_DEFAULT_PROFILES_FILE={LARGE_FRAMES_PROFILE}" in advice


def test_a_camera_with_only_a_compressed_topic_is_followed_until_a_raw_one_comes(graph, tiny):
    compressed = graph.node.create_publisher(CompressedImage, "image/compressed", 10)
    learner = graph.start_learner(**tiny())
    graph.until(compressed.get_subscription_count)
    frame = jpeg_message(PICTURE, graph.header())
    graph.until(lambda: (compressed.publish(frame), graph.pause(0.1)) and graph.predictions)
    assert "image/compressed: sensor_msgs/msg/CompressedImage" in learner.output
    graph.plug_camera(kind=Image)
    graph.await_camera(PICTURE)
    graph.until(lambda: not compressed.get_subscription_count())
