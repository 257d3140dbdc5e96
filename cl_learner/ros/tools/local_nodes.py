"""Starts this package's nodes for a demo, where no other machine can see them."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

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


def stay_on_this_machine() -> None:
    """Call it before ROS starts. The nodes inherit it."""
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
