"""Publishes a webcam, a video file, a folder of pictures or a bag as a camera."""

import time

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from cl_learner.ros import qos
from cl_learner.ros.messages import image_message, jpeg_message
from cl_learner.ros.options import CameraOptions
from cl_learner.ros.parameters import read_options
from cl_learner.ros.runner import spin, spin_pending, stopping
from cl_learner.streams.camera_sources import camera_frames


def play(node: Node, options: CameraOptions, wait_for_subscriber: bool = False) -> int:
    profile = qos.images(options.reliable)
    if options.compressed:
        topic = f"{node.resolve_topic_name('image')}/compressed"
        publisher, pack = node.create_publisher(CompressedImage, topic, profile), jpeg_message
    else:
        publisher, pack = node.create_publisher(Image, "image", profile), image_message
    if wait_for_subscriber:
        spin(node, publisher.get_subscription_count)
    while True:
        due = time.monotonic()
        frames = camera_frames(options.source, options.image_topic, node.get_logger().warning)
        for gap, image in frames:
            due = max(due + (1 / options.rate if options.rate else gap), time.monotonic())
            if stopping.wait(due - time.monotonic()):
                return 0
            header = Header(stamp=node.get_clock().now().to_msg(), frame_id=options.frame_id)
            publisher.publish(pack(image, header))
            spin_pending(node)
        if not options.loop:
            # Reliable delivery ends with the publisher.
            stopping.wait(0.5)
            return 0


def run() -> int:
    node = Node("camera")
    return play(node, read_options(node, CameraOptions))
