import json
import re
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.action import get_action_server_names_and_types_by_node
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from cl_learner import Learner
from cl_learner.settings import Settings
from cl_learner.settings.node import LiveOptions
from harness.node_trials import node_kill_trial
from harness.tiny import RELEASED, THINGS, pictures

STANDARD = ("rcl_interfaces", "lifecycle_msgs", "type_description_interfaces", "vision_msgs")
RED = THINGS[0]
PICTURE = pictures(RED, 1)[0]


@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGINT] * 2, [signal.SIGTERM]])
def test_a_signal_ends_it_cleanly_with_all_stored(running, tmp_path, signals):
    for image in pictures(RED, 3):
        running.predict(image, label=RED)
    running.until(lambda: running.count("samples_offered") == 3)
    assert running.learner.stop(*signals) == 0
    assert "Traceback" not in running.learner.output
    assert Learner.load(tmp_path / "store").classes == {RED: 3}


def test_a_long_update_blocks_nothing_and_a_signal_during_it_loses_nothing(graph, tiny):
    graph.plug_camera()
    learner = graph.start_learner(**tiny("bocl", epochs=10**7), session_idle_seconds=0)
    graph.await_camera(PICTURE)
    for image in pictures(RED, 4):
        graph.predict(image, label=RED)
    graph.until(lambda: graph.count("samples_offered") == 4)
    client = graph.node.create_client(Trigger, "learner/end_session")
    graph.until(client.service_is_ready)
    endless = client.call_async(Trigger.Request())
    graph.until(lambda: graph.classes() == {RED: 4})
    assert graph.predict(PICTURE).label == ""
    assert not endless.done()
    assert learner.stop() == 0
    graph.start_learner(**tiny("bocl"), session_idle_seconds=0.1)
    graph.await_camera(PICTURE)
    graph.until(lambda: graph.predict(PICTURE).label == RED)


def test_lifecycle_transitions(running):
    running.teach(RED, pictures(RED, 3))
    running.change_state("deactivate")
    running.predictions.clear()
    running.show(PICTURE)
    running.until(lambda: not running.statuses[-1].active)
    assert not running.predictions
    running.change_state("cleanup")
    assert "not configured" in running.call("reset").message
    running.change_state("configure", "activate")
    assert running.predict(PICTURE).label == RED


def test_a_dropped_model_is_freed_at_once(tiny, tmp_path):
    code = """
import gc, sys, rclpy
from onnxruntime import InferenceSession
from cl_learner.core import Core
from cl_learner.memory.memory import Memory
from cl_learner.ros.client import LearnerClient
from cl_learner.ros.learner.node import LearnerNode
from cl_learner.ros.runner import spin
from cl_learner.segmentation import network

def report():
    kinds = [type(each) for each in gc.get_objects()]
    print([kinds.count(kind) for kind in (InferenceSession, Core, Memory)])

gc.disable()  # Or it might pass by chance.
rclpy.init(args=sys.argv)
node = LearnerNode()
client = LearnerClient(node, "learner", 60)
for _ in range(2):
    node.trigger_configure()
    for service in ("save_snapshot", "load_snapshot", "load_snapshot"):
        spin(node, (call := client.call(service)).done)
        call.result()
    spin(node, lambda: network._session.cache_info().currsize == 6)
    report()
    node.trigger_cleanup()
    report()
"""
    command = [sys.executable, "-c", code, "--ros-args", "-r", "__ns:=/freed"]
    for name, value in tiny(find=True, snapshot_dir=str(tmp_path)).items():
        command += ["-p", f"{name}:={json.dumps(value)}"]
    counts = list(map(json.loads, subprocess.check_output(command).splitlines()))
    # Two networks, the products and the segmenter's six. Perception holds two more for a frame.
    assert counts == [[11, 1, 1], [0, 0, 0]] * 2


