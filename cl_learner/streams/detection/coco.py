"""COCO's layout: JSON files of images, annotations and categories."""

import json
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from cl_learner.errors import StreamError
from cl_learner.streams.detection.scenes import Annotation, Contents, Scene
from cl_learner.streams.sources import class_name, read_text
from cl_learner.streams.tree import Tree
from cl_learner.vision.files import read_image

MAX_BYTES = 1 << 30
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_")
_OWN_KEY = re.compile(rb'"(annotations|categories|bbox|file_name)"\s*:')


def annotation_files(tree: Tree) -> list[Path]:
    near = [
        path
        for path in tree.with_suffix(".json")
        if len(path.relative_to(tree.root).parts) <= 2 and not path.name.startswith(_OTHER_TASKS)
    ]
    files = list(filter(_looks_like_coco, near))
    # An empty one beside them is a failed export, and must be refused, not passed over.
    return files and files + [path for path in near if not path.stat().st_size]


def read(tree: Tree, files: list[Path]) -> Contents:
    contents = Contents()
    for path in files:
        if path.stat().st_size > MAX_BYTES:
            raise StreamError(f"{path} is over the limit of {MAX_BYTES >> 20} MB")
        try:
            _read_file(tree, path, json.loads(read_text(path)), contents)
        except StreamError:
            raise
        except KeyError as error:
            raise StreamError(f"{path} is not in COCO's format: {error} is missing") from error
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise StreamError(f"{path} is not in COCO's format: {error}") from error
    return contents


def _looks_like_coco(path: Path) -> bool:
    """From its two ends alone, as it may be large, or be something else."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
        file.seek(max(0, path.stat().st_size - (1 << 16)))
        # Without its zero bytes, UTF-16 is recognised too, and then refused by name.
        return len(set(_OWN_KEY.findall((start + file.read()).replace(b"\0", b"")))) > 1


def _text(name: object) -> str:
    return "" if name is None else str(name)


def _read_file(tree: Tree, path: Path, content: Any, contents: Contents) -> None:
    names = {
        str(each["id"]): class_name(_text(each["name"]), f"{path}, category {each['id']}")
        for each in content["categories"]
    }
    contents.labels += names.values()
    by_image = defaultdict(list)
    for number, entry in enumerate(content.get("annotations", ()), 1):
        source = f"{path}, annotation {entry.get('id', number)}"
        if (label := names.get(str(entry["category_id"]))) is None:
            raise StreamError(f"{source}: there is no category {entry['category_id']!r:.80}")
        box, ignored = list(map(float, entry["bbox"])), bool(int(entry.get("iscrowd") or 0))
        by_image[str(entry["image_id"])].append(Annotation.checked(label, box, ignored, source))
    for image in content["images"]:
        if not (picture := tree.picture_named(image["file_name"], path)):
            raise StreamError(f"{path}: the picture {image['file_name']!r:.200} is missing")
        size = float(image.get("width") or 0), float(image.get("height") or 0)
        boxes = by_image.pop(str(image["id"]), [])
        scene = Scene(
            partial(read_image, picture), str(picture), boxes, size if min(size) > 0 else None
        )
        contents.parts[tree.part_named_by(path)].append(scene)
    if by_image:
        raise StreamError(f"{path} has boxes for image {min(by_image):.80}, and no such image")
