"""Starts the learner as part of a robot. Made to be included: settings come from `params_file`."""

from launch import LaunchContext, LaunchDescription

from cl_learner.ros.launching import BRINGUP_ARGUMENTS, learner_node, map_nodes, scoped, web_nodes


def start_nodes(context: LaunchContext) -> list:
    return [learner_node(context, set()), *map_nodes(context, set()), *web_nodes(context)]


def generate_launch_description() -> LaunchDescription:
    return scoped(BRINGUP_ARGUMENTS, start_nodes)
