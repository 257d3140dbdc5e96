"""`cl-learner export`: the kept pictures as a data set, for training another model."""

import json
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Annotated, NamedTuple

import cv2
import numpy as np
import typer
import yaml
from numpy.typing import NDArray
from rich.progress import track

from cl_learner.cli.common import SnapshotArgument, warn
from cl_learner.detections import is_background
from cl_learner.disk import write_atomically
from cl_learner.errors import InputError, StorageError
from cl_learner.memory.memory import Memory
from cl_learner.memory.pictures import Picture
from cl_learner.segmentation.kept import KeptOutlines
from cl_learner.segmentation.segmenter import Segmenter
from cl_learner.storage.folder import read_stored
from cl_learner.streams.summary import listed
from cl_learner.vision.boxes import corners_of
from cl_learner.wording import counted


class Format(str, Enum):
    COCO = "coco"
    YOLO = "yolo"


class _Image(NamedTuple):
    name: str
    picture: Picture
    objects: list[tuple[str, Picture]]


def export(
    snapshot: SnapshotArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.COCO,
    masks: Annotated[
        bool | None, typer.Option(help="Outline each object. Default: if the snapshot finds.")
    ] = None,
) -> None:
    """Write the kept pictures, with their boxes and masks, as a COCO or a YOLO data set."""
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise StorageError(f"{out} exists; export never overwrites anything")
    stored = read_stored(snapshot, {}, warn)
    if stored.waiting:
        warn("Its node stopped with lessons waiting. They are left out until it has run again.")
    memory, masks = stored.memory(), stored.settings.find if masks is None else masks
    images = _images(memory, Segmenter(threads=0) if masks else None)
    if not (labels := sorted({label for each in images for label, _ in each.objects})):
        raise InputError(f"{snapshot} has no kept pictures of objects")
    files = (_coco if format == Format.COCO else _yolo)(images, labels, masks)
    for name, content in files:
        write_atomically(out / name, content, private=True)
    objects = counted(sum(len(each.objects) for each in images), "object")
    print(f"Wrote {counted(len(images), 'picture')} with {objects} to {out}.")
    if lacking := [e for e in memory.counts if e not in labels and not is_background(e)]:
        print(f"Left out, as there are no pictures of them: {listed(lacking)}")
    print("Only what was taught is labelled: a picture may show other objects too.")


def _images(memory: Memory, segmenter: Segmenter | None) -> list[_Image]:
    """A frame that was taught under several names is one image, with all their objects."""
    outlines, images, unclear = KeptOutlines(memory.album, segmenter), dict[bytes, _Image](), 0
    kept = [
        (label, name)
        for label in sorted(memory.counts)
        for name in memory.album.names_of(memory.by_class[label])
        if name in memory.selection(label).kept_pictures
    ]
    for label, name in track(kept, "pictures", transient=True):
        picture: Picture | None = memory.album.outlined(name)
        if segmenter and not is_background(label):
            unclear += not (picture := outlines.picture(name))
        # Around a box of the background there may be objects, and they would pass for none.
        if not picture or (is_background(label) and not picture.is_whole):
            continue
        image = images.setdefault(picture.jpeg, _Image(f"{len(images) + 1:06}", picture, []))
        is_new = all((label, picture.box) != (other, e.box) for other, e in image.objects)
        if is_new and not is_background(label):
            image.objects.append((label, picture))
    if unclear:
        warn(f"Left out, as no object stands out in the middle: {counted(unclear, 'picture')}")
    return list(images.values())


def _coco(images: list[_Image], labels: list[str], masks: bool) -> Iterator[tuple[str, bytes]]:
    entries, annotations = [], list[dict]()
    for number, (name, picture, objects) in enumerate(images, 1):
        yield (file := f"images/{name}.jpg"), picture.jpeg
        width, height = picture.size
        entries.append({"id": number, "file_name": file, "width": width, "height": height})
        for label, each in objects:
            annotation = {"id": len(annotations) + 1, "image_id": number, "iscrowd": 0}
            annotation |= {
                "category_id": labels.index(label) + 1,
                "area": each.box[2] * each.box[3],
            }
            annotations.append({**annotation, "bbox": each.box})
            if masks:
                annotations[-1]["area"] = int(each.outlined.mask.sum())
                annotations[-1]["segmentation"] = [_ring(each).round(2).ravel().tolist()]
    categories = [{"id": number, "name": label} for number, label in enumerate(labels, 1)]
    document = {"info": {}, "images": entries, "annotations": annotations, "categories": categories}
    yield "annotations.json", json.dumps(document).encode()


def _yolo(images: list[_Image], labels: list[str], masks: bool) -> Iterator[tuple[str, bytes]]:
    for name, picture, objects in images:
        lines = []
        for label, each in objects:
            x, y, width, height = each.box
            points = (
                _ring(each)
                if masks
                else np.array([[x + width / 2, y + height / 2], [width, height]])
            )
            shares = np.divide(points, picture.size).ravel()
            lines.append(f"{labels.index(label)} {' '.join(f'{e:.6f}' for e in shares)}\n")
        yield f"images/train/{name}.jpg", picture.jpeg
        yield f"labels/train/{name}.txt", "".join(lines).encode()
    # Ultralytics insists on `val`. A take's frames are too alike to give an honest one.
    document = {"train": "images/train", "val": "images/train", "names": dict(enumerate(labels))}
    yield "data.yaml", yaml.safe_dump(document, allow_unicode=True, encoding="utf-8")


def _ring(picture: Picture) -> NDArray:
    """All pieces and holes as one polygon, whose extent is the box, as YOLO has nothing else.

    Lines with no width join them, and reach the box's edges.
    """
    corners, mask = corners_of(picture.box).reshape(2, 2), picture.outlined.mask
    # At twice the size, a contour runs along the pixels' edges and not through their middles.
    doubled = cv2.resize(mask.astype(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    ring, *others = (((each[:, 0] + 1) // 2).clip(*corners) for each in contours)
    for other in others:
        gaps = np.linalg.norm(ring[:, None] - other, axis=2)
        here, there = map(int, np.unravel_index(gaps.argmin(), gaps.shape))
        ring = np.vstack([ring[: here + 1], other[there:], other[: there + 1], ring[here:]])
    for axis in (0, 1):
        for edge in corners[:, axis]:
            tip = ring[nearest := np.abs(ring[:, axis] - edge).argmin()].copy()
            if tip[axis] != edge:
                tip[axis] = edge
                ring = np.insert(ring, nearest, [ring[nearest], tip], 0)
    return ring[(ring != np.roll(ring, 1, 0)).any(1)]
