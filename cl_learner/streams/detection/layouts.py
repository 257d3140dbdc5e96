"""Recognises a detection set's layout, and says how it was read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.streams.csv_labels import is_table
from cl_learner.streams.detection import coco, csv_boxes, voc, yolo
from cl_learner.streams.detection.scenes import Contents, DetectionSet, taught_labels
from cl_learner.streams.summary import spelling_notes
from cl_learner.streams.table import Table
from cl_learner.streams.tree import Tree

_LAYOUTS = {"COCO": coco, "VOC": voc, "YOLO": yolo, "CSV": csv_boxes}


def is_detection_set(path: Path) -> bool:
    return _recognise(path) is not None


def open_detection_set(source: str | Path) -> DetectionSet:
    """Open a set's folder, its data.yaml, or one COCO or CSV file. No picture is read yet."""
    path = Path(source).expanduser()
    if not path.exists():
        raise StreamError(f"{path} does not exist")
    if not (recognised := _recognise(path)):
        raise StreamError(f"{path} has no boxes in a known layout: {', '.join(_LAYOUTS)}")
    layout, read = recognised
    contents = read()
    parts, notes = contents.parts, contents.notes
    train = parts["train"]
    test_part = "test" if taught_labels(parts["test"]) else "val"
    if not train:
        # One part alone, whatever its name, is there to be taught.
        train = parts.pop(test_part)
    elif test_part == "test" and parts["val"]:
        notes.append(f"The {len(parts['val'])} validation frames are not used.")
    if not (taught := taught_labels(train)):
        raise StreamError(f"{path} has no box to teach")
    labels = [label for label in dict.fromkeys([*contents.labels, *taught]) if label in taught]
    if untaught := [label for label in taught_labels(parts[test_part]) if label not in taught]:
        notes.append(f"Only the test frames have: {', '.join(untaught)}.")
    notes += spelling_notes(labels)
    summary = (
        f"Read as {layout}: {len(labels)} classes, {len(train)} frames to teach and "
        f"{len(parts[test_part])} to test."
    )
    name = path.resolve().name if path.is_dir() else path.stem
    return DetectionSet(name, labels, train, parts[test_part], [summary, *notes])


def _recognise(path: Path) -> tuple[str, Callable[[], Contents]] | None:
    if path.is_file() and path.suffix.lower() == ".json":
        folder = path.absolute().parent
        tree = Tree(folder.parent if folder.name.lower() == "annotations" else folder)
        return "COCO", partial(coco.read, tree, [path.absolute()])
    if is_table(path):
        tree = Tree(path.parent)
        table = Table.glance(path, tree.has_picture_named)
        return ("CSV", partial(csv_boxes.read, tree, [path])) if table and table.has_boxes else None
    if not path.is_dir() and path.suffix.lower() not in (".yaml", ".yml"):
        return None
    tree = Tree(path if path.is_dir() else path.parent)
    for name, layout in _LAYOUTS.items():
        if files := layout.annotation_files(tree):
            return name, partial(layout.read, tree, files)
    return None
