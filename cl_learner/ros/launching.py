"""What the launch files share. Defaults belong to the nodes, so only what is given is passed.

`ros2 launch` runs on the system's Python, not the nodes', so this imports no library from pip.
"""

import subprocess
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix
from launch import LaunchContext
from launch.actions import DeclareLaunchArgument, LogInfo
from launch.substitutions import TextSubstitution
from launch_ros.parameter_descriptions import ParameterValue

from cl_learner.ros.runner import LIST_PARAMETERS


def arguments(**descriptions: str) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in descriptions.items()
    ]


def parameter_names(executable: str) -> set[str]:
    script = Path(get_package_prefix("cl_learner"), "lib", "cl_learner", executable)
    answer = subprocess.run([script, LIST_PARAMETERS], capture_output=True, text=True)
    if answer.returncode:
        raise RuntimeError(answer.stderr.strip())
    return set(answer.stdout.split())


def given_parameters(context: LaunchContext, known: set[str]) -> dict[str, Any]:
    """Every launch argument that names a setting. The node validates and converts the text."""
    given = {name: text for name, text in context.launch_configurations.items() if text != ""}
    parameters: dict[str, Any] = {
        name: ParameterValue([TextSubstitution(text=text)], value_type=str)
        for name, text in given.items()
        if name in known
    }
    if "use_sim_time" in given:
        parameters["use_sim_time"] = given["use_sim_time"].lower() == "true"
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
