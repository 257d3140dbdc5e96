"""COCO's measures of found boxes against true ones, through pycocotools."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from cl_learner.detections import THRESHOLD, Detection
from cl_learner.streams.detection import Annotation


@dataclass(frozen=True)
class Scores:
    """In percent, but for the false boxes."""

    ap50: float
    """Average precision at an overlap of 0.5, averaged over the classes."""
    ap: float
    """That, averaged over overlaps from 0.5 to 0.95."""
    recall: float
    """The share of true boxes that are found at the learner's own line."""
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
