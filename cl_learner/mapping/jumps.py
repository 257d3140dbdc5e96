"""Tells a jump of the localisation from a move of the camera."""

from collections import deque

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from cl_learner.mapping.view import CameraView

_LONGEST_GAP = 1.0
_LEAST_SHIFT, _LEAST_TURN = 0.15, np.radians(10)
_ACCELERATION, _ANGULAR_ACCELERATION = 2.0, np.radians(200)
"""What a robot, or a camera in a hand, can do in a second."""


class Jumps:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, CameraView]] = deque(maxlen=2)

    def before(self, time: float, view: CameraView) -> NDArray | None:
        """If the pose leapt and the camera did not: how that has moved the world, 4 x 4."""
        recent = self._recent
        if recent and not 0 < time - recent[-1][0] <= _LONGEST_GAP:
            recent.clear()
        jump = None
        if recent:
            gap, expected = time - recent[-1][0], self._expected(time)
            shift, turn = np.split(_as_vector(np.linalg.solve(expected, view.pose)), 2)
            leapt = (
                np.linalg.norm(shift) > _LEAST_SHIFT + _ACCELERATION * gap**2
                or np.linalg.norm(turn) > _LEAST_TURN + _ANGULAR_ACCELERATION * gap**2
            )
            if leapt and view.looks_like(recent[-1][1]):
                jump = view.pose @ np.linalg.inv(expected)
            if leapt:
                recent.clear()
        recent.append((time, view))
        return jump

    def _expected(self, time: float) -> NDArray:
        """At the speed that it had."""
        (earlier, first), (later, second) = self._recent[0], self._recent[-1]
        step = np.eye(4)
        if later > earlier:
            speed = _as_vector(np.linalg.solve(first.pose, second.pose)) / (later - earlier)
            step[:3, 3], turn = np.split(speed * (time - later), 2)
            step[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
        return second.pose @ step


def _as_vector(pose: NDArray) -> NDArray:
    return np.append(pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_rotvec())
