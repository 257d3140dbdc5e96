"""Draws the debug image."""

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from cl_learner.inputs import Image, Region
from cl_learner.live.takes import LiveTake
from cl_learner.prediction import Prediction
from cl_learner.vision.fonts import font

_WIDTH = 640
_BAR = 40
_GREEN, _AMBER, _BLUE, _BLACK = (90, 220, 120), (255, 190, 60), (90, 170, 255), (20, 20, 20)


def draw_overlay(
    image: Image, prediction: Prediction, region: Region | None, take: LiveTake | None
) -> Image:
    scale = _WIDTH / max(image.shape[:2])
    size = (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))
    canvas = Pillow.new("RGB", (_WIDTH, size[1] + 2 * _BAR), _BLACK)
    canvas.paste(Pillow.fromarray(cv2.resize(image, size)), (0, _BAR))
    pen = ImageDraw.Draw(canvas)
    colour = _GREEN if prediction.known else _AMBER
    for box, outline in ((region, colour), (take.region if take else None, _BLUE)):
        if box:
            x, y, width, height = (value * scale for value in box)
            right, bottom = min(x + width, size[0]), min(y + height, size[1])
            if x < right and y < bottom:
                pen.rectangle((x, y + _BAR, right, bottom + _BAR), outline=outline, width=3)
    pen.text((10, _BAR / 2), _verdict(prediction), colour, font(22), anchor="lm")

    bottom = canvas.height - _BAR / 2
    if take:
        pen.rectangle((0, canvas.height - 5, take.progress * _WIDTH, canvas.height), _BLUE)
        lesson = f"teaching {take.label}: {take.taken} frames, {take.progress:.0%}"
        pen.text((10, bottom - 2), lesson, _BLUE, font(20), anchor="lm")
    else:
        pen.text((10, bottom), f"novelty {prediction.novelty:.2f}", colour, font(20), anchor="lm")
    return np.asarray(canvas)


def _verdict(prediction: Prediction) -> str:
    if prediction.label is None:
        return "nothing taught yet"
    if prediction.known:
        return f"{prediction.label}  {prediction.score:.0%}"
    return f"unknown (nearest: {prediction.label})"
