"""Make a new virtual environment keep this Python's torch, and the NumPy that its ROS needs.

Arguments: installation | wheels, and the environment's folder.
"""

import os
import sys
import sysconfig
from importlib import metadata
from pathlib import Path


def installed(*names: str) -> dict[str, metadata.Distribution]:
    return {name: found for name in names for found in [*metadata.distributions(name=name)][:1]}


def keep(origin: str, venv: Path) -> None:
    kept = installed("torch", "torchvision") if os.environ.get("CL_KEEP_TORCH") != "0" else {}
    constraints = [f"{name}=={package.version}" for name, package in kept.items()]

    # Extensions built against NumPy 1 (ROS messages, cv_bridge, a vendor's torch) fail beside 2.
    numpy = installed("numpy").get("numpy")
    if (kept or origin == "installation") and numpy and numpy.version.startswith("1."):
        constraints.append("numpy<2")
    (venv / "constraints.txt").write_text("".join(f"{line}\n" for line in constraints))

    # A path file, unlike --system-site-packages, also reaches a torch in another environment.
    site = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": venv}))
    folders = {f"{package.locate_file('')}\n" for package in kept.values()}
    (site / "kept_torch.pth").write_text("".join(sorted(folders)))
    if constraints:
        print("make setup: keeping", ", ".join(constraints))


if __name__ == "__main__":
    keep(sys.argv[1], Path(sys.argv[2]))
