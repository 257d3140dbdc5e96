"""A search of one frame beside its yardsticks, in one run, and its cost with many classes.

python benchmarks/finding_speed.py SET [--yolo FILE]     (a detection set of 640 x 480 frames)

FILE is YOLO11n in float32 for 480 x 640, as Ultralytics exports it to ONNX. Random weights will do.
"""

import itertools
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer
from speed import median_ms, show, usual_node

from cl_learner import Learner
from cl_learner.detection.cells import CellEncoder
from cl_learner.detection.detector import Detector
from cl_learner.detection.search import Search
from cl_learner.detections import THRESHOLD
from cl_learner.finding.finder import Finder
from cl_learner.inputs import Image, crop
from cl_learner.strategies.boxes import KernelClassifier
from cl_learner.streams.detection import DetectionSet, open_detection_set, teach_boxes
from cl_learner.vision.onnx_engine import open_session


class Sift:
    """Each taught box is a template. One with enough good matches gets a homography."""

    def __init__(self, scenes: DetectionSet) -> None:
        self._sift, self._matcher = cv2.SIFT_create(), cv2.BFMatcher()
        self._templates = [
            self._describe(crop(image, each.region))
            for image, annotations in (scene.load() for scene in scenes.train)
            for each in annotations
            if not each.ignored
        ]

    def search(self, image: Image) -> None:
        points, descriptors = self._describe(image)
        for own_points, own in self._templates:
            pairs = self._matcher.knnMatch(own, descriptors, 2) if len(own_points) > 5 else ()
            good = [(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < 0.8 * b.distance]
            if len(good) > 5:
                ours, theirs = np.transpose(good)
                cv2.findHomography(own_points[ours], points[theirs], cv2.RANSAC, 5.0)

    def _describe(self, image: Image) -> tuple:
        keypoints, descriptors = self._sift.detectAndCompute(image, None)
        return np.float32([each.pt for each in keypoints]), descriptors


def multiplied(detectors: list[Detector], count: int) -> dict[str, Detector]:
    """Noisy copies, which all answer to the same objects: the slowest case for that many."""
    random = np.random.default_rng(0)
    return {
        str(number): replace(
            each, heat=each.heat * random.uniform(0.99, 1.01, len(each.heat)).astype("f4")
        )
        for number, each in zip(range(count), itertools.cycle(detectors))
    }


def with_classes(kernel: KernelClassifier, count: int) -> KernelClassifier:
    """Copies of its classes' examples, under the names that `multiplied` gives."""
    copies = [kernel.classes == number % len(kernel.labels) for number in range(count)]
    rows = [np.flatnonzero(each) for each in (*copies, kernel.classes < 0)]
    classes = np.repeat([*range(count), -1], list(map(len, rows)))
    labels, rows = list(map(str, range(count))), np.concatenate(rows)
    points, shown, gains = kernel.points[rows], kernel.shown[rows], np.resize(kernel.gains, count)
    return replace(kernel, labels=labels, points=points, classes=classes, shown=shown, gains=gains)


def main(source: str, yolo: Path | None = None) -> None:
    scenes, learner = open_detection_set(source), Learner(config="find")
    for label in scenes.labels:
        teach_boxes(learner, scenes.train, label)
    finding, spent = learner._core.finding, Counter()
    while due := finding.due():
        start = time.perf_counter()
        finding.run(due[0], print)
        spent[due[0].kind] += (time.perf_counter() - start) / len(scenes.labels)
    print("Seconds a class:", ", ".join(f"{kind} {each:.1f}" for kind, each in spent.items()))
    frames = itertools.cycle([scene.load()[0] for scene in scenes.test[::7]])
    usual, sift = usual_node(), Sift(scenes)
    jobs = {
        f"find, {len(scenes.labels)} classes": lambda: learner.find([next(frames)]),
        "torchvision, eager ResNet-18, 224 px": lambda: usual(next(frames)),
        "SIFT and a homography": lambda: sift.search(next(frames)),
    }
    if yolo:
        session = open_session(yolo, 0)
        jobs["YOLO11n, without its NMS"] = lambda: session.run(
            None, {"images": cv2.dnn.blobFromImage(next(frames), 1 / 255)}
        )
    settings = learner.settings
    encoder = CellEncoder(settings)
    real = learner._finder()
    detectors = list(real.proposer.detectors.values())
    for count in (3, 30, 300):
        search = Search(encoder, multiplied(detectors, count), settings.find_size)
        finder = Finder(search, real.encoder, with_classes(real.classifier, count))
        name = f"find, {count} classes"
        jobs[name] = lambda finder=finder: finder.search(next(frames), THRESHOLD)
    show("Searching one frame", median_ms(jobs, rounds=6, burst=15))


if __name__ == "__main__":
    typer.run(main)
