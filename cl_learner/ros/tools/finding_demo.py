"""Teaches the real node three objects in the synthetic room, and asks it where they are."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image
from cl_interfaces.msg import Status
from rclpy.node import Node
from sensor_msgs.msg import Image

from cl_learner.errors import LearnerError
from cl_learner.ros import qos
from cl_learner.ros.options import ConsoleOptions
from cl_learner.ros.runner import running, spin
from cl_learner.ros.tools.console import Console
from cl_learner.streams.room import THINGS
from cl_learner.vision.decode import decode

_TAUGHT = THINGS[:3]
_MID_TAKE = 20
"""Frames since the goal was sent."""


class _Viewer:
    """Keeps the learner's debug images."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.images: list[Image] = []
        node.create_subscription(Image, "learner/debug_image", self.images.append, 1)

    def await_new_camera(self) -> None:
        now, deadline = self._node.get_clock().now().to_msg(), time.monotonic() + 30
        self.images.clear()

        def arrived() -> bool:
            new = [each for each in self.images if each.header.stamp.sec > now.sec]
            return len(new) > 10 or time.monotonic() > deadline

        if not spin(self._node, arrived) or not self.images:
            raise LearnerError("the demo ended before the camera showed")


def run() -> int:
    """Takes the learner's parameters as arguments."""
    parameters = dict(argument.split("=", 1) for argument in sys.argv[1:])
    picture = Path("results/demo/finding.png").resolve()
    node = Node("demo")
    console, viewer, statuses = Console(node, ConsoleOptions()), _Viewer(node), list[Status]()
    node.create_subscription(Status, "learner/status", statuses.append, qos.LATCHED)
    with (
        tempfile.TemporaryDirectory() as folder,
        running("learner_node", **{"snapshot_dir": folder, "find": True, **parameters}) as learner,
    ):
        spin(node, lambda: any(each.active for each in statuses) or learner.poll() is not None)
        if learner.poll() is not None:
            raise LearnerError("the learner did not start")
        for label in _TAUGHT:
            with running("camera_node", source=f"synthetic:room/{label}", reliable=True):
                viewer.await_new_camera()
                print(f"> teach {label}", flush=True)
                viewer.images.clear()
                print(console.teach(label), flush=True)
        teaching = viewer.images[:_MID_TAKE][-1]
        print(f"Elsewhere in the room are those three, and an untaught {THINGS[3]}.", flush=True)
        with running("camera_node", source="synthetic:room", reliable=True):
            viewer.await_new_camera()
            print(f"> find\n{console.find('', need_position=True)}")
    picture.parent.mkdir(parents=True, exist_ok=True)
    before, after = decode(teaching), decode(viewer.images[-1])
    PIL.Image.fromarray(np.hstack([before, np.full_like(before[:, :8], 255), after])).save(picture)
    print(f"What it saw: {picture}\n", flush=True)
    return 0
