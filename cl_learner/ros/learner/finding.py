"""Finding's side of the node: depth in, and objects out in each of their forms."""

import importlib.util
from collections.abc import Callable

from cl_interfaces.msg import Objects
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from visualization_msgs.msg import MarkerArray

from cl_learner.live.pipeline import Pipeline
from cl_learner.ros import qos
from cl_learner.ros.learner.following import FollowingSubscription
from cl_learner.ros.learner.markers import marker_array
from cl_learner.ros.learner.transforms import Transforms


class Finding:
    def __init__(self, node: Node, live: Callable[[], Pipeline | None]) -> None:
        self._objects = node.create_publisher(Objects, "~/objects", qos.RESULTS)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 10)
        self._transforms = Transforms(node) if importlib.util.find_spec("tf2_msgs") else None
        self._live = live
        self._inputs = [
            FollowingSubscription(node, "depth", [Image], self._on_depth),
            FollowingSubscription(node, "camera_info", [CameraInfo], self._on_camera_info),
        ]

    def tick(self) -> None:
        for subscription in self._inputs:
            subscription.follow()

    def publish(self, message: Objects) -> None:
        self._objects.publish(message)
        if self._markers.get_subscription_count():
            self._markers.publish(marker_array(message))
        if self._transforms:
            self._transforms.publish(message)

    def _on_depth(self, message: Image) -> None:
        if live := self._live():
            live.context.depths.add(message)

    def _on_camera_info(self, message: CameraInfo) -> None:
        if live := self._live():
            live.context.depths.camera_info = message
