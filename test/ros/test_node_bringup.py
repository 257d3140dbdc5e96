"""The node as one of many on a robot: parameter files, a lifecycle manager, a respawn."""

import pytest
import yaml

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetAvailableTransitions, GetState
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python

from cl_learner.streams.bags import read_bag
from harness.tiny import THINGS, pictures

RED = THINGS[0]
PICTURE = pictures(RED, 1)[0]
ROBOT = {
    "/**": {"ros__parameters": {"use_sim_time": True, "max_range": 12.0, "device": "/dev/video0"}},
    "usb_cam": {"ros__parameters": {"framerate": 5.0, "strategy": "none"}},
    "/**/learner": {"ros__parameters": {"strategy": "ncm", "top_classes": 2}},
}


def change(graph, *names):
    steps = (Transition(label=name) for name in names)
    return all(graph.call("change_state", ChangeState, transition=step).success for step in steps)


def dump(graph):
    """As `ros2 param dump` does it."""
    names = graph.call("list_parameters", ListParameters).result.names
    values = graph.call("get_parameters", GetParameters, names=names).values
    return dict(zip(names, map(parameter_value_to_python, values), strict=True))


def start(graph, way, file, **parameters):
    graph.statuses.clear()
    if way == "--params-file":
        learner = graph.start("learner_node", ["--ros-args", way, str(file), "--"], **parameters)
    else:
        learner = graph.start("learner_node", **{way: file}, **parameters)
    graph.until(lambda: "its folder is" in learner.output or learner.popen.poll())
    assert learner.popen.poll() is None, learner.output
    return learner


@pytest.mark.parametrize("way", ["--params-file", "params_file", "config"])
def test_a_shared_parameter_file_and_then_the_nodes_own_dump(graph, tiny, tmp_path, way):
    (file := tmp_path / "robot.yaml").write_text(yaml.dump(ROBOT))
    own = {name: value for name, value in tiny().items() if name != "strategy"}
    learner = start(graph, way, file, **own, snapshot_dir=tmp_path / "store", top_classes=3)
    values = dump(graph)
    expected = {"strategy": "ncm", "use_sim_time": True, "device": "auto"}
    # ROS itself puts a file's section for this node above -p.
    expected["top_classes"] = 2 if way == "--params-file" else 3
    assert values.items() >= expected.items() and values["region"] is None
    assert learner.stop() == 0 and "max_range" in learner.output

    dumped = {f"{graph.namespace}/learner": {"ros__parameters": values}}
    (again := tmp_path / "dump.yaml").write_text(yaml.dump(dumped))
    start(graph, way, again)
    assert dump(graph) | {way: None} == values | {way: None}


def test_a_file_that_ros_has_read_may_be_larger_than_a_config(graph, tiny, tmp_path):
    (file := tmp_path / "robot.yaml").write_text(
        "# A long robot.\n" * 10_000 + "/**:\n  ros__parameters:\n    top_classes: 2\n"
    )
    start(graph, "--params-file", file, **tiny(), snapshot_dir=tmp_path / "store")
    assert dump(graph)["top_classes"] == 2


def test_every_transition_in_every_state_is_answered(graph, tiny, tmp_path):
    def state():
        return graph.call("get_state", GetState).current_state.label

    learner = graph.start("learner_node", **tiny(), snapshot_dir=tmp_path, autostart=False)
    graph.until(lambda: graph.statuses and "not configured" in graph.statuses[-1].error)
    client = graph.node.create_client(ChangeState, "learner/change_state")
    graph.until(client.service_is_ready)
    for step, reached in [
        (None, "unconfigured"),
        ("configure", "inactive"),
        ("activate", "active"),
        ("shutdown", "finalized"),
    ]:
        assert not step or change(graph, step)
        offered = graph.call("get_available_transitions", GetAvailableTransitions)
        valid = {each.transition.id for each in offered.available_transitions}
        wrong = [Transition(id=number) for number in {*range(13), 30, 60, 99, 255} - valid]
        for transition in (*wrong, Transition(label="fly")):
            answer = client.call_async(ChangeState.Request(transition=transition))
            assert not graph.result(answer).success
        assert state() == reached
    assert learner.stop() == 0 and "Traceback" not in learner.output


def test_a_second_configure_keeps_what_was_set_and_records_beside_the_first_bag(
    graph, tiny, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    graph.plug_camera()
    learner = graph.start_learner(**tiny(), snapshot_dir="~/store", record_bag="~/bag")
    graph.await_camera(PICTURE)
    assert graph.teach("mug", pictures(RED, 2)).success
    managers_first = Transition(id=Transition.TRANSITION_CONFIGURE)
    assert not graph.call("change_state", ChangeState, transition=managers_first).success
    assert "set autostart to false" in learner.output

    assert graph.call("set_learning", data=False).success
    assert change(graph, "deactivate", "cleanup", "configure")
    graph.until(lambda: graph.show(PICTURE) and "not active" in graph.statuses[-1].error)
    assert change(graph, "activate")
    assert (
        "learning is off" in graph.result(graph.send_goal("pen").get_result_async()).result.message
    )
    assert graph.call("set_learning", data=True).success
    assert graph.teach("pen", pictures(RED, 3)).success
    assert learner.stop() == 0 and (tmp_path / "store/autosave").is_dir()
    assert [len(read_bag(tmp_path / name).sessions[0]) for name in ("bag", "bag-2")] == [2, 3]


def test_a_bond_holds_while_the_node_is_active(graph, tiny):
    status = pytest.importorskip("bond.msg", reason="bond is not installed").Status
    beats = graph.listen(status, "bond")
    graph.start("learner_node", snapshot_dir=graph.folder / "store", autostart=False, **tiny())
    graph.change_state("configure")
    graph.pause(0.3)
    assert not beats
    for _ in range(2):
        graph.change_state("activate")
        graph.until(lambda: len(beats) > 3 and all(each.active for each in beats[-3:]))
        graph.change_state("deactivate")
        graph.until(lambda: not beats[-1].active)
    assert {each.id for each in beats} == {"learner"}
    assert len({each.instance_id for each in beats}) == 2 == sum(not each.active for each in beats)
