"""Reads a node's parameters, and declares typed settings as described ROS parameters."""

import sys
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import pydantic
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from cl_learner.errors import SettingsError, Warn
from cl_learner.ros.options import MapOptions
from cl_learner.settings import Options, part_of
from cl_learner.settings.config import own_parameters, read_node_config, read_parameters
from cl_learner.settings.files import Section, read_document, sections_for, sections_of, values_in

O = TypeVar("O", bound=Options)  # noqa: E741

_FROM_LAUNCH = "launch_params_"
"""How launch_ros names the file in which it passes one node's parameters."""


def given_values(node: Node, *groups: type[Options]) -> dict[str, Any]:
    """The parameters given at start."""
    known = [name for group in groups for name in group.model_fields]
    # rclpy has no public way to list overrides that are not yet declared.
    values = {name: plain(each.value) for name, each in node._parameter_overrides.items()}
    return own_parameters(values, known, _shared_names(node), node.get_logger().warning)


def with_files(values: dict[str, Any], learner: str, warn: Warn) -> dict[str, Any]:
    """A learner's single parameters override `params_file`, and both override `config`."""
    if file := values.get("params_file"):
        values = {**read_parameters(Path(str(file)).expanduser(), learner, warn), **values}
    if config := values.get("config"):
        values = {**read_node_config(str(config), learner, warn), **values}
    return values


def follow_sim_time(node: Node, from_file: object) -> None:
    if from_file is None or "use_sim_time" in node._parameter_overrides:
        return
    try:
        value = pydantic.TypeAdapter(bool).validate_python(from_file)
    except pydantic.ValidationError:
        raise SettingsError(f"use_sim_time must be true or false, not {from_file!r}") from None
    node.set_parameters([Parameter("use_sim_time", value=value)])


def _shared_names(node: Node) -> set[str]:
    """The names that a parameter file gives to every node, and not to this one by its name."""
    files = [Path(value) for flag, value in pairwise(sys.argv) if flag == "--params-file"]
    shared: set[str] = set()
    own: set[str] = set()
    for path in files:
        for section, names in _sections_in(path, node.get_fully_qualified_name()):
            if section.shared and not path.name.startswith(_FROM_LAUNCH):
                shared |= names
            elif section.shared or names & node._parameter_overrides.keys() or not names:
                own |= names
            else:
                node.get_logger().warning(
                    f"ROS does not apply the section {section.name} of {path} in a namespace. "
                    f"Name it /**/{section.name}."
                )
    return shared - own


def _sections_in(path: Path, node: str) -> list[tuple[Section, set[str]]]:
    try:
        fitting = sections_for(list(sections_of(read_document(path))), node)
        return [(section, set(values_in(section.parameters, path))) for section in fitting]
    except SettingsError:
        return []  # ROS has read it, so our stricter limits must not stop the node.


def plain(value: Any) -> Any:
    """An empty list has no ROS type, so it arrives unset."""
    if value is None:
        return []
    return value if isinstance(value, str | int | float) else list(value)


def declare(node: Node, options: Options, live: Collection[str] = ()) -> None:
    for name, value in options.model_dump(mode="json").items():
        descriptor = ParameterDescriptor(
            description=type(options).model_fields[name].description or "",
            read_only=name not in live,
            # Our own validation is kinder than ROS's: it takes 1 for a float.
            dynamic_typing=True,
        )
        node.declare_parameter(name, None if value == [] else value, descriptor, True)


def show(node: Node, values: dict[str, Any]) -> None:
    """Change what read-only parameters report, for which rclpy has no public way."""
    for name, value in values.items():
        node._parameters[name] = Parameter(name, value=None if value == [] else value)


def read_map_options(node: Node) -> MapOptions:
    """The map stores and guards its pictures as the learner does, so it reads the same files."""
    values, name = given_values(node, MapOptions), node.get_fully_qualified_name()
    file = Path(str(values.get("params_file"))).expanduser()
    # A file without sections is the learner's alone.
    if values.get("params_file") and any(sections_of(read_document(file))):
        own = read_parameters(file, name, _said_by_learner, known=MapOptions.model_fields)
        values = own | values
    learner = node.resolve_topic_name(str(values.get("learner", "learner")))
    learners = with_files(values, learner, _said_by_learner)
    follow_sim_time(node, learners.get("use_sim_time"))
    options = MapOptions(**part_of(learners, MapOptions))
    declare(node, options)
    return options


def _said_by_learner(_warning: str) -> None:
    pass


def read_options(node: Node, group: type[O]) -> O:
    """For a node with one group of settings, all fixed at start."""
    options = group(**given_values(node, group))
    declare(node, options)
    return options
