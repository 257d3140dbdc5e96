"""Pascal VOC's layout: an XML file for each picture."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from cl_learner.errors import StreamError
from cl_learner.streams.detection.scenes import Annotation, Contents, Scene
from cl_learner.streams.sources import class_name
from cl_learner.streams.tree import Tree
from cl_learner.vision.files import read_image

MAX_BYTES = 16 << 20


def annotation_files(tree: Tree) -> list[Path]:
    return [path for path in tree.with_suffix(".xml") if _looks_like_voc(path)]


def read(tree: Tree, files: list[Path]) -> Contents:
    contents, used = Contents(), set()
    for path in files:
        root = _parse(path)
        # The name inside the file is often that from before a renaming.
        picture = tree.picture_named(path.name, path)
        picture = picture or tree.picture_named(_text(root, "filename"), path)
        if not picture:
            raise StreamError(f"{path}: its picture is missing")
        used.add(picture)
        boxes = [_annotation(element, str(path)) for element in root.findall("object")]
        width, height = (
            _number(root, f"size/{side}", str(path), 0) for side in ("width", "height")
        )
        size = (width, height) if min(width, height) > 0 else None
        scene = Scene(partial(read_image, picture), str(picture), boxes, size)
        contents.parts[tree.part_of(path)].append(scene)
    folders = {picture.parent for picture in used}
    if left := [path for path in tree.pictures if path.parent in folders and path not in used]:
        contents.notes.append(f"{len(left)} pictures have no XML file, and were left out.")
    return contents


def _looks_like_voc(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1024).replace(b"\0", b"").lower()
    return b"<annotation>" in start or b"<annotation " in start


def _parse(path: Path) -> ElementTree.Element:
    if path.stat().st_size > MAX_BYTES:
        raise StreamError(f"{path} is over the limit of {MAX_BYTES >> 20} MB")
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise StreamError(f"{path} is not valid XML: {error}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _annotation(element: ElementTree.Element, source: str) -> Annotation:
    label = class_name(_text(element, "name"), source)
    left, top, right, bottom = (
        _number(element, f"bndbox/{edge}", source) for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    difficult = _text(element, "difficult").lower() in ("1", "true")
    return Annotation.checked(label, (left, top, right - left, bottom - top), difficult, source)


def _text(element: ElementTree.Element, name: str) -> str:
    return element.findtext(name, "").replace("\N{NO-BREAK SPACE}", " ").strip()


def _number(element: ElementTree.Element, name: str, source: str, empty: object = "") -> float:
    try:
        return float(text := _text(element, name) or str(empty))
    except ValueError:
        raise StreamError(f"{source}: {name} must be a number, not {text!r:.80}") from None
