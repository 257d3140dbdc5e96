"""Draws named boxes on a picture."""

import colorsys
import zlib
from collections.abc import Iterable

import numpy as np
import PIL.Image
import PIL.ImageDraw

from cl_learner.inputs import Box, Image
from cl_learner.vision.fonts import draw_text, text_length

Colour = tuple[int, int, int]

_LONGEST_CAPTION = 48


def colour_of(label: str) -> Colour:
    """Any hue but blue, which marks what is being taught."""
    hue = (0.8 + 0.7 * zlib.crc32(label.encode(errors="replace")) / 2**32) % 1
    red, green, blue = (round(255 * each) for each in colorsys.hsv_to_rgb(hue, 0.6, 1))
    return red, green, blue


def with_boxes(image: Image, boxes: Iterable[tuple[Box, str, Colour]]) -> Image:
    """A copy with each box and its caption. The first is drawn on top."""
    canvas = PIL.Image.fromarray(image)
    pen, size = PIL.ImageDraw.Draw(canvas), max(11, max(canvas.size) // 45)
    for (x, y, width, height), caption, colour in reversed(list(boxes)):
        pen.rectangle((x, y, x + width, y + height), outline=colour, width=max(1, size // 6))
        if caption := caption[-_LONGEST_CAPTION:]:
            length, line = text_length(caption, size) + 6, 1.3 * size
            left, top = max(0, min(x, canvas.width - length)), max(0, y - line)
            pen.rectangle((left, top, left + length, top + line), colour)
            draw_text(pen, left + 3, top + line / 2, caption, (20, 20, 20), size)
    return np.asarray(canvas)
