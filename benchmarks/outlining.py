"""How well the segmenter outlines an object from a box or a tap, and follows it.

python benchmarks/outlining.py outlines TABLE/test.json    (COCO, with true outlines)
python benchmarks/outlining.py takes CLIP...    (folders of frames, each with a boxes.json)
"""

import json
import time
from pathlib import Path

import cv2
import numpy as np
import typer
from pycocotools.coco import COCO

from cl_learner import Learner
from cl_learner.errors import NoObjectError
from cl_learner.vision.boxes import overlap
from cl_learner.vision.files import read_image

app = typer.Typer()


@app.command()
def outlines(annotations: Path, step: int = 1) -> None:
    """A tap is on a random pixel of the object, away from its rim."""
    coco, learner, random = COCO(annotations), Learner(find=True), np.random.default_rng(0)
    overlaps, taps, seconds = [], [], []
    for each in [e for e in coco.anns.values() if not e["iscrowd"]][::step]:
        image = read_image(annotations.parent / coco.imgs[each["image_id"]]["file_name"])
        truth = coco.annToMask(each)
        mask = learner.segment([image], box=each["bbox"])[0].mask
        overlaps.append((mask & truth).sum() / (mask | truth).sum())
        depths = cv2.distanceTransform(np.pad(truth, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
        y, x = random.choice(np.argwhere(depths >= 0.6 * depths.max())) + 0.5
        start = time.perf_counter()
        try:
            taps.append(overlap(learner.segment([image], point=(x, y))[0].box, each["bbox"]))
        except NoObjectError:
            taps.append(np.nan)
        seconds.append(time.perf_counter() - start)
    print(f"{len(taps)} objects. From a box, the mask overlaps by {np.mean(overlaps):.3f}")
    right, refused = np.mean(np.array(taps) >= 0.5), np.mean(np.isnan(taps))
    print(f"One tap: {right:.1%} right, {refused:.1%} refused, in {np.median(seconds):.2f} s")


@app.command()
def takes(clips: list[Path], frames: int = 45, apart: int = 20, step: int = 1) -> None:
    """Each take starts from a true box. With `step`, the segmenter sees only some frames."""
    learner, start, every = Learner(find=True), time.perf_counter(), []
    for clip in clips:
        images = list(map(read_image, sorted(clip.glob("*.jpg"))))
        truths, overlaps = json.loads((clip / "boxes.json").read_text()), []
        for first in range(0, len(images) - frames + 1, apart):
            take = slice(first, first + frames, step)
            pairs = zip(learner.segment(images[take], truths[first]), truths[take], strict=True)
            overlaps += [overlap(e.box, truth) if e else np.nan for e, truth in pairs][1:]
        print(f"{clip.name}: {_shares(np.array(overlaps))}", flush=True)
        every += overlaps
    each = (time.perf_counter() - start) / len(every)
    print(f"all {len(every)} frames: {_shares(np.array(every))}; {1000 * each:.0f} ms a frame")


def _shares(overlaps: np.ndarray) -> str:
    right, wrong, lost = map(np.mean, (overlaps >= 0.5, overlaps < 0.3, np.isnan(overlaps)))
    return f"{right:.1%} overlap by half, {wrong:.1%} by under 0.3, {lost:.1%} out of sight"


if __name__ == "__main__":
    app()
