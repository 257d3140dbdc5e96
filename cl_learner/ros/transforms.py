"""Poses as matrices and as messages, and the TF tree that tf2 keeps."""

import importlib.util
import math
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time as Stamp
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from numpy.typing import ArrayLike, NDArray
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation

from cl_learner.errors import PositionError

LOOP_SECONDS = 1.0
"""A stamp that goes back by more belongs to a bag that has begun again."""
_RECOVERY_SECONDS = 4.0


def seconds_of(stamp: Stamp) -> float:
    return stamp.sec + stamp.nanosec / 1e9


def stamp_of(seconds: float) -> Stamp:
    whole, nanoseconds = divmod(round(min(max(seconds, 0), 2**31 - 1) * 1e6) * 1000, 10**9)
    return Stamp(sec=whole, nanosec=nanoseconds)


def xyz(kind: type[Point] | type[Vector3], values: ArrayLike) -> Any:
    x, y, z = np.asarray(values, float).tolist()
    return kind(x=x, y=y, z=z)


def pose_message(position: ArrayLike, turn: Rotation) -> Pose:
    x, y, z, w = turn.as_quat().tolist()
    return Pose(position=xyz(Point, position), orientation=Quaternion(x=x, y=y, z=z, w=w))


def matrix_of(shift: Point | Vector3, turn: Quaternion) -> NDArray:
    """4 x 4. Raises PositionError for what is no pose."""
    matrix, quaternion = np.eye(4), np.array([turn.x, turn.y, turn.z, turn.w])
    matrix[:3, 3] = shift.x, shift.y, shift.z
    if not (np.isfinite(matrix).all() and abs(np.linalg.norm(quaternion) - 1) < 0.05):
        raise PositionError("a pose is not finite, or its quaternion is not of length 1")
    matrix[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    return matrix


def has_tf2() -> bool:
    return bool(importlib.util.find_spec("tf2_ros"))


class TfTree:
    """Needs tf2_ros, which is optional. Any thread may look a pose up."""

    def __init__(self, node: Node) -> None:
        import tf2_ros

        self._buffer = tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self._buffer, node)
        self._failure = tf2_ros.TransformException
        self._last_frame, self._cleared = -math.inf, math.inf
        """Stamps. The second is infinite again once a pose has been found."""

    def pose(self, frame: str, within: str, stamp: Stamp, slack: float = 0.0) -> NDArray:
        """With `slack`, the newest will do if it is no farther from the stamp, in seconds."""
        frames = within.lstrip("/"), frame.lstrip("/")
        try:
            newest = self._buffer.lookup_transform(*frames, Time())
            is_close = abs(seconds_of(newest.header.stamp) - seconds_of(stamp)) < slack
            if not is_close or self._buffer.can_transform(*frames, Time.from_msg(stamp)):
                newest = self._buffer.lookup_transform(*frames, Time.from_msg(stamp))
        except self._failure as error:
            raise PositionError(f"TF does not give {frame} in {within}: {error}".strip()) from None
        if seconds_of(stamp) <= self._last_frame:
            self._cleared = math.inf
        return matrix_of(newest.transform.translation, newest.transform.rotation)

    def note_frame(self, stamp: Stamp) -> None:
        """Once time has gone back, tf2 refuses all that comes as too old, until it is cleared."""
        earlier, self._last_frame = self._last_frame, seconds_of(stamp)
        # A transform from before may still have been on its way at the last clearing.
        if not earlier - LOOP_SECONDS < self._last_frame < self._cleared + _RECOVERY_SECONDS:
            self._buffer.clear()
            self._cleared = self._last_frame
