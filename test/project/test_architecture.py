"""What import-linter, which checks the layers, cannot say."""

import ast
import sys
from pathlib import Path

import cl_learner

PACKAGE = Path(cl_learner.__file__).parent
ROS = ("rcl", "launch", "ament", "cl_interfaces", "cv_bridge", "cl_learner.ros.")


def modules_in(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def imports():
    for path in PACKAGE.rglob("*.py"):
        room = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        yield from ((room, module) for module in modules_in(path))


def is_ros(module):
    return module.startswith(ROS) or module.partition(".")[0].endswith(("_msgs", "_srvs"))


def test_only_the_ros_package_imports_ros():
    assert {room for room, module in imports() if is_ros(module)} == {"ros"}


def test_launch_files_need_no_library_from_pip():
    """`ros2 launch` runs on the system's Python, which cannot see a virtual environment."""
    pending = list((Path(__file__).parents[2] / "launch").glob("*.launch.py"))
    assert pending
    while pending:
        path = pending.pop()
        for module in modules_in(path):
            if module.startswith("cl_learner."):
                pending.append(PACKAGE.parent / f"{module.replace('.', '/')}.py")
            else:
                standard = module.partition(".")[0] in sys.stdlib_module_names
                assert standard or is_ros(module), f"{path.name} imports {module}"
