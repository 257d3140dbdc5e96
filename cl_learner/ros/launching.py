"""What the launch files share. Defaults belong to the nodes, so only what is given is passed.

`ros2 launch` runs on the system's Python, not the nodes', so this imports no library from pip.
"""

import subprocess
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, LogInfo, OpaqueFunction
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterFile, ParameterValue

from cl_learner.ros.runner import LIST_PARAMETERS, map_node_of

TOPICS = {
    "image": "The camera's topic, raw or compressed. Default: image.",
    "label": "The topic of cl_interfaces/Label. Default: label.",
    "detections": "With use_detections, the detector's topic. Default: detections.",
    "depth": "For positions, a depth image that is aligned to colour. Default: depth.",
    "camera_info": "For positions, the colour camera's CameraInfo. Default: camera_info.",
}
BRINGUP_ARGUMENTS = {
    "params_file": "A ROS parameter file, such as params/learner.yaml. Nodes may share it.",
    "namespace": "The node's namespace.",
    "name": "The node's name. Default: learner.",
    "log_level": "debug, info (the default), warn, error or fatal.",
    "use_sim_time": "true takes the time from /clock.",
    "respawn": "true starts the node again when it ends.",
    "web": "true also serves the page for teaching from a browser.",
    "web_host": "The address that the page listens on. Default: 127.0.0.1. For a phone: 0.0.0.0.",
    "web_port": "The page's port. Default: 8080.",
    "web_token": "The secret in the page's link. Default: a new one at each start.",
    "map": "true also remembers where each object was seen. It needs find, depth and a pose.",
    "map_frame": "The TF frame of that map. Default: map.",
    "camera_pose": "For the map, the optical frame's PoseStamped, if TF does not give it.",
    **TOPICS,
}
_SHARED_WITH_MAP = {"snapshot_dir", "autosave", "remote_access", "config"}
_YES, _NO = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
_RESPAWN_SECONDS = 2.0
_substituted_files: list[ParameterFile] = []
"""Each deletes its file when it is dropped, and a respawned node reads that again."""


def scoped(
    descriptions: dict[str, str], start: Callable[[LaunchContext], list]
) -> LaunchDescription:
    """In a group, so that our empty defaults never reach a launch file that comes after."""
    actions = [*arguments(**descriptions), OpaqueFunction(function=start)]
    return LaunchDescription([GroupAction(actions)])


def arguments(**descriptions: str) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in descriptions.items()
    ]


def learner_node(context: LaunchContext, settings: set[str], **more: Any) -> Node:
    """`settings` are the node's parameters that may be given as launch arguments."""
    given = context.launch_configurations
    parameters = given_parameters(context, settings)
    if given["map_frame"] and given["map"].lower() in _YES:
        parameters.setdefault("gravity_frame", _text(given["map_frame"]))
    return Node(
        package="cl_learner",
        executable="learner",
        name=given["name"] or None,
        parameters=[{**parameters, **_params_file(context)}],
        remappings=[(topic, given[topic]) for topic in TOPICS if given[topic]],
        **_common_arguments(given),
        **more,
    )


def map_nodes(context: LaunchContext, settings: set[str]) -> list:
    """The object map, if it was asked for. `settings` are as for `learner_node`."""
    given = context.launch_configurations
    if given["map"].lower() not in _YES:
        # Nav2 has an argument of that name too, and launch files share theirs.
        is_ours = given["map"].lower() in ("", *_NO)
        return [] if is_ours else [LogInfo(msg="No object map, as map is not true or false.")]
    learner = given["name"] or "learner"
    parameters = given_parameters(context, {"map_frame", *settings & _SHARED_WITH_MAP})
    node = Node(
        package="cl_learner",
        executable="object_map",
        name=map_node_of(learner),
        parameters=[{**parameters, **_params_file(context), "learner": _text(learner)}],
        remappings=[("camera_pose", given["camera_pose"])] if given["camera_pose"] else [],
        **_common_arguments(given),
    )
    return [node]


def web_nodes(context: LaunchContext) -> list[Node]:
    """The web node, if it was asked for."""
    given = context.launch_configurations
    if not _is_true("web", given["web"] or "false"):
        return []
    values = {name: given[f"web_{name}"] for name in ("host", "port", "token")}
    values["learner"] = learner = given["name"] or "learner"
    parameters = {name: _text(value) for name, value in values.items() if value}
    node = Node(
        package="cl_learner",
        executable="web",
        name=f"{learner}_web",
        parameters=[parameters],
        **_common_arguments(given),
    )
    return [node]


def _params_file(context: LaunchContext) -> dict[Any, Any]:
    """A node reads it itself: ROS would skip a section named `learner` in a namespace."""
    file = context.launch_configurations["params_file"]
    return {"params_file": _text(str(_with_substitutions(file, context)))} if file else {}


def _common_arguments(given: dict[str, str]) -> dict[str, Any]:
    return {
        "namespace": given["namespace"] or None,
        "ros_arguments": ["--log-level", given["log_level"]] if given["log_level"] else None,
        "respawn": _is_true("respawn", given["respawn"] or "false"),
        "respawn_delay": _RESPAWN_SECONDS,
        "output": "screen",
    }


def parameter_names(executable: str) -> set[str]:
    script = Path(get_package_prefix("cl_learner"), "lib", "cl_learner", executable)
    answer = subprocess.run([script, LIST_PARAMETERS], capture_output=True, text=True)
    if answer.returncode:
        raise RuntimeError(answer.stderr.strip())
    return set(answer.stdout.split())


def given_parameters(context: LaunchContext, known: set[str]) -> dict[Any, Any]:
    """Every launch argument that names a setting. The node validates and converts the text."""
    given = {name: text for name, text in context.launch_configurations.items() if text != ""}
    parameters: dict[str, Any] = {name: _text(given[name]) for name in given.keys() & known}
    if "use_sim_time" in given:
        parameters["use_sim_time"] = _is_true("use_sim_time", given["use_sim_time"])
    return parameters


def misspelt_arguments(context: LaunchContext, known: set[str]) -> list:
    """Warnings, not errors: an including launch file's arguments are seen here too."""
    known = known | {"use_sim_time"}
    return [
        LogInfo(msg=f"Ignoring an unknown setting {name!r} (did you mean {guess}?)")
        for name in context.launch_configurations
        if name not in known
        for guess in get_close_matches(name, known, n=1, cutoff=0.8)
    ]


def _text(value: str) -> ParameterValue:
    return ParameterValue([TextSubstitution(text=value)], value_type=str)


def _is_true(name: str, text: str) -> bool:
    if text.lower() not in (*_YES, *_NO):
        raise RuntimeError(f"{name} must be true or false, not {text!r}")
    return text.lower() in _YES


def _with_substitutions(file: str, context: LaunchContext) -> Path:
    """Such as $(env HOME), which Nav2's files may hold."""
    path = Path(file).expanduser().absolute()
    if not path.is_file():
        raise RuntimeError(f"params_file: {path} is not a file")
    if b"$(" not in path.read_bytes():
        return path
    _substituted_files.append(ParameterFile(path, allow_substs=True))
    return Path(_substituted_files[-1].evaluate(context))
