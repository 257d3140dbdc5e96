"""Teaching by one tap, on real footage, through the real node.

python benchmarks/teaching_node.py clip CLIP    (a folder of frames, with a boxes.json)
python benchmarks/teaching_node.py walk WALK [--given]
"""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import typer
from cl_interfaces.msg import Label, Objects
from finding_walk import read_walk, tally

from cl_learner.detections import Detection
from cl_learner.inputs import Image, Region
from cl_learner.pairing import key_of
from cl_learner.ros import qos
from cl_learner.ros.messages import region_from, roi_message
from cl_learner.vision.boxes import overlap
from cl_learner.vision.files import read_image
from harness.graph import Graph, start_ros

app = typer.Typer()
_FITTING_SECONDS = 12
"""For each class, so that the final detectors are what is scored."""


class Robot:
    def __init__(self, graph: Graph, rate: float) -> None:
        self.graph, self._rate = graph, rate
        self._heard = graph.listen(Objects, "learner/objects", qos.RESULTS)

    def play(self, images: Sequence[Image]) -> list[list[Detection]]:
        start, keys = time.monotonic(), []
        for number, image in enumerate(images, 1):
            keys.append(key_of(self.graph.show(image)))
            self.graph.pause(max(0.002, start + number / self._rate - time.monotonic()))
        self.graph.until(lambda: self._heard and key_of(self._heard[-1].header) == keys[-1])
        answers = {key_of(each.header): each.objects for each in self._heard}
        return [
            [Detection(region_from(e.roi), e.label, id=e.id) for e in answers.get(k, ())]
            for k in keys
        ]

    def teach(self, label: str, images: Sequence[Image], box: Region) -> None:
        """A tap in the middle of the box, and then a take that lasts as long as the frames."""
        graph, tap = self.graph, (box[0] + box[2] // 2, box[1] + box[3] // 2, 1, 1)
        self.play(images[:1])
        start, marked = time.monotonic(), graph.call("mark", roi=roi_message(tap))
        tapped, fit = time.monotonic() - start, overlap(region_from(marked.outline.roi), box)
        goal = graph.send_goal(label, seconds=len(images) / self._rate, roi=marked.outline.roi)
        done, end = goal.get_result_async(), time.monotonic() + len(images) / self._rate
        self.play(images)
        while not any(each.label == label for each in self._heard[-1].objects):
            assert time.monotonic() < end + 60, "it is never found"
            graph.show(images[0])
            graph.pause(1 / self._rate)
        print(
            f"{label}: outlined in {tapped:.2f} s, overlapping by {fit:.2f}; found "
            f"{time.monotonic() - end:.1f} s after its take. {graph.result(done).result.message}",
            flush=True,
        )
        graph.pause(_FITTING_SECONDS)


@contextmanager
def robot(image: Image, rate: float, **parameters: object) -> Iterator[Robot]:
    start_ros()
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        graph.plug_camera()
        learner = graph.start_learner(find=True, **parameters)
        graph.await_camera(image)
        yield Robot(graph, rate)
        counts = {name: graph.count(f"samples_{name}") for name in ("passed_over", "similar")}
        print(f"Frames {counts}. Peak memory: {learner.peak_mb} MB")


@app.command()
def clip(folder: Path, rate: float = 15, frames: int = 45) -> None:
    images = list(map(read_image, sorted(folder.glob("*.jpg"))))
    truths = json.loads((folder / "boxes.json").read_text())
    with robot(images[0], rate) as node:
        node.teach(folder.name, images[:frames], truths[0])
        pairs = zip(node.play(images[frames:]), truths[frames:], strict=True)
        overlaps = [[overlap(each.box, truth) for each in found] for found, truth in pairs]
    right, false = sum(max(e, default=0) >= 0.5 for e in overlaps), np.hstack(overlaps) < 0.3
    print(f"Found in {right} of the other {len(overlaps)} frames, with {false.sum()} false boxes")


@app.command()
def walk(folder: Path, given: bool = False) -> None:
    """With `given`, the lessons' own boxes are sent as labels, in place of taps."""
    facts, images = read_walk(folder)
    with robot(images[0], rate=6) as node:
        for thing in facts["objects"]:
            label, lesson = thing["label"], thing["lesson"]
            first, last = lesson[0]["frame"], lesson[-1]["frame"]
            if not given:
                frames = np.linspace(first, last, abs(last - first) + 1).round().astype(int)
                node.teach(label, [images[each] for each in frames], lesson[0]["box"])
                continue
            for each in lesson:
                header, roi = node.graph.predict(images[each["frame"]]).header, each["box"]
                node.graph.labels.publish(Label(header=header, label=label, roi=roi_message(roi)))
            node.graph.pause(_FITTING_SECONDS + 3)
        print(tally(folder, facts, node.play(images)))


if __name__ == "__main__":
    app()
