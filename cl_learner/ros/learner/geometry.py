"""What the learner tells a map and a gripper: observations, and oriented boxes."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
from cl_interfaces.msg import Objects, Observation
from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header

from cl_learner.errors import PositionError
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.searcher import TrackedFrame
from cl_learner.ros import qos
from cl_learner.ros.messages import byte_array, depth_message
from cl_learner.ros.transforms import TfTree, has_tf2
from cl_learner.spatial.camera import Pinhole, Size
from cl_learner.spatial.shape import OrientedBox, shape_in_box
from cl_learner.vision.thumbnails import thumbnail

_DEPTH_SIDE = 160
_UPRIGHT_FRAMES = ("odom", "map", "world", "base_footprint", "base_link")
_DISCOVERY_SECONDS, _TF_SLACK = 2.0, 1.0


class Gravity:
    """It listens to TF only once that is needed, as /tf is busy and Python is slow."""

    def __init__(self, node: Node, frame: str) -> None:
        self._node = node
        self._frames = (frame,) if frame else _UPRIGHT_FRAMES
        self._tree: TfTree | None = None
        self._since = -math.inf

    def listen(self) -> None:
        """On the executor's thread."""
        if not self._tree and has_tf2():
            self._tree, self._since = TfTree(self._node), time.monotonic()

    def note_frame(self, header: Header) -> None:
        if self._tree:
            self._tree.note_frame(header.stamp)

    def up(self, header: Header) -> NDArray | None:
        """In the header's frame."""
        for frame in self._frames:
            with suppress(PositionError):
                if self._tree:
                    return self._tree.pose(header.frame_id, frame, header.stamp, _TF_SLACK)[2, :3]
        return None

    def await_up(self, header: Header) -> NDArray | None:
        """The same, but it gives a new listener time to hear TF."""
        while (
            up := self.up(header)
        ) is None and time.monotonic() < self._since + _DISCOVERY_SECONDS:
            time.sleep(0.05)
        return up


class OrientedBoxes:
    """A box is fitted with each search, and moves with its object in between."""

    def __init__(self, gravity: Gravity) -> None:
        self._gravity = gravity
        self._fitted: dict[int, OrientedBox] = {}
        """By id. Their centres are counted from the object's position."""

    def of(self, tracked: TrackedFrame, header: Header) -> dict[int, OrientedBox]:
        fitted, boxes, size = {}, {}, tracked.size
        for each in tracked.objects:
            if not (placement := each.placement):
                continue
            box = self._fitted.get(each.id)
            if tracked.searched or not box:
                with suppress(PositionError):
                    up = self._gravity.up(header)
                    box = shape_in_box(each.box, placement, *tracked.depth(), size, up)
                    box = replace(box, centre=box.centre - placement.position)
            if box:
                fitted[each.id] = box
                boxes[each.id] = replace(box, centre=box.centre + placement.position)
        self._fitted = fitted
        return boxes


class Observations:
    """One goes out for each search, while a map listens."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(Observation, "~/observations", qos.RESULTS)
        self._is_owed = False

    def publish(self, live: Pipeline, tracked: TrackedFrame, seen: Objects) -> None:
        if not ((tracked.searched or self._is_owed) and self._publisher.get_subscription_count()):
            return
        corrected = live.context.watcher.corrected()
        message = Observation(
            header=seen.header,
            run=live.context.run,
            corrected_ids=list(corrected),
            corrected_labels=list(corrected.values()),
        )
        try:
            depth, camera = tracked.depth()
        except PositionError as error:
            # Depth may come with every third frame, and never with a searched one.
            self._is_owed, message.problem = True, str(error)
            if tracked.searched:
                self._publisher.publish(message)
            return
        self._is_owed, metres = False, depth.at(*_without_distortion(camera, tracked.size))
        message.objects, (message.width, message.height) = seen.objects, tracked.size
        message.k = np.array([camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1], float)
        message.depth = depth_message(np.nan_to_num(1000 * metres).round(), seen.header)
        if live.model.settings.keep_pictures:
            rotation = live.context.rotation
            jpegs = (thumbnail(tracked.image, each.region, rotation) for each in tracked.objects)
            message.pictures = [CompressedImage(format="jpeg", data=byte_array(e)) for e in jpegs]
        self._publisher.publish(message)


@lru_cache(maxsize=1)
def _without_distortion(camera: Pinhole, size: Size) -> tuple[NDArray, NDArray]:
    """Where each pixel of a small, rectified picture is in the real one, in shares of its size."""
    counts = (max(1, round(side * min(1, _DEPTH_SIDE / max(size)))) for side in size)
    steps = ((np.arange(n) + 0.5) * side / n - 0.5 for n, side in zip(counts, size, strict=True))
    rays = replace(camera, distortion=(), fisheye=False).rays(*np.meshgrid(*steps))
    columns, rows = camera.pixels(rays)
    return (columns + 0.5) / size[0], (rows + 0.5) / size[1]
