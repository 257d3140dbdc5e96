"""The font for text drawn on pictures."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ImageFont


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's DejaVu has the accents and scripts that OpenCV's font lacks."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    path = Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    # Debian's matplotlib uses the system's copy, which Pillow finds by its name.
    return ImageFont.truetype(str(path), size)
