"""Receives frames, and explains it when none come."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from cl_learner.ros.learner.following import FollowingSubscription, type_name
from cl_learner.vision.decode import ASSUMED_BGR

_SILENCE_SECONDS = 5.0
_TYPES = (Image, CompressedImage)


class CameraInput:
    def __init__(self, node: Node, on_frame: Callable[[Any], None]) -> None:
        self._node = node
        self._on_frame = on_frame
        self._last_frame = time.monotonic()
        self._said_bgr = False
        self.problem = ""
        self._subscription = FollowingSubscription(node, "image", _TYPES, self._receive)

    def tick(self) -> None:
        self._subscription.follow()
        if not self.problem and time.monotonic() - self._last_frame > _SILENCE_SECONDS:
            self.problem = self._diagnose()
            self._node.get_logger().warning(self.problem)

    def _receive(self, message: Any) -> None:
        self._last_frame = time.monotonic()
        if self.problem:
            self.problem = ""
            self._node.get_logger().info("Frames are arriving.")
        if getattr(message, "encoding", "") in ASSUMED_BGR and not self._said_bgr:
            self._said_bgr = True
            self._node.get_logger().warning(f"Taking {message.encoding} images as BGR.")
        self._on_frame(message)

    def _diagnose(self) -> str:
        node, topic = self._node, self._subscription.topic
        image_types = set(map(type_name, _TYPES))
        offered = {info.topic_type for info in node.get_publishers_info_by_topic(topic)}
        if not offered:
            cause = "nothing publishes it. Start the camera, or choose a topic with image:=TOPIC"
        elif not offered & image_types:
            cause = f"it carries {', '.join(sorted(offered))}, not images"
        else:
            cause = "its publisher is silent, or the network loses its frames"
        own = node.resolve_topic_name("~/debug_image")
        existing = [
            name
            for name, types in node.get_topic_names_and_types()
            if image_types & set(types) and name != own and node.get_publishers_info_by_topic(name)
        ]
        return (
            f"No image on {topic} for {_SILENCE_SECONDS:.0f} s: {cause}. "
            f"Image topics: {', '.join(sorted(existing)) or 'none'}."
        )
