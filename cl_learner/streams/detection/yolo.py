"""YOLO's layout: a text file for each picture, with a class number and a box on each line."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from cl_learner.errors import StreamError
from cl_learner.streams.detection.scenes import Annotation, Contents, Scene
from cl_learner.streams.sources import class_name, numbered_lines, read_text
from cl_learner.streams.tree import Tree
from cl_learner.vision.files import read_image

_NAME_FILES = ("classes.txt", "classes.names", "obj.names", "_darknet.labels")
_MOST_OUTSIDE = 0.5


def annotation_files(tree: Tree) -> list[Path]:
    """A text file beside a picture may be a caption, so that alone does not make a YOLO set."""
    pairs = _label_files(tree)
    apart = any(picture.parent != path.parent for picture, path in pairs.items())
    return list(pairs.values()) if pairs and (apart or _names(tree)) else []


def read(tree: Tree, files: list[Path]) -> Contents:
    contents, names, pairs = Contents(), _names(tree), _label_files(tree)
    contents.labels = list(names.values())
    if not names:
        contents.notes.append("No data.yaml or classes.txt names the classes, so numbers do.")
    # As in YOLO itself, a picture without a file holds no object.
    folders = {picture.parent for picture in pairs}
    for picture in tree.pictures:
        if picture.parent in folders:
            boxes = _annotations(pairs[picture], names, contents.notes) if picture in pairs else []
            scene = Scene(partial(read_image, picture), str(picture), boxes, (1, 1))
            contents.parts[tree.part_of(picture)].append(scene)
    label_folders = {path.parent for path in files} - folders
    unused = {path for path in tree.with_suffix(".txt") if path.parent in label_folders}
    if lone := [path for path in unused - set(files) if path.name.lower() not in _NAME_FILES]:
        contents.notes.append(f"{len(lone)} label files have no picture, such as {min(lone).name}.")
    return contents


def _label_files(tree: Tree) -> dict[Path, Path]:
    """By picture: the file beside it, or at the same place below `labels`."""

    def key(path: Path) -> str:
        return path.relative_to(tree.root).with_suffix("").as_posix().lower()

    texts = {key(path): path for path in tree.with_suffix(".txt")}
    pairs = {}
    for picture in tree.pictures:
        apart = re.sub(r"(^|.*/)images/", r"\1labels/", key(picture), count=1)
        if path := texts.get(apart) or texts.get(key(picture)):
            pairs[picture] = path
    return pairs


def _names(tree: Tree) -> dict[int, str]:
    for path in tree.with_suffix(".yaml", ".yml"):
        if path.parent == tree.root and (names := _names_in_yaml(path)):
            return names
    for path in tree.files:
        if path.name.lower() in _NAME_FILES:
            lines = enumerate(numbered_lines(path))
            return {index: class_name(line, f"{path}, line {n}") for index, (n, line) in lines}
    return {}


def _names_in_yaml(path: Path) -> dict[int, str]:
    try:
        # This loader leaves a class named `no` or `007` as it was typed.
        content = yaml.load(read_text(path).expandtabs(2), yaml.BaseLoader)
        fields = content.items() if isinstance(content, dict) else ()
        names: Any = next((value for key, value in fields if key.lower() == "names"), [])
        if isinstance(names, str):
            raise ValueError("names must be a list")
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): class_name(name, str(path)) for number, name in numbered}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise StreamError(f"cannot read the class names in {path}: {error}") from error


def _annotations(path: Path, names: dict[int, str], notes: list[str]) -> list[Annotation]:
    annotations: list[Annotation] = []
    for line_number, line in numbered_lines(path):
        source = f"{path}, line {line_number}"
        if not (fields := _fields(line)):
            continue
        has_shares = any(re.fullmatch(r"[-+.0-9]*\.[0-9]+", field) for field in fields)
        if annotations or has_shares or fields[0].isdecimal():
            annotations.append(_annotation(fields, names, source))
        else:
            notes.append(f"{path.name}, line {line_number} was taken for a title.")
    return annotations


def _fields(line: str) -> list[str]:
    """Where something else separates the fields, a comma is a decimal point."""
    fields = [field.strip(",\"'") for field in re.split(r"[\s;|]+", line)]
    if len(fields) < 5:
        fields = re.split(r"[\s;|,\"']+", line)
    return [field.replace(",", ".") for field in fields if field]


def _annotation(fields: list[str], names: dict[int, str], source: str) -> Annotation:
    try:
        number, *values = map(float, fields)
        if len(values) < 4 or not number.is_integer() or number < 0:
            raise ValueError
    except ValueError:
        raise StreamError(
            f"{source}: expected a class number, and a box's centre x, centre y, width and height, "
            f"found {' '.join(fields)!r:.200}"
        ) from None
    if names and int(number) not in names:
        raise StreamError(f"{source}: class {number:.0f} has no name; there are {len(names)} names")
    if len(values) >= 6 and len(values) % 2 == 0:
        xs, ys = values[::2], values[1::2]  # An outline, or a turned box.
        box = (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
    else:
        x, y, width, height = values[:4]
        box = (x - width / 2, y - height / 2, width, height)
    if not all(-_MOST_OUTSIDE <= value <= 1 + _MOST_OUTSIDE for value in box):
        raise StreamError(f"{source}: a YOLO box is in shares of the picture, from 0 to 1")
    return Annotation.checked(names.get(int(number), f"{number:.0f}"), box, False, source)
