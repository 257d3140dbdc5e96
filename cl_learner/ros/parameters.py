"""Declares typed settings as described ROS parameters."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from cl_learner.errors import SettingsError
from cl_learner.settings import Options, unknown_setting

O = TypeVar("O", bound=Options)  # noqa: E741

_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def given_values(node: Node, *groups: type[Options]) -> dict[str, Any]:
    """The parameters given at start. ROS ignores a misspelt one; this names it."""
    known = [name for group in groups for name in group.model_fields]
    values = {}
    # rclpy has no public way to list overrides that are not yet declared.
    for name, parameter in node._parameter_overrides.items():
        if name in known:
            values[name] = plain(parameter.value)
        elif get_close_matches(name.lower(), known, cutoff=0.8):
            raise SettingsError(unknown_setting(name, known))
        elif name.partition(".")[0] not in _ROS_PARAMETERS:
            # A parameter file with a wildcard may hold other nodes' parameters too.
            node.get_logger().warning(f"Ignoring an {unknown_setting(name, known)}")
    return values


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


def show(node: Node, options: Options, but: Collection[str]) -> None:
    """Change what read-only parameters report, for which rclpy has no public way."""
    for name, value in options.model_dump(mode="json", exclude=set(but)).items():
        node._parameters[name] = Parameter(name, value=None if value == [] else value)


def read_options(node: Node, group: type[O]) -> O:
    """For a node with one group of settings, all fixed at start."""
    options = group(**given_values(node, group))
    declare(node, options)
    return options
