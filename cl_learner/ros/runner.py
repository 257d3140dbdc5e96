"""Starts nodes, explains what is missing if one cannot start, and ends it cleanly on any signal."""

import _thread
import importlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
# Each of these can name a peer or a server, which the discovery range does not override.
_LEADING_OUT = (
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_STATIC_PEERS",
    "ROS2_EASY_MODE",
    "FASTRTPS_",
    "FASTDDS_",
    "CYCLONEDDS_",
)
_HEEDING_THE_RANGE = ("rmw_fastrtps", "rmw_cyclonedds")

POLL_SECONDS = 0.05
LIST_PARAMETERS = "--list-parameters"

stopping = threading.Event()
"""Set by SIGINT or SIGTERM."""


def run(module: str, *groups: str) -> None:
    """Call the module's `run` with rclpy initialised, and exit with the status that it returns.

    `groups` are the node's classes of settings, as module:name, for the launch files to ask about.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        # A handler may interrupt `stopping.wait` while that holds the lock that `set` needs.
        signal.signal(number, lambda *_: _thread.start_new_thread(stopping.set, ()))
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


def map_node_of(learner: str) -> str:
    """The name of the object map that belongs to the learner of that name."""
    is_usual = learner.rpartition("/")[2] == "learner"
    return f"{learner.removesuffix('learner')}object_map" if is_usual else f"{learner}_map"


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


def stay_on_this_machine() -> None:
    """For a demo, which no other machine may see. Call it before ROS starts; nodes inherit it."""
    for name in [name for name in os.environ if name.startswith(_LEADING_OUT)]:
        del os.environ[name]
    if not os.environ.get("RMW_IMPLEMENTATION", "").startswith(_HEEDING_THE_RANGE):
        os.environ.pop("RMW_IMPLEMENTATION", None)
    # Fast DDS also reads a profile that lies in the working directory.
    os.environ["SKIP_DEFAULT_XML_FILE"] = "1"
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(1 + os.getpid() % 100)
    # Humble has only the older variable, and later releases warn about it.
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


@contextmanager
def running(module: str, **parameters: object) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-m", f"cl_learner.ros.{module}", "--ros-args"]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={value}"]
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.terminate()
