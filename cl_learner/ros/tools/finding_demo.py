"""Teaches the real node three objects in the synthetic room, and asks where they are and were."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image
from cl_interfaces.msg import MapObjects, Objects, Status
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
_PATIENCE = 90.0
_MID_TAKE = 20
"""Frames since the goal was sent."""


class _Viewer:
    """Keeps the learner's debug images, and counts what it sees and what the map holds."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.images: list[Image] = []
        node.create_subscription(Image, "learner/debug_image", self.images.append, 1)
        self._seen, self._mapped = list[Objects](), list[MapObjects]()
        node.create_subscription(Objects, "learner/objects", self._seen.append, 1)
        node.create_subscription(MapObjects, "object_map/objects", self._mapped.append, qos.LATCHED)

    def await_objects(self, count: int) -> None:
        self._await(self._seen, count, f"{count} objects were in view")

    def await_map(self, count: int) -> None:
        self._await(self._mapped, count, f"{count} objects were on the map")

    def _await(self, heard: list, count: int, what: str) -> None:
        deadline = time.monotonic() + _PATIENCE

        def has_come() -> bool:
            return bool(heard) and len({each.label for each in heard[-1].objects}) == count

        spin(self._node, lambda: has_come() or time.monotonic() > deadline)
        if not has_come():
            raise LearnerError(f"the demo ended before {what}")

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
        with (
            running("object_map_node", snapshot_dir=folder),
            running("camera_node", source="synthetic:room/tour", reliable=True),
        ):
            viewer.await_new_camera()
            viewer.await_objects(len(_TAUGHT))
            print(f"> find\n{console.find('', need_position=True)}")
            finding = viewer.images[-1]
            viewer.await_map(len(_TAUGHT))
            viewer.await_objects(0)
            print(f"The camera has moved on, and sees none of them.\n> where {_TAUGHT[0]}")
            print(console.where(_TAUGHT[0]))
    picture.parent.mkdir(parents=True, exist_ok=True)
    before, after = decode(teaching), decode(finding)
    PIL.Image.fromarray(np.hstack([before, np.full_like(before[:, :8], 255), after])).save(picture)
    print(f"What it saw: {picture}", flush=True)
    return 0
