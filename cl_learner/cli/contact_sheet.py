"""One picture of all that a snapshot stores, class by class."""

import math
from collections import defaultdict
from pathlib import Path

from PIL import Image as Pillow
from PIL import ImageDraw

from cl_learner.inputs import Image
from cl_learner.vision.fonts import font

_CELL, _COLUMNS, _TITLE = 64, 20, 28


def write_contact_sheet(pictures: list[tuple[str, Image]], path: Path) -> None:
    by_class = defaultdict(list)
    for label, picture in pictures:
        by_class[label].append(picture)
    heights = [_TITLE + _CELL * math.ceil(len(group) / _COLUMNS) for group in by_class.values()]
    sheet = Pillow.new("RGB", (_CELL * _COLUMNS, sum(heights)), "white")
    top = 0
    for (label, group), height in zip(by_class.items(), heights, strict=True):
        ImageDraw.Draw(sheet).text((4, top + 5), f"{label} ({len(group)})", "black", font(16))
        for index, picture in enumerate(group):
            row, column = divmod(index, _COLUMNS)
            cell = Pillow.fromarray(picture).resize((_CELL - 2, _CELL - 2))
            sheet.paste(cell, (column * _CELL, top + _TITLE + row * _CELL))
        top += height
    sheet.save(path, "PNG")
