"""learner.launch.py among other launch files, through the real `ros2 launch`."""

import shutil
import subprocess
from pathlib import Path

import pytest

if not shutil.which("ros2"):
    pytest.skip("ros2launch is not installed", allow_module_level=True)

from harness.graph import start_ros

LEARNER = Path(__file__).parents[2] / "launch" / "learner.launch.py"


def launch(*words):
    start_ros()
    done = subprocess.run(
        ["ros2", "launch", *map(str, words)], capture_output=True, text=True, timeout=120
    )
    return done.stdout + done.stderr


def test_a_stray_argument_points_to_bringup_and_later_files_keep_their_defaults(tmp_path):
    (tmp_path / "robot.launch.xml").write_text(f"""<launch>
      <arg name="device" default="/dev/video0"/>
      <include file="{LEARNER}"/>
      <arg name="config" default="theirs.yaml"/>
      <arg name="namespace" default="camera"/>
      <log message="later: $(var config) $(var namespace)"/>
    </launch>""")
    output = launch(tmp_path / "robot.launch.xml")
    assert "later: theirs.yaml camera" in output
    assert "gave the learner device:=/dev/video0" in output and "bringup.launch.py" in output


@pytest.mark.parametrize(("file", "more"), [("bringup", ()), ("learner", ("find", "snapshot_dir"))])
def test_show_args_lists_the_common_arguments(file, more):
    output = launch("cl_learner", f"{file}.launch.py", "--show-args")
    for name in (
        "params_file",
        "namespace",
        "name",
        "log_level",
        "use_sim_time",
        "respawn",
        "web",
        *more,
    ):
        assert f"'{name}':" in output
