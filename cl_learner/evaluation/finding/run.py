"""Teaches a detection set one class after another, and searches its test frames."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from cl_learner.detections import THRESHOLD, Detection
from cl_learner.errors import StreamError
from cl_learner.evaluation.finding.scores import Scores, score
from cl_learner.inputs import Image
from cl_learner.learner import Learner
from cl_learner.settings import Settings
from cl_learner.streams.detection import Annotation, DetectionSet, teach_boxes
from cl_learner.streams.detection.scenes import taught_labels
from cl_learner.vision.drawing import colour_of, with_boxes

_SAMPLE_FRAMES = 6
_SAMPLE_SIDE = 520
_WHITE = (255, 255, 255)


@dataclass(frozen=True)
class FindingResult:
    settings: Settings
    scores: Scores
    first_class: str
    first_class_ap50_alone: float | None
    """Before any other class was taught. None if no test frame has it."""
    learn_seconds: float | None
    """None for a learner that came already taught."""
    search_ms: float
    """The median for one frame."""
    samples: dict[str, Image]
    """Evenly spaced test frames by their source, with true and found boxes drawn on them."""


def evaluate(
    scenes: DetectionSet, settings: Settings, progress: Callable[[str], object] = lambda _: None
) -> FindingResult:
    if not taught_labels(scenes.test):
        raise StreamError(f"the test frames of {scenes.name} have no box")
    learner, seconds, alone = Learner(**settings.model_dump()), 0.0, None
    first = scenes.labels[0]
    for label in scenes.labels:
        progress(f"teaching {label}")
        start = time.perf_counter()
        teach_boxes(learner, scenes.train, label)
        learner.find([])  # Fits the detector.
        seconds += time.perf_counter() - start
        if label == first:
            progress(f"searching for {label} alone")
            alone = _test(learner, scenes)[0].ap50_per_class.get(first)
    progress("searching for all")
    scores, search_ms, samples = _test(learner, scenes)
    return FindingResult(settings, scores, first, alone, seconds, search_ms, samples)


def evaluate_taught(scenes: DetectionSet, learner: Learner) -> FindingResult:
    """Searches the test frames, and teaches nothing."""
    learner.find([])  # Fits any detector that is missing, which is no part of a search's time.
    scores, search_ms, samples = _test(learner, scenes)
    return FindingResult(learner.settings, scores, "", None, None, search_ms, samples)


def _test(learner: Learner, scenes: DetectionSet) -> tuple[Scores, float, dict[str, Image]]:
    truths, found, times, samples = [], [], [], {}
    shown = set(np.linspace(0, len(scenes.test) - 1, _SAMPLE_FRAMES).round())
    for index, scene in enumerate(scenes.test):
        image, annotations = scene.load()
        start = time.perf_counter()
        found += learner.find([image], min_score=0)
        times.append(1000 * (time.perf_counter() - start))
        truths.append(annotations)
        if index in shown:
            samples[scene.source] = _drawn(image, annotations, found[-1])
    return score(truths, found), statistics.median(times), samples


def _drawn(image: Image, truths: list[Annotation], found: list[Detection]) -> Image:
    boxes = [
        (each.box, f"{each.label} {each.score:.2f}", colour_of(each.label))
        for each in found
        if each.score >= THRESHOLD
    ]
    boxes += [(each.box, "", _WHITE) for each in truths if not each.ignored]
    scale = min(1.0, _SAMPLE_SIDE / max(image.shape[:2]))
    size = tuple(max(1, round(side * scale)) for side in image.shape[1::-1])
    return np.asarray(
        cv2.resize(with_boxes(image, boxes), size, interpolation=cv2.INTER_AREA), np.uint8
    )
