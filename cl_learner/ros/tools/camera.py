"""Publishes a webcam, video, stream, folder of pictures, bag or synthetic scene as a camera."""

import time
from collections.abc import Callable, Iterator
from itertools import chain

from geometry_msgs.msg import PoseStamped
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.qos import QoSProfile
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from cl_learner.errors import StreamError
from cl_learner.ros import qos
from cl_learner.ros.messages import camera_info_message, depth_message, image_message, jpeg_message
from cl_learner.ros.options import CameraOptions
from cl_learner.ros.parameters import declare, given_values
from cl_learner.ros.runner import spin, spin_pending, stopping
from cl_learner.ros.transforms import pose_message
from cl_learner.streams import room
from cl_learner.streams.camera_sources import Frames, camera_frames, is_stream, without_password

_RETRY_SECONDS = 2.0


class _DepthCamera:
    """The synthetic room's depth, calibration and pose."""

    def __init__(self, node: Node, profile: QoSProfile) -> None:
        self._depth = node.create_publisher(Image, "depth", profile)
        self._info = node.create_publisher(CameraInfo, "camera_info", profile)
        self._pose = node.create_publisher(PoseStamped, "camera_pose", profile)

    def publish(self, frame: room.RoomFrame, header: Header) -> None:
        depth, matrix = frame.depth, frame.camera_to_world
        pose = pose_message(matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]))
        self._pose.publish(
            PoseStamped(header=Header(stamp=header.stamp, frame_id="map"), pose=pose)
        )
        self._info.publish(camera_info_message(room.CAMERA, depth.shape[::-1], header))
        self._depth.publish(depth_message(depth, header))


def _frames(
    node: Node, options: CameraOptions
) -> Iterator[tuple[float, NDArray, room.RoomFrame | None]]:
    """Seconds since the last frame, the picture, and all of it if it is the synthetic room's."""
    if room.is_room(options.source):
        gap = 1 / options.rate if options.rate else room.FRAME_SECONDS
        return ((gap, each.image, each) for each in room.open_room(options.source, gap))
    warn = node.get_logger().warning
    frames = camera_frames(options.source, options.image_topic, warn)
    if is_stream(options.source) and options.loop:
        frames = chain(frames, _reconnecting(options.source, warn))
    return ((gap, image, None) for gap, image in frames)


def _reconnecting(source: str, warn: Callable[[str], object]) -> Frames:
    """A stream that has worked once is likely to come back."""
    while not stopping.is_set():
        try:
            yield from camera_frames(source, "", warn)
        except StreamError as error:
            warn(f"{error}; trying again.")
            stopping.wait(_RETRY_SECONDS)


def play(node: Node, options: CameraOptions, wait_for_subscriber: bool = False) -> int:
    profile = qos.images(options.reliable)
    pack: Callable[[NDArray, Header], object]
    if options.compressed:
        topic = f"{node.resolve_topic_name('image')}/compressed"
        publisher, pack = node.create_publisher(CompressedImage, topic, profile), jpeg_message
    else:
        publisher, pack = node.create_publisher(Image, "image", profile), image_message
    depth_camera = _DepthCamera(node, profile) if room.is_room(options.source) else None
    if wait_for_subscriber:
        spin(node, publisher.get_subscription_count)
    while True:
        due = time.monotonic()
        for gap, image, whole in _frames(node, options):
            due = max(due + (1 / options.rate if options.rate else gap), time.monotonic())
            if stopping.wait(due - time.monotonic()):
                return 0
            header = Header(stamp=node.get_clock().now().to_msg(), frame_id=options.frame_id)
            publisher.publish(pack(image, header))
            if depth_camera and whole:
                depth_camera.publish(whole, header)
            spin_pending(node)
        if not options.loop or stopping.is_set():
            # Reliable delivery ends with the publisher.
            stopping.wait(0.5)
            return 0


def run() -> int:
    node = Node("camera")
    options = CameraOptions(**given_values(node, CameraOptions))
    # The whole graph can read parameters.
    declare(node, options.changed({"source": without_password(options.source)}))
    return play(node, options)
