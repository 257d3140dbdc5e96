"""Draws named boxes on a picture, with text in any script that the system has a font for."""

import colorsys
import subprocess
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
from PIL import ImageDraw, ImageFont

from cl_learner.inputs import Box, Image
from cl_learner.vision.outline import Outline


@cache
def font(size: int, path: str = "") -> ImageFont.FreeTypeFont:
    """By default matplotlib's DejaVu, which has the accents and scripts that OpenCV's lacks."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    bundled = Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    # Debian's matplotlib uses the system's copy, which Pillow finds by its name.
    return ImageFont.truetype(path or str(bundled), size)


def draw_text(
    pen: ImageDraw.ImageDraw, left: float, middle: float, text: str, colour: tuple, size: int
) -> None:
    baseline = middle + 0.35 * size
    for run, face in _runs(text, size):
        pen.text((left, baseline), run, colour, face, anchor="ls")
        left += face.getlength(run)


def text_length(text: str, size: int) -> float:
    return sum(face.getlength(run) for run, face in _runs(text, size))


def _runs(text: str, size: int) -> Iterator[tuple[str, ImageFont.FreeTypeFont]]:
    """The characters that DejaVu lacks share one font, so that their letters join up."""
    for lacking, characters in groupby(text, _is_lacking):
        run = "".join(characters)
        yield run, font(size, _system_font(run) if lacking else "")


@lru_cache(4096)
def _is_lacking(character: str) -> bool:
    if character.isascii():
        return False
    from matplotlib.ft2font import FT2Font

    return not FT2Font(str(font(16).path)).get_char_index(ord(character))


@lru_cache(1024)
def _system_font(text: str) -> str:
    """Empty where fontconfig is missing, or knows of no font that can be drawn at any size."""
    wanted = f":scalable=true:color=false:charset={' '.join(f'{ord(c):x}' for c in set(text))}"
    with suppress(OSError, subprocess.SubprocessError):
        path = subprocess.check_output(["fc-match", "-f", "%{file}", wanted], text=True, timeout=5)
        font(16, path)
        return path
    return ""


Colour = tuple[int, int, int]

TAUGHT = (90, 170, 255)
_LONGEST_CAPTION = 48


def colour_of(label: str) -> Colour:
    """Any hue but blue, which marks what is being taught."""
    hue = (0.8 + 0.7 * zlib.crc32(label.encode(errors="replace")) / 2**32) % 1
    red, green, blue = (round(255 * each) for each in colorsys.hsv_to_rgb(hue, 0.6, 1))
    return red, green, blue


def with_outline(image: Image, outline: Outline, colour: Colour) -> Image:
    """A copy, with the object tinted and edged. The outline may be of the picture at any scale."""
    sizes = ((0, 0, columns, rows) for rows, columns, *_ in (outline.shape, image.shape))
    outline, drawn = outline.moved(next(sizes), next(sizes), image.shape), image.copy()
    mask = outline.mask
    drawn[mask] = 0.7 * drawn[mask] + 0.3 * np.array(colour)
    rings = [each.round().astype(np.int32) for each in outline.polygons]
    width = max(1, max(image.shape) // 300)
    return np.asarray(cv2.polylines(drawn, rings, True, colour, width, cv2.LINE_AA), np.uint8)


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
