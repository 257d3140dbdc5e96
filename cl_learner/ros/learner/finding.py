"""Finding's side of the node: depth in, and objects out in each of their forms."""

import importlib.util

from cl_interfaces.msg import Objects
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from visualization_msgs.msg import MarkerArray

from cl_learner.live.depth_buffer import DepthBuffer
from cl_learner.ros import qos
from cl_learner.ros.learner.following import FollowingSubscription, is_remapped
from cl_learner.ros.learner.markers import marker_array
from cl_learner.ros.learner.transforms import Transforms
from cl_learner.vision.rotation import Rotation


class Finding:
    def __init__(self, node: Node, depths: DepthBuffer) -> None:
        self._objects = node.create_publisher(Objects, "~/objects", qos.RESULTS)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 10)
        has_tf = importlib.util.find_spec("tf2_msgs")
        self._transforms = Transforms(node, depths.optical_frames) if has_tf else None
        self._depths = depths
        compressed = f"{node.resolve_topic_name('depth')}/compressedDepth"
        self._depth = FollowingSubscription(
            node, "depth", [Image, CompressedImage], depths.add, compressed
        )
        # By convention it lies beside the image.
        folder = node.resolve_topic_name("image").removesuffix("/compressed").rpartition("/")[0]
        beside = "" if is_remapped(node, "camera_info") else f"{folder}/camera_info"
        self._info = FollowingSubscription(
            node, "camera_info", [CameraInfo], depths.add_camera_info, beside, latched=True
        )

    def tick(self) -> None:
        self._depth.follow()
        self._info.follow()

    def problems(self) -> list[str]:
        """A robot without a depth camera has none."""
        depths = self._depths
        expected = depths.in_use or self._depth.expected
        no_depth = no_info = ""
        if expected and self._depth.silent:
            no_depth = self._depth.explain_silence("depth", "depth camera", "Image")
        if expected and self._info.silent and not depths.has_camera_info:
            no_info = self._info.explain_silence("CameraInfo", "camera", "CameraInfo")
        depths.no_depth, depths.no_camera_info = no_depth.rstrip("."), no_info.rstrip(".")
        return [no_depth, no_info]

    def publish(self, message: Objects, rotation: Rotation) -> None:
        self._objects.publish(message)
        if self._markers.get_subscription_count():
            self._markers.publish(marker_array(message, rotation.up))
        if self._transforms:
            self._transforms.publish(message)
