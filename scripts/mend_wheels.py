"""Point the ROS wheels' CMake files at this Python's and NumPy's headers, not their builder's."""

import re
import sys
import sysconfig
from pathlib import Path

import numpy as np


def local_headers(builders: re.Match[str]) -> str:
    return np.get_include() if "numpy" in builders[0] else sysconfig.get_path("include")


if __name__ == "__main__":
    for path in Path(sys.prefix, "share").glob("*/cmake/*Export.cmake"):
        text, count = re.subn(r'(?<=[";])/opt/python/[^";]+', local_headers, path.read_text())
        if count:
            path.write_text(text)
    # colcon warns at every build about a ROS prefix that lacks these files.
    for shell in ("sh", "bash", "zsh"):
        Path(sys.prefix, f"local_setup.{shell}").touch()
