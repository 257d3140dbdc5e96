"""Receives frames, and explains it when none come, or too few."""

import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from cl_learner.ros.learner.following import FollowingSubscription
from cl_learner.settings import PRESETS
from cl_learner.vision.decode import ASSUMED_BGR

LARGE_FRAMES_PROFILE = PRESETS.resolve() / "fastdds_large_frames.xml"
_LOSS_SECONDS = 10.0
_LOSS_SHARE, _LEAST_LOST = 0.1, 3
PROFILE_VARIABLE = (
    "FASTRTPS_DEFAULT_PROFILES_FILE"
    if os.environ.get("ROS_DISTRO", "jazzy") in ("humble", "iron", "jazzy")
    else "FASTDDS_DEFAULT_PROFILES_FILE"
)
_FOR_LARGE_FRAMES = (
    "Best effort loses large frames: make the camera reliable, use its compressed topic, or on "
    f"Fast DDS start it with {PROFILE_VARIABLE}={LARGE_FRAMES_PROFILE}"
)


class CameraInput:
    def __init__(self, node: Node, on_frame: Callable[[Any], None]) -> None:
        self._node = node
        self._on_frame = on_frame
        self._said_bgr = False
        self._silence = self._loss = ""
        self._received = 0
        self._totals: deque[tuple[float, int, int]] = deque([(time.monotonic(), 0, 0)])
        """When, and how many frames had been received and lost by then."""
        compressed = f"{node.resolve_topic_name('image')}/compressed"
        self._subscription = FollowingSubscription(
            node, "image", [Image, CompressedImage], self._receive, compressed
        )

    @property
    def problem(self) -> str:
        return self._silence or self._loss

    def tick(self) -> int:
        """Return how many frames were lost since the last call."""
        subscription, now = self._subscription, time.monotonic()
        subscription.follow()
        newly_lost = subscription.lost - self._totals[-1][2]
        self._totals.append((now, self._received, subscription.lost))
        while now - self._totals[0][0] > _LOSS_SECONDS:
            self._totals.popleft()
        return newly_lost

    def check(self) -> None:
        """Renews `problem`. In silence that reads the whole ROS graph, so call it sparingly."""
        silence = self._explain_silence() if self._subscription.silent else ""
        loss = self._explain_loss()
        if silence and not self._silence:
            self._node.get_logger().warning(silence)
        if loss and not self._loss:
            self._node.get_logger().warning(loss)
        self._silence, self._loss = silence, loss

    def _receive(self, message: Any) -> None:
        self._received += 1
        if self._silence:
            self._silence = ""
            self._node.get_logger().info("Frames are arriving.")
        if getattr(message, "encoding", "") in ASSUMED_BGR and not self._said_bgr:
            self._said_bgr = True
            self._node.get_logger().warning(f"Taking {message.encoding} images as BGR.")
        self._on_frame(message)

    def _explain_loss(self) -> str:
        _, received_then, lost_then = self._totals[0]
        lost = self._subscription.lost - lost_then
        sent = lost + self._received - received_then
        if lost < max(_LEAST_LOST, _LOSS_SHARE * sent):
            return ""
        remedy = "Use the camera's compressed topic, or lower its rate or resolution."
        return (
            f"{lost} of the last {sent} frames on {self._subscription.topic} were lost on the "
            f"way. {_FOR_LARGE_FRAMES if self._subscription.best_effort else remedy}"
        )

    def _explain_silence(self) -> str:
        remedy = f" {_FOR_LARGE_FRAMES}" if self._subscription.best_effort else ""
        return self._subscription.explain_silence("image", "camera", "Image") + remedy
