"""A walk round a room, taught from its own lessons: what is found, and what is found wrongly.

python benchmarks/finding_walk.py WALK [--strategy cwr]

The objects' places are known, but not their boxes. So a box is right if it is within 40 pixels of
its object's place, or within 100 on a side where the frame's edge cuts it. An object is in view if
its place is 30 pixels inside the frame, and not hidden.
"""

import json
from pathlib import Path

import cv2
import numpy as np
import typer

from cl_learner import Learner
from cl_learner.detections import Detection
from cl_learner.inputs import Image
from cl_learner.vision.boxes import corners_of
from cl_learner.vision.files import read_image


def place_of(walk: dict, frame: dict, label: str) -> tuple[np.ndarray, float]:
    """The pixel, and the distance."""
    (thing,) = (each for each in walk["objects"] if each["label"] == label)
    x, y, z, _ = np.linalg.solve(frame["camera_to_world"], [*thing["position"], 1])
    return (np.reshape(walk["camera_matrix"], (3, 3)) @ (x, y, z))[:2] / z, z


def right_boxes(walk: dict, frame: dict, objects: list[Detection]) -> dict[str, Detection]:
    """One for each name, at most."""
    right = {}
    for each in reversed(objects):
        spot, corners = place_of(walk, frame, each.label)[0], corners_of(each.box)[0]
        reach = np.where(np.abs(corners - (0, 0, 640, 480)) < 2, 100, 40)
        if ((spot > corners[:2] - reach[:2]) & (spot < corners[2:] + reach[2:])).all():
            right[each.label] = each
    return right


def tally(folder: Path, walk: dict, found: list[list[Detection]]) -> str:
    hits = in_view = false = 0
    for frame, objects in zip(walk["frames"], found, strict=True):
        depth = cv2.imread(str(folder / frame["depth"]), cv2.IMREAD_UNCHANGED) / 1000
        false += len(objects) - len(right := right_boxes(walk, frame, objects))
        for thing in walk["objects"]:
            spot, z = place_of(walk, frame, thing["label"])
            inside = z > 0 and (spot > 30).all() and (spot < np.array(depth.shape[::-1]) - 30).all()
            visible = inside and not 0 < depth[int(spot[1]), int(spot[0])] < z - 0.15
            hits, in_view = hits + (thing["label"] in right and visible), in_view + visible
    return f"{hits} of {in_view} found, {false} false boxes in {len(found)} frames"


def read_walk(folder: Path) -> tuple[dict, list[Image]]:
    walk = json.loads((folder / "frames.json").read_text())
    return walk, [read_image(folder / frame["image"]) for frame in walk["frames"]]


def teach_walk(learner: Learner, walk: dict, images: list[Image]) -> None:
    for thing in walk["objects"]:
        shown, boxes = zip(*((images[e["frame"]], e["box"]) for e in thing["lesson"]), strict=True)
        learner.learn(shown, [thing["label"]] * len(shown), boxes)
        learner.end_session()


def main(folder: Path, strategy: str = "analytic") -> None:
    walk, images = read_walk(folder)
    teach_walk(learner := Learner(strategy, find=True), walk, images)
    print("find:", tally(folder, walk, learner.find(images)))
    times = [frame["time"] for frame in walk["frames"]]
    print("track:", tally(folder, walk, learner.track(images, times)))


if __name__ == "__main__":
    typer.run(main)
