"""The real node with find on, behind a 30 Hz, 640 x 480 camera with depth.

python benchmarks/finding_node.py watching WALK [--taught FILE]
python benchmarks/finding_node.py teaching

The camera shares the machine's cores. `--profile` gives it, and only it, the one for large frames.
"""

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import psutil
import rclpy
import typer
from cl_interfaces.action import Teach
from cl_interfaces.msg import Objects
from mapping import Walk
from sensor_msgs.msg import CameraInfo, Image

from cl_learner import Learner
from cl_learner.live.follower import IDLE_SECONDS
from cl_learner.pairing import key_of
from cl_learner.ros import qos
from cl_learner.ros.messages import camera_info_message, depth_message, image_message
from cl_learner.streams.room import CAMERA, THINGS, held_up
from cl_learner.tracking.flow import GreyFrame, camera_motion
from harness.graph import Graph, start_ros

RATE = 30
_WALK_FRAMES, _BETWEEN = range(55, 115), 5
app = typer.Typer(help=__doc__)


class Frame(NamedTuple):
    image: np.ndarray
    depth: np.ndarray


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

    def aim(self, frames: Iterable[Frame], seconds: int = 3) -> None:
        """Forwards and backwards, made beforehand so that they cost nothing."""
        header = self.graph.header()
        messages = [
            (image_message(each.image, header), depth_message(each.depth, header))
            for each in itertools.islice(frames, seconds * RATE)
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


def at_full_rate(walk: Walk) -> Iterator[Frame]:
    """It was recorded at 6 Hz, so each frame is moved part of the way towards the next."""
    for index in _WALK_FRAMES:
        motion = camera_motion(*map(GreyFrame, walk.images[index : index + 2])) - np.eye(2, 3)
        for share in np.arange(_BETWEEN) / _BETWEEN:
            moving = np.eye(2, 3) + share * motion, (640, 480)
            yield Frame(
                cv2.warpAffine(walk.images[index], *moving, borderMode=cv2.BORDER_REPLICATE),
                cv2.warpAffine(walk.depths[index], *moving, flags=cv2.INTER_NEAREST),
            )


def with_noise(frame: Frame) -> Iterator[Frame]:
    random = np.random.default_rng(0)
    while True:
        noisy = frame.image + random.normal(0, 2, frame.image.shape)
        yield Frame(noisy.clip(0, 255).astype(np.uint8), frame.depth)


def watch(camera: DepthCamera, learner: psutil.Process, title: str, seconds: int = 20) -> None:
    camera.play(lambda: len(camera.answers) > RATE)
    end = time.monotonic() + seconds
    learner.cpu_percent()
    camera.play(lambda: time.monotonic() > end)
    delays, messages = zip(*camera.answers, strict=True)
    median, high, worst = 1000 * np.percentile(delays, [50, 90, 99])
    print(
        f"{title}: {len(messages) / seconds:.1f} messages/s, "
        f"{sum(m.searched for m in messages) / seconds:.1f} searches/s, "
        f"{np.mean([len(m.objects) for m in messages]):.2f} objects a frame; age {median:.0f} ms, "
        f"p90 {high:.0f}, p99 {worst:.0f}; {learner.cpu_percent() / 100:.2f} cores"
    )


@app.callback()
def start(profile: bool = False) -> None:
    Learner(find=True)  # Exports the networks now, if that was never done.
    name = "FASTRTPS_DEFAULT_PROFILES_FILE"
    file = Path(__file__).parents[1] / "config/fastdds_large_frames.xml"
    start_ros(**{name: str(file)} if profile else {})
    # It is read with the first node, and the learner must not inherit it.
    rclpy.create_node("first").destroy_node()
    os.environ.pop(name, None)


@app.command()
def watching(folder: Path, taught: Path | None = None) -> None:
    walk = Walk(folder, taught)
    with tempfile.TemporaryDirectory() as home, Graph(Path(home)) as graph:
        walk.learner.save(Path(home, "store", "walk.safetensors"))
        loader = graph.start_learner(find=True)
        assert graph.call("load_snapshot", name="walk").success
        loader.stop()
        camera, learner = DepthCamera(graph), graph.start_learner(find=True)
        process = psutil.Process(learner.popen.pid)
        camera.aim(at_full_rate(walk), seconds=10)
        watch(camera, process, "A moving camera")
        camera.aim(with_noise(Frame(walk.images[80], walk.depths[80])), seconds=1)
        watch(camera, process, "A still one", 10)
        print(f"Peak memory: {learner.peak_mb} MB")


@app.command()
def teaching() -> None:
    with tempfile.TemporaryDirectory() as home, Graph(Path(home)) as graph:
        camera, learner = DepthCamera(graph), graph.start_learner(find=True)
        graph.until(graph.teacher.server_is_ready)
        for label in THINGS[:3]:
            teach(camera, label)
        watch(camera, process := psutil.Process(learner.popen.pid), "While detectors are fitted")
        end = time.monotonic() + 1.3 * IDLE_SECONDS
        camera.play(lambda: time.monotonic() > end)
        print(f"Peak memory: {learner.peak_mb} MB; later {process.memory_info().rss >> 20} MB")


if __name__ == "__main__":
    app()
