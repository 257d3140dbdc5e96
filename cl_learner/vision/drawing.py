"""Draws named boxes on a picture."""

import zlib
from collections.abc import Iterable

import numpy as np
import PIL.Image
import PIL.ImageDraw

from cl_learner.inputs import Box, Image
from cl_learner.vision.fonts import font

Colour = tuple[int, int, int]

_PALETTE = (
    (90, 220, 120),
    (255, 190, 60),
    (255, 130, 200),
    (80, 225, 225),
    (200, 160, 255),
    (255, 140, 110),
    (210, 235, 90),
)
_LONGEST_CAPTION = 48


def colour_of(label: str) -> Colour:
    return _PALETTE[zlib.crc32(label.encode(errors="replace")) % len(_PALETTE)]


def with_boxes(image: Image, boxes: Iterable[tuple[Box, str, Colour]]) -> Image:
    """A copy with each box and its caption. The first is drawn on top."""
    canvas = PIL.Image.fromarray(image)
    pen, size = PIL.ImageDraw.Draw(canvas), max(11, max(canvas.size) // 45)
    for (x, y, width, height), caption, colour in reversed(list(boxes)):
        pen.rectangle((x, y, x + width, y + height), outline=colour, width=max(1, size // 6))
        if caption := caption[-_LONGEST_CAPTION:]:
            length, line = font(size).getlength(caption) + 6, 1.3 * size
            left, top = max(0, min(x, canvas.width - length)), max(0, y - line)
            pen.rectangle((left, top, left + length, top + line), colour)
            pen.text((left + 3, top + line / 2), caption, (20, 20, 20), font(size), anchor="lm")
    return np.asarray(canvas)
