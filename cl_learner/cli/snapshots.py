"""The commands that use a snapshot, look into it, or erase a node's folder."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import PIL.Image
import PIL.ImageDraw
import typer

from cl_learner.cli.common import SetOption, SnapshotArgument, class_lines, warn
from cl_learner.disk import make_folder
from cl_learner.errors import LearnerError, SettingsError, StreamError
from cl_learner.inputs import Image
from cl_learner.learner import Learner
from cl_learner.mapping.files import map_files
from cl_learner.memory.history import history_of
from cl_learner.settings import parse_assignments, resolve_stored
from cl_learner.storage.folder import MAP_FOLDER, Folder, read_stored
from cl_learner.storage.snapshot import Snapshot
from cl_learner.streams.summary import left_out
from cl_learner.vision.drawing import TAUGHT, colour_of, draw_text, with_boxes, with_outline
from cl_learner.vision.files import files_below, is_picture, read_image
from cl_learner.wording import health_lines, take_lines

_MANY_TAKES = 100
_CELL, _COLUMNS, _TITLE = 64, 20, 28


def predict(
    snapshot: SnapshotArgument,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Files or folders.")],
    assignments: SetOption = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw the found boxes into PNG files there.")
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(help="The least score of a found object, from 0 to 1.")
    ] = None,
) -> None:
    """Print each picture's path, best class, confidence and whether it is known, with tabs between.

    A snapshot that finds objects gives a line for each: then x, y, width and height follow.
    """
    if not (paths := _pictures_in(images)):
        raise StreamError(f"there are no pictures in {images[0]}")
    learner = Learner.load(snapshot, **parse_assignments(assignments or []))
    if learner.settings.find or draw or min_score is not None:
        _find_in(learner, paths, min_score, draw)
        return
    for path in paths:
        (found,) = learner.predict([read_image(path)])
        verdict = "known" if found.known else "unknown"
        print(path, found.label or "", f"{found.confidence:.3f}", verdict, sep="\t")


def inspect(
    path: SnapshotArgument,
    sheet: Annotated[Path | None, typer.Option(help="Draw its pictures into this PNG.")] = None,
    assignments: SetOption = None,
    health: Annotated[
        bool, typer.Option(help="Leave each take out in turn. It needs the backbone.")
    ] = True,
) -> None:
    """Show a snapshot's classes, takes, health and settings."""
    values = parse_assignments(assignments or [])
    snapshot = read_stored(path, values, warn)
    settings, classes = snapshot.settings, snapshot.classes
    size = sum(size for _, size in snapshot.state.sizes()) if path.is_dir() else path.stat().st_size
    print(f"{path}: {settings.strategy}, {size / 1e6:.2f} MB")
    print(f"backbone: {settings.backbone}, weights {snapshot.fingerprint}")
    print(f"recipe: {settings.recipe_name}")
    print(f"kept pictures: {len(snapshot.state.ids('pictures'))}")
    print("\n".join([f"classes: {len(classes)}", *class_lines(classes)]))
    if snapshot.waiting or snapshot.state.ids("steps"):
        print("Its node's next start will add the latest lessons to these counts.")
    if takes := history_of(snapshot.memory(), most_pictures=0):
        print("takes:", *(f"  {line}" for line in take_lines(takes)), sep="\n", flush=True)
    if takes and health:
        if len(takes) > _MANY_TAKES:
            warn("Checking so many takes needs a while; --no-health leaves that out.")
        print("health:", *(f"  {line}" for line in _health_lines(snapshot, values)), sep="\n")
    print("settings:")
    for name, value in settings.model_dump(mode="json").items():
        print(f"  {name}: {value}")
    if sheet:
        count = _write_contact_sheet(_stored_pictures(snapshot, values), sheet)
        print(f"{count} stored pictures" + (f"; see {sheet}." if count else "."))


