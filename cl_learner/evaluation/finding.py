"""Scores finding on a detection set, with COCO's measures from pycocotools."""

import io
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from cl_learner.detections import THRESHOLD, Detection
from cl_learner.errors import StreamError
from cl_learner.inputs import Image
from cl_learner.learner import Learner
from cl_learner.settings import Settings
from cl_learner.streams.detection import Annotation, DetectionSet, teach_boxes
from cl_learner.streams.detection.scenes import taught_labels
from cl_learner.vision.drawing import colour_of, with_boxes
from cl_learner.vision.files import read_image

TITLES = {
    "ap50": "AP50",
    "ap": "AP",
    "recall": "Found",
    "false_boxes_per_frame": "False boxes a frame",
    "first_class_ap50_alone": "First class: AP50 alone",
    "first_class_ap50": "First class: AP50 at the end",
    "learn_seconds": "Teaching, s",
    "search_ms": "Search, ms",
    "false_boxes_per_negative": "False boxes a negative frame",
}
_SAMPLE_FRAMES = 6
_SAMPLE_SIDE = 520
_WHITE = (255, 255, 255)


@dataclass(frozen=True)
class Scores:
    """In percent, but for the false boxes."""

    ap50: float
    """Average precision at an overlap of 0.5, averaged over the classes."""
    ap: float
    """That, averaged over overlaps from 0.5 to 0.95."""
    recall: float
    """The share of true boxes that are found at the learner's threshold."""
    false_boxes_per_frame: float
    ap50_per_class: dict[str, float]


def score(truths: Sequence[Sequence[Annotation]], found: Sequence[Sequence[Detection]]) -> Scores:
    """Both have an entry for each frame. At least one true box must count."""
    frames: list[Sequence[Annotation | Detection]] = [*truths, *found]
    labels = sorted({each.label for frame in frames for each in frame})
    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_coco(truths, labels), _coco(found, labels), "bbox")
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, np.inf]], ["all"]
        evaluation.params.maxDets = [100]
        evaluation.evaluate()
        evaluation.accumulate()
    # Overlaps x recalls x classes. A class with no true box has -1.
    precision = 100 * evaluation.eval["precision"][..., 0, 0]
    tested = precision[0, 0] >= 0
    hits = misses = true_boxes = 0
    for each in filter(None, evaluation.evalImgs):
        counted = (np.array(each["dtScores"]) >= THRESHOLD) & ~each["dtIgnore"][0].astype(bool)
        hits += int((counted & (each["dtMatches"][0] > 0)).sum())
        misses += int((counted & (each["dtMatches"][0] == 0)).sum())
        true_boxes += int((each["gtIgnore"] == 0).sum())
    per_class = zip(labels, precision[0].mean(0).tolist(), strict=True)
    return Scores(
        ap50=float(precision[0][:, tested].mean()),
        ap=float(precision[..., tested].mean()),
        recall=100 * hits / true_boxes,
        false_boxes_per_frame=misses / len(truths),
        ap50_per_class={label: value for label, value in per_class if value >= 0},
    )


def _coco(frames: Sequence[Sequence[Annotation | Detection]], labels: list[str]) -> Any:
    numbers = {label: number for number, label in enumerate(labels)}
    boxes = [(index, each) for index, frame in enumerate(frames) for each in frame]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(frames))],
        "categories": [{"id": number} for number in numbers.values()],
        "annotations": [
            {
                "id": number,
                "image_id": index,
                "category_id": numbers[each.label],
                "bbox": list(each.box),
                "area": each.box[2] * each.box[3],
                "iscrowd": int(isinstance(each, Annotation) and each.ignored),
                "score": each.score if isinstance(each, Detection) else 1.0,
            }
            for number, (index, each) in enumerate(boxes, 1)
        ],
    }
    coco.createIndex()
    return coco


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
    false_boxes_per_negative: float | None
    """In pictures that show none of the classes, if any were given."""

    def headlines(self) -> dict[str, float | None]:
        first_at_end = self.scores.ap50_per_class.get(self.first_class)
        values = {**vars(self), **vars(self.scores), "first_class_ap50": first_at_end}
        return {name: values[name] for name in TITLES}


def finding_table(rows: Mapping[str, FindingResult]) -> list[list[str]]:
    """The header and a line for each row, without the columns that nothing measured."""

    def text(name: str, value: float | None) -> str:
        return "" if value is None else f"{value:.{2 if name.startswith('false_boxes') else 1}f}"

    values = {row: result.headlines() for row, result in rows.items()}
    measured = [name for name in TITLES if any(v[name] is not None for v in values.values())]
    lines = ([row, *(text(name, own[name]) for name in measured)] for row, own in values.items())
    return [["", *(TITLES[name] for name in measured)], *lines]


def evaluate(
    scenes: DetectionSet,
    settings: Settings,
    progress: Callable[[str], object] = lambda _: None,
    negatives: Sequence[Path] = (),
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
    false = _false_boxes(learner, negatives)
    return FindingResult(settings, scores, first, alone, seconds, search_ms, samples, false)


def evaluate_taught(
    scenes: DetectionSet, learner: Learner, negatives: Sequence[Path] = ()
) -> FindingResult:
    """Searches the test frames, and teaches nothing."""
    learner.find([])  # Fits any detector that is missing, which is no part of a search's time.
    scores, search_ms, samples = _test(learner, scenes)
    false = _false_boxes(learner, negatives)
    return FindingResult(learner.settings, scores, "", None, None, search_ms, samples, false)


def _false_boxes(learner: Learner, negatives: Sequence[Path]) -> float | None:
    counts = [len(learner.find([read_image(path)], min_score=THRESHOLD)[0]) for path in negatives]
    return statistics.fmean(counts) if counts else None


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
