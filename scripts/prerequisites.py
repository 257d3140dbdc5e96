"""Name everything that the set-up needs and this machine lacks. Argument: installation | wheels."""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path


def has_tool(variable: str, default: str) -> bool:
    return shutil.which((os.environ.get(variable) or default).split()[0]) is not None


def loads_rclpy() -> bool:
    command = [sys.executable, "-c", "import rclpy.node"]
    return subprocess.run(command, capture_output=True).returncode == 0


def missing(origin: str) -> "list[str]":
    python = f"{sys.executable} is Python {sysconfig.get_python_version()}"
    headers = Path(sysconfig.get_path("include"), "Python.h")
    needs = {
        f"Python 3.10 or later ({python}; name another in PYTHON)": sys.version_info >= (3, 10),
        "Python's venv module (apt install python3-venv)": importlib.util.find_spec("ensurepip"),
        "Python's headers (apt install python3-dev)": headers.exists(),
        "a C compiler (apt install build-essential)": has_tool("CC", "cc"),
        "a C++ compiler (apt install build-essential)": has_tool("CXX", "c++"),
        "CMake (apt install cmake)": has_tool("CMAKE_COMMAND", "cmake"),
    }
    if origin == "wheels":
        need = f"Python 3.13 or older for the ROS wheels ({python}; name another in PYTHON)"
        needs[need] = sys.version_info < (3, 14)
    else:
        need = f"the Python of the sourced ROS ({python} and cannot load rclpy; set PYTHON)"
        needs[need] = loads_rclpy()
    return [need for need, met in needs.items() if not met]


if __name__ == "__main__":
    if lacking := missing(sys.argv[1]):
        sys.exit("\n  - ".join(["make setup needs:", *lacking]))
