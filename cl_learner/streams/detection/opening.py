"""Recognises which format a detection set has, and opens it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cl_learner.errors import StreamError
from cl_learner.streams.archives import Archive, is_zip
from cl_learner.streams.detection import coco, csv_boxes, cvat, labelme, voc, yolo
from cl_learner.streams.detection.contents import Contents
from cl_learner.streams.detection.scenes import DetectionSet
from cl_learner.streams.index import FileIndex
from cl_learner.streams.layouts.csv_labels import SUFFIXES
from cl_learner.streams.stream import StreamOptions


class _Layout(NamedTuple):
    name: str
    files_in: Callable[[FileIndex], list[Path]]
    read: Callable[[Contents, list[Path]], None]
    suffixes: tuple[str, ...] = ()
    """Of a file that can be given by itself."""
    is_own: Callable[[Path], bool] = lambda _: True


# The first match wins. A folder may hold a set in several forms, and a data.yaml knows its parts.
_LAYOUTS = (
    _Layout("YOLO", yolo.config_files, yolo.read, yolo.CONFIG_SUFFIXES),
    _Layout("COCO", coco.annotation_files, coco.read, (".json",), coco.is_own),
    _Layout("CVAT", cvat.annotation_files, cvat.read, (".xml",), cvat.is_own),
    _Layout("VOC", voc.annotation_files, voc.read, (".xml",), voc.is_own),
    _Layout("YOLO", yolo.label_files, yolo.read),
    _Layout("labelme", labelme.annotation_files, labelme.read, (".json",), labelme.is_own),
    _Layout("CSV", csv_boxes.annotation_files, csv_boxes.read, SUFFIXES, csv_boxes.is_own),
    _Layout("VOC masks", voc.mask_files, voc.read_masks),
    _Layout("YOLO", yolo.loose_label_files, yolo.read),
)


def recognise(path: Path) -> Callable[[StreamOptions | None], DetectionSet] | None:
    """What reads the set, if there is one. A large set is then searched only once."""
    index = FileIndex.around(path)
    return partial(_read, index, *found) if (found := _recognise(index)) else None


def open_detection_set(source: str | Path, options: StreamOptions | None = None) -> DetectionSet:
    """Open a set's folder or zip file, or one annotation file. No picture is decoded yet."""
    path = Path(source).expanduser()
    if not path.exists():
        raise StreamError(f"{path} does not exist")
    if is_zip(path):
        archive = Archive(path)
        scenes = archive.read(lambda top: open_detection_set(top, options), recognise)
        return scenes.held_by(archive)
    if not (read := recognise(path)):
        known = ", ".join(dict.fromkeys(layout.name for layout in _LAYOUTS))
        raise StreamError(f"{path} has no boxes in a known layout: {known}")
    return read(options)


def _read(
    index: FileIndex, layout: _Layout, files: list[Path], options: StreamOptions | None
) -> DetectionSet:
    contents = Contents(index)
    layout.read(contents, files)
    if index.given == index.root:
        others = set(index.with_suffix(".json", ".xml", *SUFFIXES)) - set(files)
        contents.leave_out(f"files that are not this set's {layout.name}", *sorted(others))
    return contents.as_set(layout.name, options.boxes_on if options else None)


def _recognise(index: FileIndex) -> tuple[_Layout, list[Path]] | None:
    if index.given != index.root:
        fitting = [each for each in _LAYOUTS if index.given.suffix.lower() in each.suffixes]
        own = [each for each in fitting if each.is_own(index.given)]
        # A JSON or XML file can be nothing else, so the usual reader may say what it lacks.
        found = own or [each for each in fitting if each.name in ("COCO", "VOC")]
        return (found[0], [index.given]) if found else None
    for layout in _LAYOUTS:
        if files := layout.files_in(index):
            return layout, files
    return None
