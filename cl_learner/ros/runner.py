"""Starts a node, explains what is missing if it cannot, and ends it cleanly on any signal."""

import importlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from cl_learner.errors import LearnerError

_BUILD_INTERFACES = (
    "cl_interfaces is not built or not sourced. In a workspace, link it into src "
    "(ln -s cl_learner/cl_interfaces src/cl_interfaces), run colcon build and source "
    "install/setup.bash. In a clone, run make setup and source scripts/env.sh."
)
_FIXES = {
    "rclpy": "ROS 2 is not sourced. Source it, or run make setup and source scripts/env.sh.",
    "cl_interfaces": _BUILD_INTERFACES,
}

POLL_SECONDS = 0.05
LIST_PARAMETERS = "--list-parameters"

stopping = threading.Event()
"""Set by SIGINT or SIGTERM."""


def run(module: str, *groups: str) -> None:
    """Call the module's `run` with rclpy initialised, and exit with the status that it returns.

    `groups` are the node's classes of settings, as module:name, for the launch files to ask about.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    try:
        if LIST_PARAMETERS in sys.argv:
            print(*(name for group in groups for name in resolve_name(group).model_fields))
            return
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        body: Callable[[], int] = importlib.import_module(module).run
        # With rclpy's handlers, a signal would close the context under our threads.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        status = body()
        rclpy.try_shutdown()
    except ImportError as error:
        print(f"cl_learner: {explain_import(error)}", file=sys.stderr)
        status = 1
    except LearnerError as error:
        print(f"cl_learner: {error}", file=sys.stderr)
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    # A normal exit would abort if an abandoned update were still inside torch.
    os._exit(status)


def explain_import(error: ImportError) -> str:
    package = (error.name or "").partition(".")[0]
    return _FIXES.get(package) or (
        f"{error}. Install cl_learner's requirements for {sys.executable}. If they are in a "
        "virtual environment, activate it and rebuild with python -m colcon build."
    )


def spin(
    node: Any, until: Callable[[], object] = lambda: False, poll_seconds: float = POLL_SECONDS
) -> bool:
    """Run callbacks until the condition holds. Return false if a signal came first."""
    executor = _executor_of(node)
    while not until():
        if stopping.is_set():
            return False
        executor.spin_once(timeout_sec=poll_seconds)
    return True


def spin_pending(node: Any) -> None:
    """Run one callback if one is due, without waiting."""
    _executor_of(node).spin_once(timeout_sec=0)


def _executor_of(node: Any) -> Any:
    import rclpy

    executor = rclpy.get_global_executor()
    if node.executor is not executor:
        executor.add_node(node)
    return executor
