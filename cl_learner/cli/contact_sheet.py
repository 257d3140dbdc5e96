"""One picture of all that a snapshot stores, class by class."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from PIL import Image as Pillow
from PIL import ImageDraw

from cl_learner.inputs import Image
from cl_learner.vision.drawing import draw_text

_CELL, _COLUMNS, _TITLE = 64, 20, 28


def write_contact_sheet(pictures: Iterable[tuple[str, Image]], path: Path) -> int:
    """Return how many there were. With none, nothing is written."""
    by_class = defaultdict(list)
    for label, picture in pictures:
        by_class[label].append(Pillow.fromarray(picture).resize((_CELL - 2, _CELL - 2)))
    if not by_class:
        return 0
    heights = [_TITLE + _CELL * math.ceil(len(group) / _COLUMNS) for group in by_class.values()]
    sheet = Pillow.new("RGB", (_CELL * _COLUMNS, sum(heights)), "white")
    top = 0
    for (label, group), height in zip(by_class.items(), heights, strict=True):
        title = f"{label} ({len(group)})"
        draw_text(ImageDraw.Draw(sheet), 4, top + _TITLE / 2, title, (0, 0, 0), 16)
        for index, cell in enumerate(group):
            row, column = divmod(index, _COLUMNS)
            sheet.paste(cell, (column * _CELL, top + _TITLE + row * _CELL))
        top += height
    sheet.save(path, "PNG")
    return sum(map(len, by_class.values()))
