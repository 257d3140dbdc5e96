"""CSV files with a box on each line: a picture, a label and two corners."""

from collections import defaultdict
from pathlib import Path

from cl_learner.streams.csv_labels import located, table_files
from cl_learner.streams.detection.contents import Contents
from cl_learner.streams.detection.scenes import Annotation
from cl_learner.streams.table import Table
from cl_learner.streams.tree import Tree


def is_own(path: Path) -> bool:
    table = Table.glance(path, Tree.around(path).has_picture_named)
    return bool(table and table.has_boxes)


def annotation_files(tree: Tree) -> list[Path]:
    return table_files(tree, with_boxes=True)


def read(contents: Contents, files: list[Path]) -> None:
    for path in files:
        boxes: defaultdict[tuple[Path, str], list[Annotation]] = defaultdict(list)
        for entry, picture, part in located(contents.tree, [path], contents.notes):
            # A row without a label stands for a picture without objects.
            annotations = boxes[picture, part]
            for label in entry.labels:
                left, top, right, bottom = entry.corners
                box = (left, top, right - left, bottom - top)
                annotations.append(Annotation.checked(label, entry.source, box))
        for (picture, part), annotations in boxes.items():
            contents.add(picture, part, annotations, path)
