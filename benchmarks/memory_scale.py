"""What a large memory costs the node, beside a small one in the same run.

python benchmarks/memory_scale.py [CLASSESxFRAMES ...]     (the first size is the yardstick)
"""

import itertools
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from cl_learner.memory.pictures import Picture
from harness.graph import Graph, start_ros
from harness.rig import Rig
from harness.scenes import scene
from harness.tiny import THINGS, pictures
from harness.trials import fill

FRAMES = pictures(THINGS[0], 45, size=(480, 640))
Figures = defaultdict[str, defaultdict[str, list[float]]]
"""By what was measured, and then by size."""


def start_and_stop(folder: Path) -> dict[str, float]:
    with Graph(folder) as graph:
        graph.plug_camera()
        began = time.monotonic()
        learner = graph.start_learner()
        graph.until(lambda: (graph.show(FRAMES[0]), graph.pause(0.03)) and graph.predictions)
        started = time.monotonic()
        assert graph.predictions[-1].label
        status = Path(f"/proc/{learner.popen.pid}/status").read_text()
        peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
        assert graph.teach("class 0", FRAMES[:12]).success
        stopping = time.monotonic()
        assert learner.stop() == 0
        return {
            "Start to the first prediction, s": started - began,
            "Peak memory by then, MB": peak_kb / 1024,
            "Shutdown after a lesson, s": time.monotonic() - stopping,
        }


def lesson_and_pull(rig: Rig, frames: list) -> dict[str, float]:
    began = time.perf_counter()
    rig.teach("class 1", frames)
    taught = time.perf_counter()
    inventory = rig.inventory()
    answer = rig.share(inventory)
    rig.receive(answer, "itself")
    pulled = time.perf_counter()
    rig.teach("class 2", frames[:1])
    return {
        "A lesson of 45 frames, until it is on disk, ms": 1000 * (taught - began),
        "A lesson of 1 frame, likewise, ms": 1000 * (time.perf_counter() - pulled),
        "An empty pull, both sides, ms": 1000 * (pulled - taught),
        "An empty pull, bytes": len(inventory) + len(answer),
    }


def large_pull(source: Path, scratch: Path, classes: int) -> None:
    """An empty node behind a 30 Hz camera pulls everything from one that is full."""
    fleet = {"fleet": True, "fleet_topic": f"/{scratch.name}/fleet", "fleet_period": 0.5}
    with Graph(scratch) as empty, Graph(source) as full:
        empty.plug_camera()
        empty.start_learner(**fleet)
        empty.await_camera(FRAMES[0])
        frames, times = itertools.cycle(FRAMES), []
        empty.node.create_timer(1 / 30, lambda: empty.show(next(frames)))
        empty.node.create_subscription(
            type(empty.predictions[0]),
            "learner/prediction",
            lambda _: times.append(time.time()),
            99,
        )

        def report(title: str) -> None:
            gaps = 1000 * np.diff(times)
            print(
                f"{title}: {1000 / gaps.mean():.1f} predictions/s, longest gap {gaps.max():.0f} ms"
            )

        empty.pause(10)
        report("Before the pull")
        full.start("learner_node", snapshot_dir=source / "store", **fleet)
        empty.until(lambda: empty.statuses[-1].classes, 300)
        times.clear()
        empty.until(lambda: len(empty.statuses[-1].classes) == classes, 900)
        report(f"Pulling {empty.count('fleet_bytes') / 1e6:.0f} MB in {times[-1] - times[0]:.0f} s")


def main(sizes: list[str]) -> None:
    start_ros()
    figures: Figures = defaultdict(lambda: defaultdict(list))
    kept = [Picture.of(scene(kind)) for kind in range(12)]
    with tempfile.TemporaryDirectory() as name:
        folders = {size: Path(name) / size for size in sizes}
        for size, folder in folders.items():
            fill(folder / "store", {}, *map(int, size.split("x")), kept=kept)
            on_disk = sum(path.stat().st_size for path in folder.rglob("*.sqlite"))
            figures["Both files, MB"][size].append(on_disk / 1e6)
        # The sizes take turns, so that a noisy moment hits them all alike.
        for _, (size, folder) in itertools.product(range(5), folders.items()):
            for what, value in start_and_stop(folder).items():
                figures[what][size].append(value)
        with ExitStack() as stack:
            rigs = {
                size: stack.enter_context(Rig(folder / "store", {}, duplicate_threshold=0))
                for size, folder in folders.items()
            }
            for _, (size, rig) in itertools.product(range(9), rigs.items()):
                for what, value in lesson_and_pull(rig, FRAMES).items():
                    figures[what][size].append(value)
        print(f"{'Medians, and their ratio to the first':48}", *(f"{s:>20}" for s in sizes))
        for what, by_size in figures.items():
            medians = [statistics.median(by_size[size]) for size in sizes]
            print(
                f"{what:48}", *(f"{m:12.2f} {m / medians[0]:5.2f} x" for m in medians), flush=True
            )
        (scratch := Path(name) / "puller").mkdir()
        large_pull(folders[sizes[1]], scratch, int(sizes[1].split("x")[0]))


if __name__ == "__main__":
    main(sys.argv[1:] or ["30x45", "100x1500", "1000x48"])
