import json
import tempfile
import unittest
from pathlib import Path

import pytest

launch_testing = pytest.importorskip("launch_testing", reason="launch_testing is not installed")

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription

from cl_learner.streams.bags import write_bag
from cl_learner.streams.synthetic import synthetic_stream
from harness.graph import start_ros

LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "benchmark.launch.py"


@pytest.mark.launch_test
def generate_test_description():
    start_ros()
    folder = tempfile.TemporaryDirectory()
    write_bag(synthetic_stream(classes=2, sessions=2, take_frames=4), Path(folder.name) / "bag")
    arguments = {"bag": f"{folder.name}/bag", "out": folder.name}
    nodes = IncludeLaunchDescription(str(LAUNCH_FILE), launch_arguments=arguments.items())
    return LaunchDescription([nodes, launch_testing.actions.ReadyToTest()]), {"folder": folder}


class TestBenchmark(unittest.TestCase):
    def test_it_prints_the_score(self, proc_output):
        proc_output.assertWaitFor("AMCA", timeout=180, stream="stdout")


@launch_testing.post_shutdown_test()
class TestResult(unittest.TestCase):
    def test_both_nodes_exit_cleanly_with_a_valid_score(self, proc_info, folder):
        with folder:
            results = json.loads((Path(folder.name) / "results.json").read_text())
        launch_testing.asserts.assertExitCodes(proc_info)
        assert results["valid"] and results["final_accuracy"] > 90
