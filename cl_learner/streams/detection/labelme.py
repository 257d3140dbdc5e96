"""labelme's layout: a JSON file of shapes for each picture."""

import base64
import io
import math
import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel, ConfigDict, FiniteFloat

from cl_learner.errors import StreamError
from cl_learner.streams.detection.contents import Contents, Tool
from cl_learner.streams.detection.outlines import Polygon, RunLengths, affine
from cl_learner.streams.detection.scenes import Annotation
from cl_learner.streams.index import FileIndex, fold
from cl_learner.streams.sources import START_BYTES, class_name, first_bytes, read_json, validated
from cl_learner.vision.files import decode_image_file

_OWN_KEY = re.compile(rb'"(shapes|points|imagePath|imageData)"\s*:')
_NO_OBJECTS = ("__ignore__", "_background_")
_FEWEST_POINTS = {
    **dict.fromkeys(("rectangle", "circle", "mask"), 2),
    **dict.fromkeys(("polygon", "oriented_rectangle", "rotation", "quadrilateral"), 3),
    **dict.fromkeys(("point", "points", "line", "linestrip", "cuboid"), math.inf),
}
"""By shape type, how many points it takes to enclose something."""


class _File(BaseModel):
    shapes: list[Any]
    flags: dict[str, Any] | None = None
    imagePath: str = ""
    imageData: str | None = None
    imageWidth: FiniteFloat | None = None
    imageHeight: FiniteFloat | None = None


class _Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]]
    shape_type: str | None = None
    group_id: str | None = None
    mask: str | None = None
    difficult: bool | None = None
    """X-AnyLabeling's."""


def is_own(path: Path) -> bool:
    keys = set(_OWN_KEY.findall(start := first_bytes(path)))
    # A picture inside the file may come first, and fill all of its start.
    return (b"imageData" in keys and len(start) == START_BYTES) or keys > {b"shapes"}


def annotation_files(index: FileIndex) -> list[Path]:
    """Once there is one, any other that is named after a picture must be one too."""
    found = {path: is_own(path) for path in index.with_suffix(".json")}
    files = [path for path, own in found.items() if own or index.has_picture_named(path.stem)]
    return files if any(found.values()) else []


def read(contents: Contents, files: list[Path]) -> None:
    index = contents.index
    for path in files:
        file = read_json(path, _File, "labelme")
        named = index.picture_named(file.imagePath, path)
        if named and fold(named.stem) == fold(path.stem):
            picture: Path | None = named
        else:
            # Renaming a picture and its file leaves the old name inside.
            picture = index.picture_named(f"{index.short(path.with_suffix(''))}.jpg", path) or named
        if not file.imageData and named and picture != named:
            raise StreamError(f"{path} is named after {picture}, but its imagePath is {named}")
        if not (picture or file.imageData):
            raise StreamError(f"{path}: the picture {file.imagePath!r:.200} is missing")
        if any((file.flags or {}).values()):
            contents.leave_out("flags on a whole picture", path)
        picture = picture or path
        size = file.imageWidth or 0, file.imageHeight or 0
        # As in labelme, a picture inside the file comes before one on disk.
        inside = partial(_picture_inside, path) if file.imageData else None
        annotations = _annotations(contents, path, file.shapes)
        part = contents.part_of(picture, path, annotations)
        contents.add(picture, part, annotations, path, size, Tool.STATES_ITS_SIZE, inside)


def _annotations(contents: Contents, path: Path, shapes: list[Any]) -> list[Annotation]:
    """Shapes with the same label and group are one object."""
    objects = defaultdict(list)
    for number, entry in enumerate(shapes, 1):
        source = f"{path}, shape {number}"
        shape = validated(_Shape, entry, source)
        label, kind = class_name(shape.label, source), (shape.shape_type or "polygon").lower()
        if kind not in _FEWEST_POINTS:
            raise StreamError(f"{source}: labelme has no `shape_type` {kind!r:.80}")
        if label in _NO_OBJECTS:
            contents.leave_out(f"shapes labelled {label}", source)
        elif len(shape.points) < _FEWEST_POINTS[kind]:
            contents.leave_out(f"{kind} shapes, which enclose nothing", source)
        else:
            each = _annotation(label, kind, shape, source)
            each = replace(each, ignored=True) if shape.difficult else each
            objects[label, shape.group_id or number].append(each)
    return list(map(Annotation.joined, objects.values()))


def _annotation(label: str, kind: str, shape: _Shape, source: str) -> Annotation:
    polygon, (first, second, *_) = Polygon.through(shape.points), shape.points
    if kind == "rectangle":
        return Annotation.checked(label, source, polygon.box)
    if kind == "circle":
        polygon = Polygon.ellipse(first, math.dist(first, second))
    if kind != "mask":
        return Annotation.checked(label, source, outline=[polygon])
    try:
        pixels = decode_image_file(io.BytesIO(base64.b64decode(shape.mask or "")), "it")[..., 0]
    except ValueError as error:
        raise StreamError(f"{source}: its mask cannot be read") from error
    left, top = map(round, polygon.box[:2])
    piece = RunLengths.of_mask(pixels, affine(left=left, top=top))
    return Annotation.checked(label, source, outline=[piece])


def _picture_inside(path: Path) -> IO[bytes]:
    try:
        return io.BytesIO(base64.b64decode(read_json(path, _File, "labelme").imageData or ""))
    except ValueError as error:
        raise StreamError(f"{path}: its imageData is damaged ({error})") from error
