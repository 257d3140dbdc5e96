"""COCO's layout: JSON files of images, annotations and categories."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from cl_learner.errors import StreamError
from cl_learner.streams.detection.contents import Contents, Tool
from cl_learner.streams.detection.outlines import Piece, Polygon, RunLengths, affine
from cl_learner.streams.detection.scenes import Annotation, could_be_resized
from cl_learner.streams.index import FileIndex
from cl_learner.streams.sources import (
    START_BYTES,
    class_name,
    first_bytes,
    not_utf_8,
    read_json,
    validated,
)

MAX_BYTES = 1 << 30
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_", "labels_")
_OWN_KEY = re.compile(rb'"(images|annotations|categories|category_id|file_name)"\s*:')

_Id = Annotated[int | str, Field(union_mode="left_to_right")]


class _File(BaseModel):
    images: list[Any]
    categories: list[Any]
    annotations: list[Any] = []
    info: Any = None


class _Category(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    id: _Id
    name: str


class _Image(BaseModel):
    id: _Id
    file_name: str
    width: FiniteFloat | None = None
    height: FiniteFloat | None = None


class _Annotation(BaseModel):
    image_id: _Id
    category_id: _Id
    bbox: list[FiniteFloat] | None = None
    segmentation: Any = None
    iscrowd: bool | None = None


class _RunLengths(BaseModel):
    counts: str | list[int]
    size: tuple[int, int]


def is_own(path: Path) -> bool:
    start = first_bytes(path)
    keys = set(_OWN_KEY.findall(start))
    # A mere index of pictures has two of these keys too. A long file may have the rest later.
    telling = keys & {b"annotations", b"category_id"} or len(keys) > 2 or len(start) == START_BYTES
    # A detector's results are a list, with some of the same keys.
    return bool(telling) and len(keys) > 1 and not re.match(rb"[^{]*\[", start)


def annotation_files(index: FileIndex) -> list[Path]:
    found = index.with_suffix(".json")
    files = list(filter(is_own, found))
    # One in UTF-16 shows no keys, and may hold the labels all the same.
    for path in found:
        if b"\0" in first_bytes(path, 4):
            raise StreamError(f"{not_utf_8(path)}, or move it away if it has no labels")
    if any(path.name.startswith("instances_") for path in files):
        files = [path for path in files if not path.name.startswith(_OTHER_TASKS)]
    # One that is empty or cut short is a failed export, and must be refused, not passed over.
    return files and files + [path for path in found if path not in files and _is_cut_short(path)]


def _is_cut_short(path: Path) -> bool:
    return path.stat().st_size < 1 << 16 and not first_bytes(path).rstrip().endswith((b"}", b"]"))


def read(contents: Contents, files: list[Path]) -> None:
    for path in files:
        _read_file(contents, path, read_json(path, _File, "COCO", MAX_BYTES))


def _read_file(contents: Contents, path: Path, file: _File) -> None:
    names: dict[int | str, str] = {}
    for source, entry in _entries(file.categories, f"{path}, category"):
        category = validated(_Category, entry, source)
        name = class_name(category.name, source)
        if names.setdefault(category.id, name) != name:
            raise StreamError(f"{source}: {names[category.id]!r} has this id too")
    contents.labels += names.values()
    images: dict[int | str, _Image] = {}
    for source, entry in _entries(file.images, f"{path}, image"):
        image = validated(_Image, entry, source)
        if images.setdefault(image.id, image) != image:
            raise StreamError(f"{source}: {images[image.id].file_name!r:.200} has this id too")
    by_image = defaultdict(list)
    for source, entry in _entries(file.annotations, f"{path}, annotation"):
        each = validated(_Annotation, entry, source)
        if each.category_id not in names:
            raise StreamError(f"{source}: there is no category {each.category_id!r:.80}")
        if each.image_id not in images:
            raise StreamError(f"{source}: there is no image {each.image_id!r:.80}")
        try:
            outline = _outline(each.segmentation, images[each.image_id])
        except (ValueError, TypeError, OverflowError):
            outline = []
            contents.leave_out("broken outlines, whose boxes are kept", source)
        if not (each.bbox or outline):
            raise StreamError(f"{source} has no `bbox`, and no outline that can be read")
        label, box = names[each.category_id], each.bbox or ()
        annotation = Annotation.checked(label, source, box, outline, bool(each.iscrowd))
        by_image[each.image_id].append(annotation)
    # Label Studio states the stored size of a photo that it showed upright.
    label_studio = isinstance(file.info, dict) and file.info.get("contributor") == "Label Studio"
    tool = Tool.DRAWS_UPRIGHT if label_studio else Tool.UNKNOWN
    index = contents.index
    for image in images.values():
        if not (picture := index.picture_named(image.file_name, path)):
            raise StreamError(f"{path}: the picture {image.file_name!r:.200} is missing")
        size, source = (image.width or 0, image.height or 0), f"{path} ({image.file_name:.200})"
        contents.add(picture, index.part_in(path), by_image[image.id], source, size, tool)


def _entries(entries: list[Any], kind: str) -> list[tuple[str, Any]]:
    """Each with what a message calls it: its id, or else its place."""
    return [
        (f"{kind} {entry.get('id', place) if isinstance(entry, dict) else place!s:.80}", entry)
        for place, entry in enumerate(entries, 1)
    ]


def _outline(segmentation: Any, image: _Image) -> list[Piece]:
    if isinstance(segmentation, dict) and segmentation:
        runs = _RunLengths.model_validate(segmentation)
        height, width = runs.size
        whole = RunLengths.of_counts(runs.counts, height, width, affine())
        size = image.width or width, image.height or height
        if not could_be_resized(size, (width, height)):
            raise ValueError("it was drawn on another picture")
        return [whole.moved(affine(size[0] / width, size[1] / height))]
    if not segmentation or segmentation == [[]]:
        return []
    # Some tools write a lone polygon without the list around it.
    lists = segmentation if isinstance(segmentation[0], list) else [segmentation]
    polygons = [each for each in map(Polygon.through, lists) if len(each.points) > 2]
    if not polygons or not all(np.isfinite(each.points).all() for each in polygons):
        raise ValueError("it has no area")
    return [*polygons]
