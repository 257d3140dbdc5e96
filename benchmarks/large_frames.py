"""What Fast DDS loses of a camera's frames, and how late they come, with and without our profile.

python benchmarks/large_frames.py [--seconds N]

Only the camera's process gets the profile. Both ends are bare rclpy nodes.
"""

import itertools
import multiprocessing
import os
import time

import numpy as np
import rclpy
import typer
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from cl_learner.ros import qos
from cl_learner.ros.learner.inputs import LARGE_FRAMES_PROFILE, PROFILE_VARIABLE
from cl_learner.ros.messages import image_message
from harness.graph import start_ros

RATE = 30
SIZES = ((640, 480), (1280, 720), (1920, 1080))


def camera(topic: str, size: tuple[int, int], reliable: bool, profile: bool, frames: int) -> None:
    if profile:
        os.environ[PROFILE_VARIABLE] = str(LARGE_FRAMES_PROFILE)
    rclpy.init()
    node = rclpy.create_node("camera")
    publisher = node.create_publisher(Image, topic, qos.images(reliable))
    frame = image_message(np.zeros((*size[::-1], 3), np.uint8), Header())
    while not publisher.get_subscription_count():
        time.sleep(0.1)
    start = time.monotonic() + 1
    for number in range(frames):
        time.sleep(max(0, start + number / RATE - time.monotonic()))
        frame.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(frame)
    time.sleep(1)


def delays(topic: str, size: tuple[int, int], reliable: bool, profile: bool, frames: int) -> list:
    node, heard = rclpy.create_node("listener"), []

    def hear(frame: Image) -> None:
        heard.append(time.time() - frame.header.stamp.sec - frame.header.stamp.nanosec / 1e9)

    node.create_subscription(Image, topic, hear, qos.images(reliable))
    spawn = multiprocessing.get_context("spawn")
    (process := spawn.Process(target=camera, args=(topic, size, reliable, profile, frames))).start()
    while process.is_alive():
        rclpy.spin_once(node, timeout_sec=0.05)
    node.destroy_node()
    return heard


def main(seconds: int = 5) -> None:
    start_ros()
    cases = itertools.product(SIZES, (False, True), (False, True))
    for number, (size, reliable, profile) in enumerate(cases):
        heard = delays(f"image_{number}", size, reliable, profile, seconds * RATE)
        median, worst = 1000 * np.percentile(heard or [np.nan], [50, 99])
        print(
            f"{size[0]} x {size[1]}, {'reliable' if reliable else 'best effort'}, "
            f"{'profile' if profile else 'default'}: {len(heard)} of {seconds * RATE}, "
            f"median {median:.0f} ms, p99 {worst:.0f} ms"
        )


if __name__ == "__main__":
    typer.run(main)