def erase(
    folder: Annotated[Path, typer.Argument(help="A node's snapshot_dir.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete all that a stopped node has stored in its folder, and no other file."""
    if not folder.is_dir():
        raise SettingsError(f"{folder} is not a folder")
    objects = folder / MAP_FOLDER
    with Folder(folder) as held, Folder(objects) if objects.is_dir() else nullcontext():
        if not (files := held.own_files() + map_files(objects)):
            print("There was nothing to erase.")
            return
        print(*files, sep="\n")
        if not yes:
            typer.confirm(f"Erase these {len(files)} files, and all that was taught?", abort=True)
        held.erase(files)
    print(f"Erased {len(files)} files.")


def _pictures_in(given: list[Path]) -> list[Path]:
    """A file that was named is taken as it is. What a folder holds besides pictures is said."""
    pictures: list[Path] = []
    others: list[Path] = []
    for path in given:
        if not path.is_dir():
            pictures.append(path)
            continue
        for file in files_below(path):
            (pictures if is_picture(file) else others).append(file)
    for note in left_out({"files that are not pictures": others}):
        warn(note)
    return pictures


def _find_in(
    learner: Learner, paths: list[Path], min_score: float | None, out: Path | None
) -> None:
    for number, path in enumerate(paths, 1):
        (objects,) = learner.find([image := read_image(path)], min_score)
        for each in objects:
            print(path, each.label, f"{each.score:.3f}", "known", *map(round, each.box), sep="\t")
        if not objects:
            print(path, "", "0.000", "unknown", sep="\t")
        if out:
            boxes = [(o.box, f"{o.label} {o.score:.2f}", colour_of(o.label)) for o in objects]
            make_folder(out)
            # The number keeps apart files of one name, and keeps the originals safe.
            PIL.Image.fromarray(with_boxes(image, boxes)).save(out / f"{number:04}-{path.stem}.png")


def _health_lines(snapshot: Snapshot, values: dict[str, Any]) -> Iterator[str]:
    try:
        classes = Learner.restore(snapshot, resolve_stored(snapshot.settings, values)).health()
    except LearnerError as error:
        yield f"It cannot be checked: {error}"
        return
    for each in classes:
        yield from health_lines(
            each.label, each.summary, [(w.take, w.message) for w in each.warnings]
        )


def _stored_pictures(snapshot: Snapshot, values: dict[str, Any]) -> Iterator[tuple[str, Image]]:
    for take in history_of(snapshot.memory()):
        for kept, pixels in zip(take.outlined, take.pictures, strict=True):
            yield (
                take.label,
                with_outline(pixels, kept.outlined, TAUGHT) if kept.outline else pixels,
            )
    if not snapshot.settings.keeps_features:
        learner = Learner.restore(snapshot, resolve_stored(snapshot.settings, values))
        for label, picture in learner.strategy.pictures():
            yield f"{label}, for training", picture


def _write_contact_sheet(pictures: Iterable[tuple[str, Image]], path: Path) -> int:
    """Class by class, in one picture. Return how many there were. With none, nothing is written."""
    by_class = defaultdict(list)
    for label, picture in pictures:
        by_class[label].append(PIL.Image.fromarray(picture).resize((_CELL - 2, _CELL - 2)))
    if not by_class:
        return 0
    heights = [_TITLE + _CELL * math.ceil(len(group) / _COLUMNS) for group in by_class.values()]
    sheet = PIL.Image.new("RGB", (_CELL * _COLUMNS, sum(heights)), "white")
    top = 0
    for (label, group), height in zip(by_class.items(), heights, strict=True):
        title = f"{label} ({len(group)})"
        draw_text(PIL.ImageDraw.Draw(sheet), 4, top + _TITLE / 2, title, (0, 0, 0), 16)
        for index, cell in enumerate(group):
            row, column = divmod(index, _COLUMNS)
            sheet.paste(cell, (column * _CELL, top + _TITLE + row * _CELL))
        top += height
    sheet.save(path, "PNG")
    return sum(map(len, by_class.values()))
