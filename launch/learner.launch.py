"""Starts the learner. Any of its parameters may be given as name:=value."""

from launch import LaunchContext, LaunchDescription
from launch.actions import LogInfo
from launch.events.process import ProcessExited

from cl_learner.ros.launching import (
    BRINGUP_ARGUMENTS,
    learner_node,
    map_nodes,
    misspelt_arguments,
    parameter_names,
    scoped,
    web_nodes,
)

ARGUMENTS = {
    "find": "true finds taught objects anywhere in the frame.",
    "strategy": "analytic (the default), cwr, bocl or a baseline.",
    "config": "A YAML file of parameters, or a preset's name, such as accurate.",
    "snapshot_dir": "Where it keeps what it is taught. Default: ~/.ros/cl_learner/NAMESPACE/NAME.",
    "use_detections": "true names, tracks and learns a detector's boxes.",
    "device": "auto (the default), cpu or cuda.",
    "autostart": "false leaves the node to a lifecycle manager.",
    **BRINGUP_ARGUMENTS,
}
OFTEN_ANOTHERS = {"device", "weights", "config", "engine", "region", "image_size", "threads"}


def start_learner(context: LaunchContext) -> list:
    known = parameter_names("learner")
    # Launch files share their arguments, so one that came before may have set these.
    suspects = [
        f"{name}:={text}"
        for name, text in context.launch_configurations.items()
        if name in known - {"params_file"} and text
        if name in OFTEN_ANOTHERS or f"{name}:={text}" not in context.argv
    ]
    hint = (
        f"learner.launch.py gave the learner {', '.join(suspects)}. If one of those is another "
        "launch file's argument, include bringup.launch.py instead, which reads no settings."
    )

    def explain(event: ProcessExited, _: LaunchContext) -> LogInfo | None:
        return LogInfo(msg=hint) if suspects and event.returncode == 1 else None

    learner = learner_node(context, known, on_exit=explain)
    others = [*map_nodes(context, known), *web_nodes(context)]
    return [*misspelt_arguments(context, {*ARGUMENTS, *known}), learner, *others]


def generate_launch_description() -> LaunchDescription:
    return scoped(ARGUMENTS, start_learner)
