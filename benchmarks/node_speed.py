"""The real node behind a 30 Hz, 640 x 480 camera: rate, latency, start-up time and memory.

python benchmarks/node_speed.py [--strategy NAME] [--seconds N]

The camera shares the machine's cores.
"""

import itertools
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import rclpy
import typer
from cl_interfaces.msg import Label, Prediction
from sensor_msgs.msg import Image

from cl_learner import Learner
from cl_learner.pairing import key_of
from cl_learner.ros import qos
from cl_learner.ros.messages import image_message
from harness.graph import Graph, start_ros
from harness.tiny import THINGS, pictures

RATE = 30


class Camera:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.sent: dict[tuple, float] = {}
        self.answers: list[tuple[float, float, str]] = []
        self.messages = {
            thing: [image_message(p, graph.header()) for p in pictures(thing, 30, size=(480, 640))]
            for thing in THINGS
        }
        graph.node.create_subscription(Prediction, "learner/prediction", self._hear, 100)

    def _hear(self, message: Prediction) -> None:
        if (sent := self.sent.get(key_of(message.header))) is not None:
            self.answers.append((time.monotonic(), time.monotonic() - sent, message.label))

    def play(self, things: tuple[str, ...], seconds: int, labelled: bool) -> float:
        """Show each thing for a second in turn. Return when it began."""
        self.answers.clear()
        start, turn = time.monotonic(), itertools.cycle(things)
        frames = [
            (thing, m) for thing in itertools.islice(turn, seconds) for m in self.messages[thing]
        ]
        for number, (thing, message) in enumerate(frames):
            self.graph.pause(start + number / RATE - time.monotonic())
            message.header = self.graph.header()
            self.sent[key_of(message.header)] = time.monotonic()
            self.graph.camera.publish(message)
            if labelled:
                self.graph.labels.publish(Label(header=message.header, label=thing))
        self.graph.pause(1.5)
        return start

    def report(self, title: str, seconds: int) -> None:
        median, worst = 1000 * np.percentile([answer[1] for answer in self.answers], [50, 99])
        rate = len(self.answers) / seconds
        print(f"{title}: {rate:.1f} predictions/s, median {median:.0f} ms, p99 {worst:.0f} ms")


def answer_at_once(namespace: str) -> None:
    """The least that any Python node must do: take a frame, and publish its header."""
    rclpy.init()
    node = rclpy.create_node("bare", namespace=namespace)
    answers = node.create_publisher(Prediction, "learner/prediction", qos.RESULTS)

    def answer(frame: Image) -> None:
        answers.publish(Prediction(header=frame.header))

    node.create_subscription(Image, "image", answer, qos.images(True))
    rclpy.spin(node)


def bare_subscriber(seconds: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        camera, spawn = Camera(graph), multiprocessing.get_context("spawn")
        graph.plug_camera()
        (bare := spawn.Process(target=answer_at_once, args=[graph.namespace], daemon=True)).start()
        graph.until(lambda: graph.show(pictures(THINGS[0], 1)[0]) and graph.predictions)
        camera.play(THINGS[:4], seconds, labelled=False)
        camera.report("A bare rclpy subscriber", seconds)
        bare.kill()


def main(strategy: str = "analytic", seconds: int = 20) -> None:
    Learner()  # Exports the backbone now, if that was never done.
    start_ros()
    bare_subscriber(seconds)
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        camera = Camera(graph)
        graph.plug_camera()
        start = time.monotonic()
        learner = graph.start_learner(strategy=strategy)
        graph.await_camera(pictures(THINGS[0], 1)[0])
        print(f"Start-up, to the first prediction: {time.monotonic() - start:.1f} s")

        camera.play(THINGS[:4], seconds, labelled=True)
        camera.report("Learning", seconds)
        ended = time.monotonic()
        graph.call("end_session")
        print(f"  {time.monotonic() - ended:.1f} s later, it has learned what was waiting")
        graph.pause(1.5)
        counts = {name: graph.count(f"samples_{name}") for name in ("offered", "learned", "shed")}
        print(f"  of {seconds * RATE} frames: {counts}")
        camera.play(THINGS[:4], seconds, labelled=False)
        camera.report("Idle", seconds)
        start = camera.play(THINGS[4:], 3, labelled=True)
        first = min(when for when, _, label in camera.answers if label == THINGS[4])
        print(f"A new class shows after {first - start:.2f} s")
        print(f"Peak memory: {learner.peak_mb} MB")


if __name__ == "__main__":
    typer.run(main)
