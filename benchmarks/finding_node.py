"""The real node with find on, behind a 30 Hz, 640 x 480 camera with depth.

python benchmarks/finding_node.py     (the camera shares the machine's cores)
"""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from cl_interfaces.action import Teach
from cl_interfaces.msg import Objects
from sensor_msgs.msg import CameraInfo, Image

from cl_learner import Learner
from cl_learner.pairing import key_of
from cl_learner.ros import qos
from cl_learner.ros.messages import camera_info_message, depth_message, image_message
from cl_learner.streams.room import CAMERA, THINGS, RoomFrame, held_up, room_frames
from harness.graph import Graph, start_ros

RATE = 30


class DepthCamera:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.sent: dict[tuple, float] = {}
        self.answers: list[tuple[float, Objects]] = []
        graph.plug_camera()
        self._depth = graph.node.create_publisher(Image, "depth", qos.images(True))
        self._info = graph.node.create_publisher(CameraInfo, "camera_info", qos.images(True))
        graph.node.create_subscription(Objects, "learner/objects", self._hear, 100)

    def _hear(self, message: Objects) -> None:
        self.answers.append((time.monotonic() - self.sent[key_of(message.header)], message))

    def aim(self, frames: Iterator[RoomFrame]) -> None:
        """Three seconds, forwards and backwards, made beforehand so that they cost nothing."""
        header = self.graph.header()
        messages = [
            (image_message(each.image, header), depth_message(each.depth, header))
            for each in itertools.islice(frames, 3 * RATE)
        ]
        self._messages = itertools.cycle(messages + messages[::-1])

    def play(self, until: Callable[[], object]) -> float:
        """Return how long it took."""
        self.answers.clear()
        start = time.monotonic()
        for number, (colour, depth) in enumerate(self._messages):
            self.graph.pause(max(0.002, start + number / RATE - time.monotonic()))
            if until():
                break
            colour.header = depth.header = header = self.graph.header()
            self.sent[key_of(header)] = time.monotonic()
            self._info.publish(camera_info_message(CAMERA, (640, 480), header))
            self.graph.camera.publish(colour)
            self._depth.publish(depth)
        return time.monotonic() - start

    def sees(self, label: str) -> bool:
        return any(each.label == label for _, last in self.answers[-1:] for each in last.objects)


def teach(camera: DepthCamera, label: str) -> None:
    camera.aim(held_up(label, 1 / RATE))
    camera.play(lambda: len(camera.answers) > 10)
    camera.graph.teacher.send_goal_async(Teach.Goal(label=label, seconds=3.0))
    seconds = camera.play(lambda: camera.sees(label)) - 3
    print(
        f"{label}: found {seconds:.1f} s after a 3 s take of {camera.graph.classes()[label]} frames"
    )


def watch(camera: DepthCamera, title: str, seconds: int = 15) -> None:
    camera.play(lambda: len(camera.answers) > RATE)
    end = time.monotonic() + seconds
    camera.play(lambda: time.monotonic() > end)
    delays, messages = zip(*camera.answers, strict=True)
    median, worst = 1000 * np.percentile(delays, [50, 99])
    placed = np.mean([sum(each.has_position for each in m.objects) for m in messages])
    print(
        f"{title}: {len(messages) / seconds:.1f} messages/s, "
        f"{sum(m.searched for m in messages) / seconds:.1f} searches/s, {placed:.2f} of 3 objects "
        f"placed a frame, median {median:.0f} ms, p99 {worst:.0f} ms"
    )


def main() -> None:
    start_ros()
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        camera, learner = DepthCamera(graph), graph.start_learner(find=True)
        graph.until(graph.teacher.server_is_ready)
        for label in THINGS[:3]:
            teach(camera, label)
        camera.aim(room_frames(gap=1 / RATE))
        watch(camera, "While the final detectors are fitted", 45)
        watch(camera, "Afterwards")
        print(f"Peak memory: {learner.peak_mb} MB")


if __name__ == "__main__":
    Learner(find=True)  # Exports the backbone now, if that was never done.
    main()
