"""The object map and oriented boxes: on a real walk, on drawn solids, and their speed.

python benchmarks/mapping.py nodes WALK [--no-tf]
python benchmarks/mapping.py gone WALK
python benchmarks/mapping.py speed WALK
python benchmarks/mapping.py solids
python benchmarks/mapping.py sizes WALK

`--taught FILE` keeps the taught learner for the next run.
"""

import copy
import signal
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from math import dist
from pathlib import Path

import cv2
import numpy as np
import typer
from finding_walk import read_walk, teach_walk
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from cl_learner import Learner, ObjectMap
from cl_learner.errors import PositionError
from cl_learner.spatial.camera import Pinhole
from cl_learner.spatial.depth import Depth
from cl_learner.spatial.position import locate
from cl_learner.spatial.shape import shape_in_box, shape_in_outline
from cl_learner.streams.room import CAMERA
from harness.solids import box_errors, drawn, random_view

app = typer.Typer(help=__doc__)

# The walk's own world is tilted. Its table has this normal, and lies so far along it.
UP, TABLE = np.array([0.0096, -0.8936, -0.4488]), -0.806
LEVELLED = np.eye(4)
LEVELLED[:3, :3] = Rotation.align_vectors([[0, 0, 1]], [UP])[0].as_matrix()
LEVELLED[2, 3] = 0.75 - TABLE


class Walk:
    """In a world with z up, and the table 0.75 m high."""

    def __init__(self, folder: Path, taught: Path | None) -> None:
        walk, self.images = read_walk(folder)
        frames, self.matrix = walk["frames"], walk["camera_matrix"]
        self.times = [each["time"] for each in frames]
        self.poses = [LEVELLED @ each["camera_to_world"] for each in frames]
        self.depths = [cv2.imread(str(folder / e["depth"]), cv2.IMREAD_UNCHANGED) for e in frames]
        self.places = {e["label"]: (LEVELLED @ [*e["position"], 1])[:3] for e in walk["objects"]}
        self.camera = Pinhole(*np.take(self.matrix, [0, 4, 2, 5]).tolist())
        if taught and taught.exists():
            self.learner = Learner.load(taught)
        else:
            self.learner = Learner(find=True)
            teach_walk(self.learner, walk, self.images)
        if taught:
            self.learner.save(taught)

    def tracked(self) -> list:
        return self.learner.track(self.images, self.times, self.depths, self.matrix)

    def lap(
        self, world: ObjectMap, tracked: list, depths: list | None = None, shift: ArrayLike = 0
    ) -> ObjectMap:
        world = copy.deepcopy(world)
        frames = zip(tracked, self.poses, self.times, depths or self.depths, strict=True)
        for objects, pose, seconds, depth in frames:
            shifted = pose.copy()
            shifted[:3, 3] += shift
            world.update(objects, shifted, seconds, depth, self.matrix)
        return world

    def without(self, place: tuple, width: float) -> list:
        """The depth images, with the table in place of what stands there."""
        rays = np.dstack(
            [*self.camera.rays(*np.meshgrid(*map(np.arange, (640, 480)))), [[1] * 640] * 480]
        )
        depths = []
        for pose, depth in zip(self.poses, self.depths, strict=True):
            directions = rays @ pose[:3, :3].T
            points = directions * depth[..., None] / 1000 + pose[:3, 3]
            is_near = np.linalg.norm(points[..., :2] - place[:2], axis=2) < width / 2 + 0.06
            own = is_near & (np.abs(points[..., 2] - 0.93) < 0.165) & (depth > 0)
            table = (0.75 - pose[2, 3]) / np.minimum(directions[..., 2], -1e-3)
            depths.append(np.where(own, 1000 * table.clip(0, 5), depth).astype(np.uint16))
        return depths


@app.command()
def nodes(folder: Path, tf: bool = True, taught: Path | None = None) -> None:
    """Two laps in real time, a kill of both nodes, and a third lap. The stamps loop each time."""
    from harness.graph import Graph, start_ros
    from harness.robot import Robot, vector

    walk = Walk(folder, taught)
    start_ros()
    with tempfile.TemporaryDirectory() as home, Graph(Path(home)) as graph:
        robot = Robot(graph, tf, walk.camera)

        def report(when: str) -> None:
            answer = graph.call("object_map/where")
            entries = (
                f"{e.id} {e.label} {100 * dist(vector(e.position), walk.places[e.label]):.1f} cm"
                for e in sorted(answer.objects, key=lambda each: each.id)
            )
            print(f"{when}: {', '.join(entries)}; {len(answer.gone)} gone", flush=True)

        def lap(name: str) -> None:
            robot.time, start = 1000.0, time.monotonic()
            robot.seen.clear()
            for index, seconds in enumerate(walk.times):
                graph.pause(start + seconds - time.monotonic())
                robot.send(walk.images[index], walk.depths[index], walk.poses[index], 1 / 6)
            graph.pause(2)
            objects = [each for message in robot.seen for each in message.objects]
            placed = np.mean([each.has_position for each in objects])
            report(f"{name} ({sum(e.searched for e in robot.seen)} searches, {placed:.0%} placed)")

        walk.learner.save(Path(home, "store", "walk.safetensors"))
        running = [graph.start_learner(find=True), robot.start_map()]
        assert graph.call("load_snapshot", name="walk").success
        graph.pause(3)
        lap("lap 1")
        lap("lap 2")
        for process in running:
            process.stop(signal.SIGKILL)
        graph.start_learner(find=True)
        mapper = robot.start_map()
        graph.pause(25)  # Until DDS has dropped the killed nodes' services.
        report("restarted")
        lap("lap 3")
        print(f"The map's node took {mapper.peak_mb} MB.")


