"""Draws the debug image."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from cl_learner.detections import Detection
from cl_learner.inputs import Box, Image, Region
from cl_learner.live.intake import Boxes
from cl_learner.live.searcher import TrackedFrame
from cl_learner.live.takes import LiveTake
from cl_learner.prediction import Prediction
from cl_learner.vision.drawing import TAUGHT, Colour, colour_of, draw_text, with_boxes, with_outline
from cl_learner.vision.outline import Outline
from cl_learner.vision.rotation import Rotation

_WIDTH = 640
_BAR = 40
_GREEN, _AMBER, _BLACK = (90, 220, 120), (255, 190, 60), (20, 20, 20)


def draw_overlay(
    image: Image,
    prediction: Prediction,
    region: Region | None,
    take: LiveTake | None,
    rotation: Rotation,
) -> Image:
    colour = _GREEN if prediction.known else _AMBER
    boxes = [*_region_of(take), *([(region, "", colour)] if region else [])]
    novelty = f"novelty {prediction.novelty:.2f}"
    return _framed(image, boxes, take, rotation, (_verdict(prediction), novelty), colour)


def draw_boxes(image: Image, boxes: Boxes, take: LiveTake | None, rotation: Rotation) -> Image:
    """Behind a detector. A box without a prediction was not usable."""
    named = [(each.box, each.prediction) for each in boxes.detections if each.prediction]
    drawn: list[tuple[Box, str, Colour]] = [
        (box, _verdict(guess), _GREEN) if guess.known else (box, "unknown", _AMBER)
        for box, guess in named
        if not (take and box == boxes.taught)
    ]
    if take and boxes.taught:
        drawn.insert(0, (boxes.taught, f"teaching {take.label}", TAUGHT))
    known = [guess.label or "" for _, guess in named if guess.known]
    verdict = ", ".join(dict.fromkeys(known)) or ("nothing known" if named else "no boxes")
    counts = f"boxes: {len(named)}, known: {len(known)}"
    drawn = [*_region_of(take), *drawn]
    return _framed(image, drawn, take, rotation, (verdict, counts), _GREEN if known else _AMBER)


def draw_without_boxes(image: Image, take: LiveTake | None, rotation: Rotation) -> Image:
    return _framed(
        image, _region_of(take), take, rotation, ("no boxes from the detector", ""), _AMBER
    )


def draw_objects(
    tracked: TrackedFrame,
    take: LiveTake | None,
    outline: Outline | None,
    rotation: Rotation,
    classes: int,
) -> Image:
    """The outline is of what is marked or being taught. `classes` is how many can be found."""
    objects = tracked.objects
    boxes = [(each.box, _caption(each), colour_of(each.label)) for each in objects]
    names = ", ".join(dict.fromkeys(each.label for each in objects))
    verdict = names or ("nothing found" if classes else "nothing taught yet")
    counts = f"{len(objects)} in view, {classes} taught"
    colour = _GREEN if objects else _AMBER
    return _framed(tracked.image, boxes, take, rotation, (verdict, counts), colour, outline)


def _framed(
    image: Image,
    boxes: Sequence[tuple[Box, str, Colour]],
    take: LiveTake | None,
    rotation: Rotation,
    lines: tuple[str, str],
    colour: Colour,
    outline: Outline | None = None,
) -> Image:
    """The upright picture with its boxes, between two lines of text. A take has the lower one."""
    boxes = [(rotation.box(box, image.shape), caption, pen) for box, caption, pen in boxes]
    image = rotation.image(image)
    scale = _WIDTH / max(image.shape[:2])
    size = (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))
    scaled = [
        ((x * scale, y * scale, width * scale, height * scale), caption, pen)
        for (x, y, width, height), caption, pen in boxes
    ]
    canvas = Pillow.new("RGB", (_WIDTH, size[1] + 2 * _BAR), _BLACK)
    image = np.asarray(cv2.resize(image, size))
    if outline:
        image = with_outline(image, outline.turned(rotation), TAUGHT)
    canvas.paste(Pillow.fromarray(with_boxes(image, scaled)), (0, _BAR))
    pen = ImageDraw.Draw(canvas)
    draw_text(pen, 10, _BAR / 2, lines[0], colour, 22)
    bottom = canvas.height - _BAR / 2
    if take:
        pen.rectangle((0, canvas.height - 5, take.progress * _WIDTH, canvas.height), TAUGHT)
        lesson = f"teaching {take.label}: {take.taken} frames, {take.progress:.0%}"
        draw_text(pen, 10, bottom - 2, lesson, TAUGHT, 20)
    else:
        draw_text(pen, 10, bottom, lines[1], colour, 20)
    return np.asarray(canvas)


def _region_of(take: LiveTake | None) -> list[tuple[Box, str, Colour]]:
    return [(take.region, "", TAUGHT)] if take and take.region else []


def _caption(seen: Detection) -> str:
    distance = f"  {seen.position[2]:.2f} m" if seen.position else ""
    return f"{seen.label} #{seen.id}{distance}"


def _verdict(prediction: Prediction) -> str:
    if prediction.label is None:
        return "nothing taught yet"
    if prediction.known:
        return f"{prediction.label}  {prediction.confidence:.0%}"
    return f"unknown (nearest: {prediction.label})"
