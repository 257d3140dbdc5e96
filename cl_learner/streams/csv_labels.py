"""Pictures whose labels are in CSV files."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.streams.options import StreamOptions
from cl_learner.streams.parts import part_named
from cl_learner.streams.sources import lazy_sample
from cl_learner.streams.stream import Sample, Stream
from cl_learner.streams.summary import left_out, spelling_notes
from cl_learner.streams.table import SUFFIXES, Entry, Table, heads_boxes
from cl_learner.streams.tree import Tree
from cl_learner.vision.files import read_image


def recognises(path: Path) -> bool:
    return is_table(path) or (path.is_dir() and bool(table_files(Tree(path), with_boxes=False)))


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def table_files(tree: Tree, with_boxes: bool) -> list[Path]:
    """Where folders name the classes, a table without boxes may be a mere index."""
    near = [
        path
        for path in tree.with_suffix(*SUFFIXES)
        if len(path.relative_to(tree.root).parts) <= 2 and "submission" not in path.name.lower()
    ]
    if near and tree.has_class_folders:
        near = [path for path in near if with_boxes and heads_boxes(path)]
    tables = {path: Table.glance(path, tree.has_picture_named) for path in near}
    files = [path for path, table in tables.items() if table and table.has_boxes == with_boxes]
    if with_boxes and not files:
        # Reading one that has boxes and is unclear says what it lacks.
        return [path for path in near if not tables[path] and heads_boxes(path)]
    # Passing over an unclear train.csv would leave the other part to be taught.
    return files and files + [p for p in near if not tables[p] and part_named(p.stem) == "train"]


def located(tree: Tree, files: list[Path], notes: list[str]) -> Iterator[tuple[Entry, Path, str]]:
    """Each row, with its picture and its part."""
    for path in files:
        table = Table.read(path, tree.has_picture_named)
        notes += table.notes
        for entry in table.entries():
            if not (picture := tree.picture_named(entry.picture, path)):
                raise StreamError(f"{entry.source}: the picture {entry.picture!r:.200} is missing")
            part = entry.part or tree.part_in(path) or tree.part_in(picture.parent, entry.labels)
            yield entry, picture, part


def read(path: Path, options: StreamOptions) -> Stream:
    tree = Tree.around(path)
    files = table_files(tree, with_boxes=False) if path.is_dir() else [tree.given]
    parts: defaultdict[str, list[Sample]] = defaultdict(list)
    skipped: defaultdict[str, list[str]] = defaultdict(list)
    notes: list[str] = []
    labels: dict[Path, list[str]] = {}
    rows = list(located(tree, files, notes))
    unused = tree.pictures_beside({picture for _, picture, _ in rows})
    notes += left_out("pictures that no row names", map(tree.short, unused))
    if path.is_dir():
        others = (each for each in tree.with_suffix(*SUFFIXES) if each not in files)
        notes += left_out("tables without pictures and labels", map(tree.short, others))
    for entry, picture, part in rows:
        if len(entry.labels) != 1:
            skipped["with several labels" if entry.labels else "without a label"].append(
                entry.picture
            )
        elif labels.get(picture, entry.labels) != entry.labels:
            raise StreamError(f"{entry.source}: {entry.picture} is {labels[picture][0]!r} above")
        elif picture in labels:
            skipped["that repeat another"].append(entry.picture)
        else:
            labels[picture] = entry.labels
            parts[part or "train"].append(
                lazy_sample(entry.labels[0], partial(read_image, picture), entry.source)
            )
    notes += [note for why, names in skipped.items() for note in left_out(f"rows {why}", names)]
    notes += spelling_notes(label for (label,) in labels.values())
    # One part alone, whatever its name, is there to be taught.
    train = parts["train"] or parts.pop("val", []) or parts.pop("test", [])
    if not train:
        raise StreamError(" ".join([f"{path} has no labelled picture.", *notes]))
    if parts["test"] and parts["val"]:
        notes.append(f"The {len(parts['val'])} validation pictures are not used.")
    name = path.resolve().name if path.is_dir() else path.stem
    return Stream(name, [train], parts["test"] or parts["val"], notes=notes)
