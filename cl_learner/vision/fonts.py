"""Text on pictures, in any script that the system has a font for."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from PIL import ImageDraw, ImageFont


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