@app.command()
def gone(folder: Path, taught: Path | None = None) -> None:
    """A second lap with one object cut out of the depth; and with all there, but none found."""
    walk = Walk(folder, taught)
    world = walk.lap(ObjectMap(), tracked := walk.tracked())
    for each in world.where():
        others = [[seen for seen in frame if seen.label != each.label] for frame in tracked]
        after = walk.lap(world, others, walk.without(each.position, each.size[0]))
        print(f"without {each.label}, these are gone:", [e.label for e in after.where(gone=True)])
    directions = Rotation.random(10, 0).apply([1, 0, 0])
    for metres in (0, 0.03, 0.05, 0.1):
        laps = [walk.lap(world, [[]] * len(tracked), shift=metres * e) for e in directions]
        wrong = sum(len(each.where(gone=True)) for each in laps)
        print(f"blind, and {metres} m off: {wrong} of {10 * len(world.where())} wrongly gone")


@app.command()
def speed(folder: Path, taught: Path | None = None, entries: int = 1000) -> None:
    """The other entries fill a flat of 10 x 10 m around the kitchen, so many are in view."""
    walk, random = Walk(folder, taught), np.random.default_rng(0)
    stored = walk.lap(ObjectMap(), tracked := walk.tracked()).stored()
    real = list(stored.entries)
    for number in range(len(real), entries):
        place = tuple(random.uniform((-5, -3, 0), (5, 7, 2)).tolist())
        changes = {"id": number + 1, "position": place, "votes": {f"thing {number % 100}": 5.0}}
        stored.entries.append(real[number % len(real)].model_copy(update=changes))
    world = ObjectMap.restore(stored.model_copy(update={"last_id": entries}))
    searches, updates = [], []
    for index, objects in enumerate(tracked):
        objects = [replace(each, id=each.id + 100) for each in objects]
        start = time.perf_counter()
        walk.learner.find([walk.images[index]])
        searches.append((middle := time.perf_counter()) - start)
        frame = walk.poses[index], walk.times[index], walk.depths[index], walk.matrix
        world.update(objects, *frame, walk.images[index])
        updates.append(time.perf_counter() - middle)
    search, update = 1000 * np.mean(searches), 1000 * np.mean(updates)
    print(f"a search {search:.0f} ms; an update {update:.1f} ms: {update / search:.3f} of it")


@app.command()
def solids(count: int = 25) -> None:
    """With the real segmenter, from each solid's true box."""
    learner = Learner(find=True)
    for kind in ("block", "can", "lying can", "ball"):
        random, errors = np.random.default_rng(1), {}
        for _ in range(count):
            solid, pose = random_view(kind, random)
            image, millimetres, (mask,) = drawn([solid], pose, noise=0.002)
            box, depth = cv2.boundingRect(mask.astype(np.uint8)), Depth(millimetres, 0.001)
            (outline,), placement = (
                learner.segment([image], box),
                locate(box, depth, CAMERA, (640, 480)),
            )
            for name, up in (("with gravity", pose[2, :3]), ("without", None)):
                for source, found in (
                    ("~/segment", shape_in_outline(outline, depth, CAMERA, up)[1]),
                    (
                        "~/detections_3d",
                        shape_in_box(box, placement, depth, CAMERA, (640, 480), up),
                    ),
                ):
                    measured = box_errors(solid, pose, found.centre, found.axes, found.size)
                    errors.setdefault(f"{source} {name}", []).append(measured)
        for name, pairs in errors.items():
            metres, degrees = np.transpose(pairs)
            print(
                f"{kind}, {name}: {((metres < 0.01) & (degrees < 10)).sum()} of {count} within "
                f"1 cm and 10 degrees; the worst {100 * metres.max():.1f} cm, {degrees.max():.0f}"
            )


@app.command()
def sizes(folder: Path, taught: Path | None = None) -> None:
    """The true sizes are not known, so this shows how steady a real object's box is."""
    walk, found = Walk(folder, taught), {}
    for index, objects in enumerate(walk.tracked()):
        seen = Depth(walk.depths[index], 0.001), walk.camera
        up = walk.poses[index][2, :3]
        for each in (each for each in objects if each.placement):
            with suppress(PositionError):
                box = shape_in_box(each.box, each.placement, *seen, (640, 480), up)
                found.setdefault("~/detections_3d", {}).setdefault(each.label, []).append(box.size)
                (outline,) = walk.learner.segment([walk.images[index]], each.region)
                box = shape_in_outline(outline, *seen, up)[1]
                found.setdefault("~/segment", {}).setdefault(each.label, []).append(box.size)
    for source, boxes in found.items():
        for label, sides in boxes.items():
            off = np.abs(sides - (usual := np.median(sides, 0))).max(1)
            print(
                f"{source}, {label}: usually {(100 * usual).round()} cm; of {len(off)}, "
                f"{(off < 0.02).sum()} within 2 cm of that, and {(off > 0.05).sum()} over 5 cm off"
            )


if __name__ == "__main__":
    app()