def test_parameters_are_described_and_some_change_live(graph, tiny):
    def change(name, value):
        request = [Parameter(name, value=value).to_parameter_msg()]
        return graph.call("set_parameters", SetParameters, parameters=request).results[0]

    graph.plug_camera()
    graph.start_learner(**tiny(), shrinkage=1, region=[])
    graph.await_camera(PICTURE)
    names = [*Settings.model_fields, *LiveOptions.model_fields]
    described = graph.call("describe_parameters", DescribeParameters, names=names).descriptors
    assert len(described) == len(names) and all(entry.description for entry in described)
    graph.teach(RED, pictures(RED, 5))
    for threshold, known in ((0, False), (1, True)):
        assert change("novelty_threshold", threshold).successful
        assert graph.predict(PICTURE).known == known
    assert "novelty_threshold" in change("novelty_threshold", 7.0).reason
    assert not change("image_size", 64).successful
    assert change("region", [0, 0, 9, 9]).successful and change("region", []).successful


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"stratgy": "cwr"}, "did you mean strategy"),
        ({"max_rate": -1}, "max_rate = -1"),
        ({"weights": "/absent"}, "/absent"),
        ({"strategy": "cwr", "fleet": True}, "cannot merge"),
    ],
)
def test_a_bad_parameter_is_named(graph, tiny, tmp_path, changes, cause):
    learner = graph.start("learner_node", **tiny(**changes), snapshot_dir=tmp_path)
    assert learner.wait(60) == 1
    assert cause in learner.output and "Traceback" not in learner.output


def test_each_namespace_has_its_own_folder_and_none_is_shared(graph, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    graph.start_learner(**tiny(), snapshot_dir="")
    assert (tmp_path / f"cl_learner{graph.namespace}/learner/autosave").is_dir()
    twin = graph.start("learner_node", **tiny())
    assert twin.wait(60) == 1
    assert "another learner is using" in twin.output


def test_a_failed_update_turns_diagnostics_to_error(graph, tiny):
    reports = graph.listen(DiagnosticArray, "/diagnostics")
    graph.plug_camera()
    graph.start_learner(**tiny("cwr", head_lr=1e38, clip_norm=0, stage_weights=[]))
    graph.await_camera(PICTURE)
    assert "rolled back" in graph.teach(RED, pictures(RED, 10)).message
    graph.until(lambda: reports and reports[-1].status[0].level == DiagnosticStatus.ERROR)
    assert graph.classes() == {}


@pytest.mark.parametrize(("package", "fix"), [("cl_interfaces", "ln -s"), ("numpy", "colcon")])
def test_a_missing_package_names_the_fix(package, fix):
    code = f"import sys; sys.modules['{package}'] = None; import cl_learner.ros.learner_node as n"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; n.main()"], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert fix in done.stderr and "Traceback" not in done.stderr


def test_the_reference_lists_exactly_the_nodes_interface(graph, tiny):
    graph.plug_camera()
    graph.start_learner(**tiny(find=True))
    graph.await_camera(pictures(THINGS[0], 1)[0])
    page = (Path(__file__).parents[2] / "docs" / "ros.md").read_text().partition("## The other")[0]
    names = r"~/\w+|image|label|depth[/\w]*|camera_info|/diagnostics|/tf\w*"
    documented = set(re.findall(rf"^\| `({names})` \| (\w+/\w+)", page, re.M))
    node, where, found = graph.node, ("learner", graph.namespace), set()
    for name, (kind,) in [
        *node.get_publisher_names_and_types_by_node(*where),
        *node.get_subscriber_names_and_types_by_node(*where),
        *node.get_service_names_and_types_by_node(*where),
        *get_action_server_names_and_types_by_node(node, *where),
    ]:
        name = name.replace(f"{graph.namespace}/learner", "~").replace(f"{graph.namespace}/", "")
        package, _, type_name = kind.split("/")
        if package not in STANDARD and "_action" not in name:
            found.add((name, f"{package}/{type_name}"))
    unchecked = ("vision_msgs",) if find_spec("tf2_msgs") else ("vision_msgs", "tf2_msgs")
    assert found == {entry for entry in documented if not entry[1].startswith(unchecked)}


def test_kill_9_during_goals_loses_nothing_acknowledged(graph, tiny, tmp_path):
    outcome = node_kill_trial(tmp_path, tiny(), kills=3)
    assert (outcome["lost"], outcome["invented"]) == (0, 0)
    assert outcome["takes_acknowledged"] >= 3


def test_parameters_report_the_settings_that_a_stored_learner_brought(graph, tiny, tmp_path):
    def sharpness():
        return (
            graph.call("get_parameters", GetParameters, names=["sharpness"]).values[0].double_value
        )

    shutil.copytree(RELEASED / "folders/analytic", tmp_path / "store")
    Learner(**tiny(sharpness=3)).save(tmp_path / "store/other.safetensors")
    graph.start_learner(weights=tiny()["weights"])
    size, keep = graph.call(
        "get_parameters", GetParameters, names=["image_size", "keep_pictures"]
    ).values
    assert (size.integer_value, keep.bool_value, len(graph.classes())) == (16, False, 4)
    assert sharpness() == 13 and graph.call("load_snapshot", name="other").success
    graph.until(lambda: sharpness() == 3)
