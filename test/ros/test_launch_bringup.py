"""A robot's launch file: the learner between two files of another package, under a manager."""

import os
import signal
import tempfile
import unittest
from pathlib import Path

import pytest

launch_testing = pytest.importorskip("launch_testing", reason="launch_testing is not installed")

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription, OpaqueFunction
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState

from harness.graph import Graph, start_ros
from harness.tiny import THINGS

LAUNCH = Path(__file__).parents[2] / "launch"
CAMERA = """\
<launch>
  <arg name="device" default="/dev/video0"/>
  <arg name="weights" default="yolo.pt"/>
  <arg name="config" default="camera.yaml"/>
  <node pkg="cl_learner" exec="camera" name="usb_cam" namespace="$(var namespace)">
    <param from="$(var params_file)"/>
    <remap from="image" to="usb_cam/image_raw"/>
  </node>
</launch>
"""
AFTERWARDS = '<launch><arg name="name" default="lidar"/><arg name="depth" default="true"/></launch>'
PARAMETERS = """\
/**:
  ros__parameters:
    use_sim_time: false
    max_range: 12.0
/**/usb_cam:
  ros__parameters:
    source: "synthetic:{thing}"
    rate: 5.0
learner:
  ros__parameters:
    autostart: false
    strategy: ncm
    snapshot_dir: $(env ROBOT_DATA)/store
    record_bag: $(env ROBOT_DATA)/bag
"""


@pytest.mark.launch_test
def generate_test_description():
    start_ros()
    folder, seen = tempfile.TemporaryDirectory(), {}
    os.environ["ROBOT_DATA"] = folder.name
    files = {"camera.launch.xml": CAMERA, "lidar.launch.xml": AFTERWARDS}
    for name, text in {**files, "robot.yaml": PARAMETERS.format(thing=THINGS[0])}.items():
        Path(folder.name, name).write_text(text)
    shared = {"namespace": "robot1", "params_file": f"{folder.name}/robot.yaml"}
    ours = {**shared, "image": "usb_cam/image_raw", "respawn": "True", "log_level": "info"}
    actions = [
        IncludeLaunchDescription(
            f"{folder.name}/camera.launch.xml", launch_arguments=shared.items()
        ),
        IncludeLaunchDescription(str(LAUNCH / "bringup.launch.py"), launch_arguments=ours.items()),
        IncludeLaunchDescription(f"{folder.name}/lidar.launch.xml"),
        OpaqueFunction(function=lambda context: seen.update(context.launch_configurations)),
        launch_testing.actions.ReadyToTest(),
    ]
    return LaunchDescription(actions), {"folder": folder, "seen": seen}


def manage(graph):
    """What a lifecycle manager does, at the start and after a respawn."""
    graph.until(lambda: graph.statuses and "not configured" in graph.statuses[-1].error)
    assert graph.call("get_state", GetState).current_state.label == "unconfigured"
    for step, success in ((3, False), (1, True), (1, False), (3, True)):
        assert (
            graph.call("change_state", ChangeState, transition=Transition(id=step)).success
            == success
        )
    graph.predictions.clear()
    graph.until(lambda: graph.predictions)


class TestBringup(unittest.TestCase):
    def test_nothing_leaks_out(self, seen):
        assert (seen["name"], seen["depth"], seen["config"]) == ("lidar", "true", "camera.yaml")

    def test_it_is_managed_taught_killed_and_respawned(self, proc_info, folder):
        with Graph(Path(folder.name), "/robot1") as graph:
            manage(graph)
            assert graph.statuses[-1].strategy == "ncm"
            goal = graph.send_goal("mug", frames=3)
            assert graph.result(goal.get_result_async()).result.success
            (learner,) = (p for p in proc_info.processes() if p.name.startswith("learner"))
            os.kill(learner.process_details["pid"], signal.SIGKILL)
            graph.statuses.clear()
            manage(graph)
            assert graph.predictions[-1].label == "mug"
            assert Path(folder.name, "bag-2").is_dir()


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_it_exits_cleanly(self, proc_info, folder):
        folder.cleanup()
        launch_testing.asserts.assertExitCodes(proc_info)
