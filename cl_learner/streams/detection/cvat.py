"""CVAT's own XML: one file of images with their shapes, or of tracks through a video."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

import cv2
import numpy as np

from cl_learner.errors import ImageError, StreamError
from cl_learner.streams.detection.contents import Contents, Tool
from cl_learner.streams.detection.outlines import Piece, Polygon, RunLengths, affine
from cl_learner.streams.detection.scenes import Annotation
from cl_learner.streams.index import FileIndex, part_named
from cl_learner.streams.sources import class_name, read_xml, xml_root

_AREAS = ("box", "polygon", "ellipse", "mask")


def is_own(path: Path) -> bool:
    return xml_root(path) == "annotations"


def annotation_files(index: FileIndex) -> list[Path]:
    return [path for path, root in index.xml_roots.items() if root == "annotations"]


def read(contents: Contents, files: list[Path]) -> None:
    index = contents.index
    for path in files:
        root = read_xml(path)
        names = root.iterfind("meta/*/labels/label")
        own = (each.findtext("name") for each in names if each.find("parent") is None)
        contents.labels += [class_name(name, str(path)) for name in own]
        for image in (*root.findall("image"), *_frames_of_tracks(root, path)):
            name, subset = image.get("name", ""), image.get("subset", "")
            source = f"{path}, image {name:.200}"
            if not (picture := index.picture_named(f"{subset}/{name}".removeprefix("/"), path)):
                raise StreamError(f"{source}: the picture is missing; export with 'Save images'")
            part = part_named(subset or root.findtext("meta/*/subset", "")) or index.part_in(path)
            width, height = (_numbers(image, side, source, "0")[0] for side in ("width", "height"))
            annotations = _annotations(contents, image, source)
            contents.add(picture, part, annotations, source, (width, height), Tool.STATES_ITS_SIZE)


def _frames_of_tracks(root: Element, path: Path) -> list[Element]:
    """As images. CVAT writes a track's shape on every frame, so nothing is interpolated here."""
    tracks = root.findall("track")
    if len({track.get("task_id") for track in tracks}) > 1:
        raise StreamError(f"{path} has the tracks of several tasks; export 'CVAT for images'")
    size = {side.tag: side.text or "" for side in root.iterfind("meta//original_size/*")}
    frames: dict[int, Element] = {}
    for track in tracks:
        # A skeleton's track may hold one for each of its points.
        for shape in (each for each in track if each.tag not in ("attribute", "track")):
            # The shape that ends a track is `outside`: the object has gone.
            if shape.get("outside", "0").lower() in ("0", "false"):
                number = int(_numbers(shape, "frame", f"{path}, track {track.get('id')}")[0])
                image = Element(
                    "image", size, name=f"frame_{number:06}", subset=track.get("subset", "")
                )
                shape.attrib = track.attrib | shape.attrib
                frames.setdefault(number, image).append(shape)
    return [frames[number] for number in sorted(frames)]


def _annotations(contents: Contents, shapes: Iterable[Element], source: str) -> list[Annotation]:
    """Outlines with the same label and group are one object, as in CVAT's export to COCO."""
    groups = defaultdict(list)
    for number, shape in enumerate(shapes):
        if shape.tag in _AREAS:
            each, group = _annotation(shape, source), shape.get("group_id", "0")
            groups[each.label, number if group == "0" else group].append(each)
        else:
            contents.leave_out(f"<{shape.tag:.40}> marks, which enclose nothing", source)
    return [
        each
        for group in groups.values()
        for each in ([Annotation.joined(group)] if any(s.outline for s in group) else group)
    ]


def _annotation(shape: Element, source: str) -> Annotation:
    def values(*names: str) -> list[float]:
        return [_numbers(shape, name, source)[0] for name in names]

    label = class_name(shape.get("label", ""), source)
    degrees = _numbers(shape, "rotation", source, "0")[0]
    piece: Piece
    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        if not degrees:
            return Annotation.checked(label, source, (left, top, right - left, bottom - top))
        piece = Polygon.through([left, top, right, top, right, bottom, left, bottom])
    elif shape.tag == "ellipse":
        piece = Polygon.ellipse(values("cx", "cy"), values("rx", "ry"))
    elif shape.tag == "polygon":
        if len(points := _numbers(shape, "points", source)) % 2 or len(points) < 6:
            raise StreamError(f"{source}: a polygon needs three or more points, each as x,y")
        piece = Polygon.through(points)
    else:
        left, top, width, height = values("left", "top", "width", "height")
        counts = list(map(int, _numbers(shape, "rle", source)))
        # Its runs go along the rows, where COCO's go down the columns.
        place = affine(left=left, top=top)[:, [1, 0, 2]]
        try:
            piece = RunLengths.of_counts(counts, int(width), int(height), place)
        except ImageError as error:
            raise StreamError(f"{source}: a mask is broken: {error}") from error
    if degrees:
        x, y, width, height = piece.box
        clockwise = cv2.getRotationMatrix2D((x + width / 2, y + height / 2), -degrees, 1)
        piece = piece.moved(np.vstack([clockwise, [0, 0, 1]]))
    return Annotation.checked(label, source, outline=[piece])


def _numbers(element: Element, name: str, source: str, default: str = "") -> list[float]:
    text = element.get(name) or default
    try:
        cells = text.replace(";", ",").split(",") if name in ("points", "rle") else [text]
        if np.isfinite(numbers := list(map(float, cells))).all():
            return numbers
    except ValueError:
        pass
    raise StreamError(f"{source}: `{name}` of a {element.tag} must be in numbers, not {text!r:.80}")
