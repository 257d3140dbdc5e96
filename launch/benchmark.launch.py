"""Plays a bag to a fresh learner, scores it, and exits. Takes either node's parameters."""

import tempfile

from launch import LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node

from cl_learner.ros.launching import (
    arguments,
    given_parameters,
    misspelt_arguments,
    parameter_names,
)

ARGUMENTS = {
    "bag": "The bag, or any other stream.",
    "out": "The folder for the report. Default: results.",
    "rate": "Training frames a second. Default: lock step.",
    "namespace": "Both nodes' namespace. Default: benchmark, away from a robot's own learner.",
    "strategy": "analytic (the default), cwr, bocl or a baseline.",
    "config": "A YAML file of the learner's parameters, or a preset's name.",
}


def start_nodes(context: LaunchContext) -> list:
    scratch = tempfile.TemporaryDirectory(prefix="cl_learner-")
    fresh = {"autosave": False, "session_idle_seconds": 0.0, "snapshot_dir": scratch.name}
    learner, player = parameter_names("learner"), parameter_names("bag_player")
    parameters = {
        "learner": [fresh, given_parameters(context, learner)],
        "bag_player": [given_parameters(context, player)],
    }

    def finish(event: ProcessExited, _: LaunchContext) -> Shutdown:
        scratch.cleanup()
        if event.returncode:
            # Only an exception makes ros2 launch exit with a failure.
            raise RuntimeError(f"{event.process_name} failed; its message is above")
        return Shutdown()

    nodes = [
        Node(
            package="cl_learner",
            executable=name,
            namespace=context.launch_configurations["namespace"] or "benchmark",
            parameters=parameters[name],
            output="screen",
            on_exit=finish,
        )
        for name in parameters
    ]
    return [*misspelt_arguments(context, {*ARGUMENTS, *learner, *player}), *nodes]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*arguments(**ARGUMENTS), OpaqueFunction(function=start_nodes)])
