import tempfile
import unittest
from pathlib import Path

import pytest

launch_testing = pytest.importorskip("launch_testing", reason="launch_testing is not installed")

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription

from harness.graph import Graph, start_ros
from harness.rooms import QUICK, RED

LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "learner.launch.py"


@pytest.mark.launch_test
def generate_test_description():
    start_ros()
    folder = tempfile.TemporaryDirectory()
    arguments = {name: str(value).lower() for name, value in QUICK.items()}
    arguments |= {name: f"/depth_camera/{name}" for name in ("image", "depth", "camera_info")}
    arguments |= {"namespace": "finding", "snapshot_dir": folder.name}
    arguments |= {"map": "true", "camera_pose": "/depth_camera/camera_pose"}
    learner = IncludeLaunchDescription(str(LAUNCH_FILE), launch_arguments=arguments.items())
    return LaunchDescription([learner, launch_testing.actions.ReadyToTest()]), {"folder": folder}


class TestFinding(unittest.TestCase):
    def test_it_places_and_maps_an_object_from_the_given_topics(self, folder):
        home = Path(folder.name)
        with Graph(home, "/depth_camera") as camera, Graph(home, "/finding") as graph:
            held = camera.start("camera_node", source=f"synthetic:room/{RED}")
            graph.until(lambda: graph.predictions)
            assert graph.result(graph.send_goal(RED, frames=12).get_result_async()).result.success
            answer = graph.call("find", label=RED, timeout=30.0, need_position=True)
            assert answer.success and 0.64 < answer.objects[0].position.z < 0.96
            held.stop()
            camera.start("camera_node", source="synthetic:room/tour")
            graph.until(lambda: graph.call("object_map/where", label=RED).success)
            assert Path(home, "object_map").is_dir()


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_it_exits_cleanly(self, proc_info, folder):
        folder.cleanup()
        launch_testing.asserts.assertExitCodes(proc_info)
