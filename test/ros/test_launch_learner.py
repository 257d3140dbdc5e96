import tempfile
import unittest
from pathlib import Path

import pytest

launch_testing = pytest.importorskip("launch_testing", reason="launch_testing is not installed")

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription

from harness.graph import Graph, link_in, start_ros
from harness.page import Page
from harness.tiny import THINGS, pictures

LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "learner.launch.py"


@pytest.mark.launch_test
def generate_test_description():
    start_ros()
    folder = tempfile.TemporaryDirectory()
    arguments = {
        "namespace": "launched",
        "image": "/launched_camera/image",
        "strategy": "ncm",
        "snapshot_dir": folder.name,
        "region": "[0, 0, 40, 40]",
        "max_rate": "100",
        "web": "true",
        "web_port": "0",
    }
    learner = IncludeLaunchDescription(str(LAUNCH_FILE), launch_arguments=arguments.items())
    return LaunchDescription([learner, launch_testing.actions.ReadyToTest()]), {"folder": folder}


class TestLearner(unittest.TestCase):
    def test_it_learns_from_the_given_topic(self, folder):
        from sensor_msgs.msg import Image

        with Graph(Path(folder.name), "/launched") as graph:
            graph.camera = graph.node.create_publisher(Image, "/launched_camera/image", 10)
            graph.await_camera(pictures(THINGS[0], 1)[0])
            assert graph.teach("mug", pictures(THINGS[0], 3)).success
            assert graph.predict(pictures(THINGS[0], 1)[0]).label == "mug"
            assert graph.statuses[-1].strategy == "ncm"

    def test_the_page_reaches_the_learner(self, folder, proc_output):
        proc_output.assertWaitFor("Only this machine", timeout=60, stream="stdout")
        page = Page(link_in("".join(event.text.decode() for event in proc_output)))
        with Graph(Path(folder.name), "/launched") as graph:
            graph.until(lambda: graph.statuses and graph.statuses[-1].active, 120)
            assert page.post("save_snapshot", name="from the page").status == 200
        assert (Path(folder.name) / "from the page.safetensors").exists()


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_it_exits_cleanly(self, proc_info, folder):
        folder.cleanup()
        launch_testing.asserts.assertExitCodes(proc_info)
