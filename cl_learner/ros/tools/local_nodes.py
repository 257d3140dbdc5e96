"""Starts this package's nodes for a demo, where no other machine can see them."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def stay_on_this_machine() -> None:
    """Call it before ROS starts. The nodes inherit it."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(1 + os.getpid() % 100)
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
