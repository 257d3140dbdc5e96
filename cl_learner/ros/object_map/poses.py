"""Where the camera and the robot were at a frame's stamp: from camera_pose, or else from TF."""

import math
from bisect import bisect_left
from collections import deque
from contextlib import suppress

import numpy as np
from geometry_msgs.msg import PoseStamped
from numpy.typing import NDArray
from rclpy.node import Node
from scipy.spatial.transform import Rotation, Slerp
from std_msgs.msg import Header

from cl_learner.errors import PositionError
from cl_learner.ros import qos
from cl_learner.ros.transforms import LOOP_SECONDS, TfTree, has_tf2, matrix_of, seconds_of
from cl_learner.spatial.position import Vector

_KEPT_POSES = 4096
_SAME_MOMENT, _LONGEST_GAP = 0.002, 0.5
"""In seconds. Between poses that are farther apart, the camera may have been anywhere."""


class Poses:
    def __init__(self, node: Node, map_frame: str, base_frame: str) -> None:
        self._map_frame, self._base_frame = map_frame, base_frame
        self._tree = TfTree(node) if has_tf2() else None
        self._topic = node.resolve_topic_name("camera_pose")
        self._given: deque[tuple[float, NDArray]] = deque(maxlen=_KEPT_POSES)
        self._refusal = ""
        node.create_subscription(PoseStamped, "camera_pose", self._on_pose, qos.POSES)

    def note_frame(self, header: Header) -> None:
        if self._tree:
            self._tree.note_frame(header.stamp)

    def camera(self, header: Header) -> NDArray:
        """Raises PositionError while it is not known."""
        if not (stamp := seconds_of(header.stamp)):
            raise PositionError("the camera's frames have no stamps, so no pose belongs to them")
        if self._given:
            return self._between_given(stamp)
        if self._refusal:
            raise PositionError(self._refusal)
        if not self._tree:
            raise PositionError(f"nothing comes on {self._topic}, and tf2_ros is not installed")
        return self._tree.pose(header.frame_id, self._map_frame, header.stamp)

    def robot(self, header: Header) -> Vector | None:
        """x, y and heading, if TF has them."""
        with suppress(PositionError):
            if self._tree:
                pose = self._tree.pose(self._base_frame, self._map_frame, header.stamp, 0.2)
                return float(pose[0, 3]), float(pose[1, 3]), math.atan2(pose[1, 0], pose[0, 0])
        return None

    def _on_pose(self, message: PoseStamped) -> None:
        frame, stamp, given = message.header.frame_id, seconds_of(message.header.stamp), self._given
        try:
            if frame.lstrip("/") not in ("", self._map_frame):
                raise PositionError(f"it is in {frame:.80}, and map_frame is {self._map_frame}")
            if not stamp:
                raise PositionError("it has no stamps, so no frame belongs to it")
            pose = matrix_of(message.pose.position, message.pose.orientation)
        except PositionError as error:
            self._refusal = f"{self._topic} is not used: {error}"
            return
        if given and stamp < given[-1][0] - LOOP_SECONDS:
            given.clear()
        if not given or stamp > given[-1][0]:
            given.append((stamp, pose))

    def _between_given(self, stamp: float) -> NDArray:
        given = self._given
        index = bisect_left(given, stamp - _SAME_MOMENT, key=lambda each: each[0])
        start, first = given[max(index - 1, 0)]
        end, second = given[min(index, len(given) - 1)]
        if abs(end - stamp) <= _SAME_MOMENT:
            return second
        if not start < stamp < end <= start + _LONGEST_GAP:
            nearest = min(start - stamp, end - stamp, key=abs)
            raise PositionError(
                f"the nearest pose on {self._topic} is stamped {abs(nearest):.2f} s "
                f"{'after' if nearest > 0 else 'before'} the frame"
            )
        share = (stamp - start) / (end - start)
        pose = first + share * (second - first)
        turns = Rotation.from_matrix(np.array([first, second])[:, :3, :3])
        pose[:3, :3] = Slerp([0, 1], turns)(share).as_matrix()
        return pose
