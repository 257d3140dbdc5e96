"""A folder of pictures for each class, with or without session, train and test folders."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.streams.lists import find_entry
from cl_learner.streams.options import StreamOptions
from cl_learner.streams.sources import class_name, lazy_sample
from cl_learner.streams.stream import Sample, Stream
from cl_learner.vision.files import image_files, is_image_name, is_stray, natural_order, read_image

_SESSION_NAME = re.compile(
    r"(session|sess|s|day|week|batch|exp|experience|task)?[-_ ]?[0-9]+([-_ ].*)?", re.IGNORECASE
)


def recognises(folder: Path) -> bool:
    return any(
        is_image_name(path.relative_to(folder))
        for subfolder in _subfolders(folder)
        for path in subfolder.rglob("*")
    )


def read(folder: Path, options: StreamOptions) -> Stream:
    train = _part(folder, "train") or folder
    val = _part(folder, "val")
    test = _part(folder, "test") or val
    # In a plain folder of classes, `unknown` is a class like any other.
    unknown = find_entry(folder, "unknown") if test or train != folder else None
    parts = [path for path in _subfolders(train) if path not in (test, unknown, val)]
    if parts and all(map(_is_session, parts)):
        if options.sessions:
            raise StreamError(f"{train} has session folders, so `sessions` does not apply")
        sessions = [_flat(_classes(_subfolders(part))) for part in parts]
        notes = []
    else:
        sessions = _cut(_classes(parts), options.sessions or 1)
        notes = _nesting_notes(parts)
    if loose := _own_pictures(train):
        notes.append(f"{len(loose)} pictures outside any class folder were left out.")
    stream = Stream(
        folder.resolve().name,
        [session for session in sessions if session],
        _flat(_classes(_subfolders(test))) if test else [],
        _samples("", unknown) if unknown else [],
        notes,
    )
    _check_classes(stream, folder)
    return stream


def _subfolders(folder: Path) -> list[Path]:
    found = [path for path in folder.iterdir() if path.is_dir()] if folder.is_dir() else []
    return sorted((path for path in found if not is_stray(Path(path.name))), key=natural_order)


def _own_pictures(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if is_image_name(Path(path.name))]


def _part(folder: Path, name: str) -> Path | None:
    """A `train` folder that holds only pictures is a class: a train can be photographed too."""
    path = find_entry(folder, name)
    return path if path and _subfolders(path) else None


def _is_session(folder: Path) -> bool:
    return bool(_SESSION_NAME.fullmatch(folder.name)) and not _own_pictures(folder)


def _samples(label: str, folder: Path) -> list[Sample]:
    files = image_files(folder)
    return [lazy_sample(label, partial(read_image, path), str(path)) for path in files]


def _classes(folders: list[Path]) -> list[list[Sample]]:
    return [_samples(class_name(folder.name, ascii(str(folder))), folder) for folder in folders]


def _flat(groups: Iterable[list[Sample]]) -> list[Sample]:
    return [sample for group in groups for sample in group]


def _cut(classes: list[list[Sample]], count: int) -> list[list[Sample]]:
    """Give each session the next part of every class."""
    if count > max(map(len, classes), default=count) > 0:
        raise StreamError(f"no class has enough pictures for {count} sessions")

    def part(samples: list[Sample], index: int) -> list[Sample]:
        start, end = (-(-len(samples) * edge // count) for edge in (index, index + 1))
        return samples[start:end]

    return [_flat(part(samples, index) for samples in classes) for index in range(count)]


def _nesting_notes(classes: list[Path]) -> list[str]:
    nested = [folder.name for folder in classes if _subfolders(folder)]
    if not nested:
        return []
    return [
        f"{nested[0]!r} was read as one class, with all its subfolders. If it is a session, name "
        "the session folders session_1, session_2 and so on."
    ]


def _check_classes(stream: Stream, folder: Path) -> None:
    taught = {sample.label for session in stream.sessions for sample in session}
    if not taught:
        raise StreamError(f"{folder} has no class folder with pictures to learn")
    if stream.test and taught.isdisjoint(sample.label for sample in stream.test):
        raise StreamError(
            f"{folder}: no test class, such as {stream.test[0].label!r}, is among the training "
            f"classes, such as {min(taught)!r}. Session folders need names like session_1"
        )
