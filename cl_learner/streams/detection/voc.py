"""Pascal VOC's layouts: an XML file for each picture, or a picture of each one's classes."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from cl_learner.errors import StreamError
from cl_learner.inputs import check_size
from cl_learner.streams.detection.contents import Contents
from cl_learner.streams.detection.outlines import Polygon, RunLengths, affine
from cl_learner.streams.detection.scenes import Annotation
from cl_learner.streams.index import FileIndex
from cl_learner.streams.sources import class_name, numbered_lines, read_xml, xml_root
from cl_learner.vision.files import is_picture

MAX_BYTES = 16 << 20
_CLASSES, _OBJECTS = "SegmentationClass", "SegmentationObject"
_BORDER = 255


def is_own(path: Path) -> bool:
    return xml_root(path) == "annotation"


def annotation_files(index: FileIndex) -> list[Path]:
    """Once there is one, a broken one is refused with it."""
    files = [path for path, root in index.xml_roots.items() if root in ("annotation", None)]
    return files if "annotation" in index.xml_roots.values() else []


def read(contents: Contents, files: list[Path]) -> None:
    index = contents.index
    for path in files:
        root = read_xml(path, MAX_BYTES)
        # VOC's tools pair files by name. The name inside is often that from before a renaming.
        inside = PureWindowsPath(_text(root, "filename"))
        picture = _namesake(index, path, inside.suffix if is_picture(inside) else ".jpg")
        beside = index.short(path.parent / inside.name)
        name = str(inside) if len(inside.parts) > 1 else beside
        if not (picture := picture or index.picture_named(name, path)):
            raise StreamError(f"{path}: its picture is missing")
        objects = enumerate(root.findall("object"), 1)
        boxes = [_annotation(element, f"{path}, object {number}") for number, element in objects]
        width, height = (_number(root, f"size/{side}", path, 0) for side in ("width", "height"))
        contents.add(picture, contents.part_of(picture, path, boxes), boxes, path, (width, height))


def _namesake(index: FileIndex, path: Path, suffix: str) -> Path | None:
    return index.picture_named(index.short(path.with_suffix(suffix)), path)


def _annotation(element: Element, source: str) -> Annotation:
    label = class_name(_text(element, "name"), source)
    left, top, right, bottom = (
        _number(element, f"bndbox/{edge}", source) for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    # Roboflow adds outlines, as x1, y1, x2 and so on.
    polygons = [
        [[_number(each, f"{axis}{n + 1}", source) for axis in "xy"] for n in range(len(each) // 2)]
        for each in element.findall("polygon[x3]")
    ]
    outline = list(map(Polygon.through, polygons))
    difficult = _text(element, "difficult").lower() in ("1", "true")
    box = left, top, right - left, bottom - top
    return Annotation.checked(label, source, box, outline, difficult)


def _text(element: Element, name: str) -> str:
    return element.findtext(name, "").replace("\N{NO-BREAK SPACE}", " ").strip()


def _number(element: Element, name: str, source: Path | str, empty: object = "") -> float:
    try:
        if np.isfinite(number := float(text := _text(element, name) or str(empty))):
            return number
    except ValueError:
        pass
    raise StreamError(f"{source}: {name} must be a number, not {text!r:.80}")


def mask_files(index: FileIndex) -> list[Path]:
    """labelme once kept its pictures apart from its arrays, in a folder that ends in PNG."""
    files = index.with_suffix(".png")
    return [path for path in files if re.search(f"(^|/){_CLASSES}(PNG)?/", index.short(path))]


def read_masks(contents: Contents, files: list[Path]) -> None:
    index, names_in = contents.index, cache(_mask_names)
    for path in files:
        folder = next(each for each in path.parents if each.name.startswith(_CLASSES))
        name, names = path.relative_to(folder), names_in(index, folder.parent)
        contents.labels += filter(None, names.values())
        if not (picture := index.picture_named(f"JPEGImages/{name.with_suffix('.jpg')}", path)):
            raise StreamError(f"{path}: its picture is missing")
        beside = index.find(folder.parent, f"{folder.name.replace(_CLASSES, _OBJECTS)}/{name}")
        classes, objects = _values(path), _values(beside) if beside else None
        if objects is not None and objects.shape != classes.shape:
            raise StreamError(f"{beside} and {path} differ in size")
        annotations = list(_objects(classes, objects, names, str(path)))
        size = classes.shape[1], classes.shape[0]
        contents.add(picture, contents.part_of(picture, path, annotations), annotations, path, size)


def _mask_names(index: FileIndex, folder: Path) -> dict[int, str]:
    """By index, as labelme gives them, or by colour, as CVAT does. What is no object has none."""
    if not (path := index.find(folder, "class_names.txt") or index.find(folder, "labelmap.txt")):
        raise StreamError(f"{folder}: {_CLASSES}/ needs a class_names.txt or labelmap.txt")
    names = {_BORDER: ""}
    for value, (number, line) in enumerate(numbered_lines(path)):
        coloured = re.fullmatch(r"(.*?):(\d{1,3}),(\d{1,3}),(\d{1,3})(:.*)?", line)
        name = class_name(coloured[1] if coloured else line, f"{path}, line {number}")
        names[value] = "" if name.strip("_").lower() == "background" else name
        if coloured:
            names[int(_colour(np.array(coloured.group(2, 3, 4), int)))] = names[value]
        elif names[0]:
            raise StreamError(f"{path}, line {number}: expected _background_, which is class 0")
    return names


def _objects(
    classes: NDArray, objects: NDArray | None, names: dict[int, str], source: str
) -> Iterator[Annotation]:
    """Without a picture of the objects, each connected patch of a class is one."""
    from scipy import ndimage  # It is slow to import, and every command would pay.

    if not set(values := np.unique(classes).tolist()) <= set(names):
        raise StreamError(f"{source} has a value or colour that no class has")
    for value in filter(names.get, values):
        inside = classes == value
        if objects is None:
            numbered, _ = ndimage.label(inside, np.ones((3, 3)))
        else:
            numbered = np.zeros(classes.shape, np.int32)
            numbered[inside] = np.unique(objects[inside], return_inverse=True)[1] + 1
        for number, (rows, columns) in enumerate(ndimage.find_objects(numbered), 1):
            place = affine(left=columns.start, top=rows.start)
            piece = RunLengths.of_mask(numbered[rows, columns] == number, place)
            yield Annotation.checked(names[value], source, outline=[piece])


def _values(path: Path) -> NDArray:
    try:
        with PIL.Image.open(path) as picture:
            check_size(*picture.size)
            values = np.asarray(picture, np.int32)
    except Exception as error:  # Pillow's decoders share no error class.
        raise StreamError(f"{path}: the mask cannot be read ({error})") from error
    return values if values.ndim == 2 else _colour(values)


def _colour(rgb: NDArray) -> NDArray:
    """One number, above any index."""
    return (rgb[..., :3] << np.array([16, 8, 0])[: rgb.shape[-1]]).sum(-1) + (1 << 24)
