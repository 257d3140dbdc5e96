"""What the launch files share. Defaults belong to the nodes, so only what is given is passed."""

from difflib import get_close_matches
from typing import Any

from launch import LaunchContext
from launch.actions import DeclareLaunchArgument, LogInfo
from launch.substitutions import TextSubstitution
from launch_ros.parameter_descriptions import ParameterValue

from cl_learner.settings import Options, unknown_setting


def arguments(**descriptions: str) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in descriptions.items()
    ]


def given_parameters(context: LaunchContext, *groups: type[Options]) -> dict[str, Any]:
    """Every launch argument that names a setting. The node validates and converts the text."""
    known = {name for group in groups for name in group.model_fields}
    given = {name: text for name, text in context.launch_configurations.items() if text != ""}
    parameters: dict[str, Any] = {
        name: ParameterValue([TextSubstitution(text=text)], value_type=str)
        for name, text in given.items()
        if name in known
    }
    if "use_sim_time" in given:
        parameters["use_sim_time"] = given["use_sim_time"].lower() == "true"
    return parameters


def misspelt_arguments(context: LaunchContext, own: set[str], *groups: type[Options]) -> list:
    """Warnings, not errors: an including launch file's arguments are seen here too."""
    known = own | {name for group in groups for name in group.model_fields} | {"use_sim_time"}
    return [
        LogInfo(msg=f"Ignoring an {unknown_setting(name, known)}")
        for name in context.launch_configurations
        if name not in known and get_close_matches(name, list(known), cutoff=0.8)
    ]
