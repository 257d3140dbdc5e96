"""CSV files with a box on each line: a picture, a label and two corners."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from cl_learner.streams.csv_labels import located, table_files
from cl_learner.streams.detection.scenes import Annotation, Contents, Scene
from cl_learner.streams.tree import Tree
from cl_learner.vision.files import read_image


def annotation_files(tree: Tree) -> list[Path]:
    return table_files(tree, with_boxes=True)


def read(tree: Tree, files: list[Path]) -> Contents:
    contents = Contents()
    boxes: defaultdict[tuple[str, Path], list[Annotation]] = defaultdict(list)
    for entry, picture, part in located(tree, files, contents.notes):
        # A row without a label stands for a picture without objects.
        annotations = boxes[part, picture]
        for label in entry.labels:
            left, top, right, bottom = entry.corners
            box = (left, top, right - left, bottom - top)
            annotations.append(Annotation.checked(label, box, False, entry.source))
    for (part, picture), annotations in boxes.items():
        contents.parts[part].append(Scene(partial(read_image, picture), str(picture), annotations))
    return contents
