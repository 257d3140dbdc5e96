"""Starts the learner as part of a robot. Made to be included: settings come from `params_file`."""

from launch import LaunchDescription

from cl_learner.ros.launching import BRINGUP_ARGUMENTS, learner_node, scoped


def generate_launch_description() -> LaunchDescription:
    return scoped(BRINGUP_ARGUMENTS, lambda context: [learner_node(context, settings=set())])
