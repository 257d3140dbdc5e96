"""Packaging for both pip and colcon. The name, version and maintainer come from package.xml."""

import sys
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

# Under --symlink-install, colcon runs a link to this file from its build folder.
ROOT = Path(__file__).resolve().parent
MANIFEST = ElementTree.parse(ROOT / "package.xml")

COMMANDS = ["cl-learner = cl_learner.cli.main:main"]
NODES = [
    "learner = cl_learner.ros.learner_node:main",
    "bag_player = cl_learner.ros.bag_player:main",
    "camera = cl_learner.ros.camera_node:main",
    "teach = cl_learner.ros.teach_console:main",
    "web = cl_learner.ros.web_node:main",
    "object_map = cl_learner.ros.object_map_node:main",
]
# launch_testing's pytest plugin on Humble and Jazzy fails from pytest 9.1 on.
TEST_TOOLS = ["hypothesis", "pytest>=7,<9.1", "selenium>=4.11"]


def shared(folder: str, pattern: str) -> list[tuple[str, list[str]]]:
    """The matching files below `folder`, each bound for the same place in share/cl_learner."""
    paths = sorted(path.relative_to(ROOT) for path in (ROOT / folder).rglob(pattern))
    return [(f"share/cl_learner/{path.parent}", [str(path)]) for path in paths]


ROS_FILES = [
    ("share/ament_index/resource_index/packages", ["resource/cl_learner"]),
    ("share/cl_learner", ["package.xml"]),
    ("bin", ["resource/cl-learner"]),
    *shared("launch", "*.launch.py"),
    *shared("config", "*.yaml"),
    *shared("config", "*.rviz"),
    *shared("config", "*.xml"),
    *shared("params", "*.yaml"),
]

# pip puts every script on PATH, where a `camera` or a `teach` has no business, so a wheel gets
# neither the nodes' scripts nor the ROS files. colcon sends scripts to lib/ (see setup.cfg).
FOR_PIP = not {"bdist_wheel", "editable_wheel", "dist_info"}.isdisjoint(sys.argv)

setup(
    name=MANIFEST.findtext("name"),
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["cl_learner", "cl_learner.*"]),
    package_data={
        "cl_learner.evaluation": ["templates/*"],
        "cl_learner.vision": ["photos/*"],
        "cl_learner.web": ["page/*"],
        "cl_learner": ["py.typed", "presets/*.yaml", "presets/*/*.yaml", "presets/*.xml"],
    },
    data_files=[] if FOR_PIP else ROS_FILES,
    entry_points={"console_scripts": COMMANDS if FOR_PIP else COMMANDS + NODES},
    install_requires=[
        "aiohttp>=3.10",
        "huggingface_hub>=0.24",
        "jinja2>=3.1",
        "markupsafe>=2",
        "matplotlib>=3.8",
        "mcap>=1.1",
        "numpy>=1.25",
        "onnx>=1.16",
        "onnxruntime>=1.17",
        "opencv-python-headless>=4.8.0.76",
        "pi-heif>=0.18",
        "pillow>=10.1",
        "psutil>=5.9",
        "pycocotools>=2.0.7",
        "pydantic>=2.4",
        "pyyaml>=6",
        "rich>=13",
        "rosbags>=0.11.4",
        "safetensors>=0.4",
        "scipy>=1.10",
        "segno>=1.5.2",
        "threadpoolctl>=3.1",
        "timm>=1.0.22",
        "torch>=2.4",
        "torchvision>=0.19",
        "transformers>=5.27,<6",
        "typer>=0.16",
        "zstandard>=0.19",
    ],
    extras_require={
        # `colcon test` runs pytest only for a package that lists it under this name.
        "test": TEST_TOOLS,
        "dev": [
            *TEST_TOOLS,
            "import-linter>=2.6",
            "mypy",
            "pytest-xdist",
            "ruff",
            "types-psutil",
            "types-PyYAML",
        ],
        "avalanche": ["avalanche-lib>=0.6"],
    },
)
