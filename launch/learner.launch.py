"""Starts the learner. Any of its parameters may be given as name:=value."""

from launch import LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction
from launch_ros.actions import Node

from cl_learner.ros.launching import (
    arguments,
    given_parameters,
    misspelt_arguments,
    parameter_names,
)

TOPICS = ("image", "label", "detections", "depth", "camera_info")
ARGUMENTS = {
    "image": "The camera's topic, raw or compressed. Default: image.",
    "label": "The topic of cl_interfaces/Label. Default: label.",
    "detections": "The detector's topic, with use_detections:=true. Default: detections.",
    "find": "true finds taught objects anywhere in the frame.",
    "depth": "With find, a depth image that is aligned to colour. Default: depth.",
    "camera_info": "With find, the colour camera's CameraInfo. Default: camera_info.",
    "namespace": "The node's namespace.",
    "strategy": "analytic (the default), cwr, bocl or a baseline.",
    "config": "A YAML file of parameters, or a preset's name.",
}


def start_learner(context: LaunchContext) -> list:
    given = context.launch_configurations
    known = parameter_names("learner")
    learner = Node(
        package="cl_learner",
        executable="learner",
        namespace=given["namespace"] or None,
        parameters=[given_parameters(context, known)],
        remappings=[(name, given[name]) for name in TOPICS if given[name]],
        output="screen",
    )
    return [*misspelt_arguments(context, {*ARGUMENTS, *known}), learner]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*arguments(**ARGUMENTS), OpaqueFunction(function=start_learner)])
