"""A walk round a room, taught from its own lessons: what is found, and what is found wrongly.

python benchmarks/finding_walk.py WALK [--strategy cwr]

The objects' places are known, but not their boxes. So a box is right if it is within 40 pixels of
its object's place, and an object is in view if that is 30 pixels inside the frame, and not hidden.
"""

import json
from pathlib import Path

import cv2
import numpy as np
import typer

from cl_learner import Learner
from cl_learner.detections import Detection
from cl_learner.vision.files import read_image


def tally(folder: Path, walk: dict, found: list[list[Detection]]) -> str:
    matrix = np.reshape(walk["camera_matrix"], (3, 3))
    hits = in_view = false = 0
    for frame, objects in zip(walk["frames"], found, strict=True):
        depth = cv2.imread(str(folder / frame["depth"]), cv2.IMREAD_UNCHANGED) / 1000
        false += len(objects)
        for thing in walk["objects"]:
            x, y, z, _ = np.linalg.solve(frame["camera_to_world"], [*thing["position"], 1])
            spot = (matrix @ (x, y, z))[:2] / z
            boxes = np.reshape([e.box for e in objects if e.label == thing["label"]], (-1, 4))
            offsets = spot - boxes[:, :2]
            hit = ((offsets > -40) & (offsets < boxes[:, 2:] + 40)).all(1).any()
            inside = z > 0 and (spot > 30).all() and (spot < np.array(depth.shape[::-1]) - 30).all()
            visible = inside and not 0 < depth[int(spot[1]), int(spot[0])] < z - 0.15
            hits, in_view, false = hits + (hit and visible), in_view + visible, false - hit
    return f"{hits} of {in_view} found, {false} false boxes in {len(found)} frames"


def main(folder: Path, strategy: str = "analytic") -> None:
    walk, learner = json.loads((folder / "frames.json").read_text()), Learner(strategy, find=True)
    images = [read_image(folder / frame["image"]) for frame in walk["frames"]]
    for thing in walk["objects"]:
        shown, boxes = zip(*((images[e["frame"]], e["box"]) for e in thing["lesson"]), strict=True)
        learner.learn(shown, [thing["label"]] * len(shown), boxes)
        learner.end_session()
    print("find:", tally(folder, walk, learner.find(images)))
    times = [frame["time"] for frame in walk["frames"]]
    print("track:", tally(folder, walk, learner.track(images, times)))


if __name__ == "__main__":
    typer.run(main)
