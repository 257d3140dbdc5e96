"""CSV files with a box on each line: a picture, a label and a box."""

from collections import defaultdict
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.streams.detection.contents import Contents
from cl_learner.streams.detection.scenes import Annotation, Size
from cl_learner.streams.index import FileIndex
from cl_learner.streams.layouts.csv_labels import Table, located, table_files


def is_own(path: Path) -> bool:
    table = Table.glance(path, FileIndex.around(path).has_picture_named)
    return bool(table and table.has_boxes)


def annotation_files(index: FileIndex) -> list[Path]:
    return table_files(index, with_boxes=True)


def read(contents: Contents, files: list[Path]) -> None:
    for path in files:
        boxes: defaultdict[tuple[Path, str], list[Annotation]] = defaultdict(list)
        sizes: dict[Path, Size] = {}
        for entry, picture, part in located(contents.index, [path], contents.notes):
            # A row without a label stands for a picture without objects.
            boxes[picture, part] += (
                Annotation.checked(label, entry.source, entry.box) for label in entry.labels
            )
            if entry.size and sizes.setdefault(picture, entry.size) != entry.size:
                raise StreamError(f"{entry.source}: {picture.name} has another size above")
        for (picture, part), annotations in boxes.items():
            contents.add(picture, part, annotations, path, sizes.get(picture))
