"""Recognises which layout a data set has, and opens it."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cl_learner.errors import StreamError
from cl_learner.streams import detection
from cl_learner.streams.archives import Archive, is_zip
from cl_learner.streams.layouts import csv_labels, file_lists, folders
from cl_learner.streams.papers import cifar, core50, soda
from cl_learner.streams.stream import Stream, StreamOptions
from cl_learner.streams.synthetic import synthetic_stream


def _is_bag(path: Path) -> bool:
    from cl_learner.streams.bags import is_bag  # Only a bag pays for importing rosbags.

    return is_bag(path)


def _read_bag(path: Path, options: StreamOptions) -> Stream:
    from cl_learner.streams.bags import read_bag

    return read_bag(path, image_topic=options.image_topic, label_topic=options.label_topic)


_Reader = Callable[[StreamOptions], Stream]


def _boxes(path: Path) -> _Reader | None:
    read = detection.recognise(path)
    return (lambda options: read(options).as_stream()) if read else None


def _if(
    recognises: Callable[[Path], bool], read: Callable[[Path, StreamOptions], Stream]
) -> Callable[[Path], _Reader | None]:
    return lambda path: partial(read, path) if recognises(path) else None


class _Layout(NamedTuple):
    name: str
    reader: Callable[[Path], _Reader | None]
    options: tuple[str, ...] = ()


_ANNOTATED = (
    _Layout("a detection set", _boxes, ("boxes_on",)),
    _Layout("a CSV of files and labels", _if(csv_labels.recognises, csv_labels.read)),
)
# The first match wins, so the most particular layouts come first.
_LAYOUTS = (
    _Layout("file lists", _if(file_lists.recognises, file_lists.read)),
    _Layout("pre-cropped Soda10M", _if(soda.recognises_crops, soda.read_crops)),
    _Layout("Soda10M", _if(soda.recognises, soda.read)),
    _Layout("CORe50", _if(core50.recognises, core50.read), ("scenario", "run")),
    _Layout("CIFAR", _if(cifar.recognises, cifar.read), ("scenario",)),
    _Layout("a bag", _if(_is_bag, _read_bag), ("image_topic", "label_topic")),
    *_ANNOTATED,
    _Layout(
        "a folder of classes", _if(folders.recognises, folders.read), ("sessions", "top_folders")
    ),
)


def open_stream(source: str | Path, options: StreamOptions | None = None) -> Stream:
    """Open a folder, archive or bag in any known layout, or the word `synthetic`.

    Apart from a video's frames, no picture is read until a sample's `load` is called.
    """
    options = options or StreamOptions()
    if str(source) == "synthetic":
        _refuse_other_options(options, ("run", "sessions"), "the synthetic stream")
        drawn = synthetic_stream(seed=options.run, sessions=options.sessions or 3)
        return replace(drawn, layout="drawn shapes")
    try:
        return _open_path(Path(source).expanduser(), options)
    except OSError as error:
        raise StreamError(f"{error.filename or source}: {error.strerror or error}") from error


def _open_path(path: Path, options: StreamOptions) -> Stream:
    if not path.exists():
        raise StreamError(f"{path} does not exist")
    if found := _layout_of(path, options):
        layout, read = found
        _refuse_other_options(options, layout.options, layout.name)
        return replace(read(options), layout=layout.name)
    if is_zip(path):
        return _open_zip(path, options)
    known = ", ".join(layout.name for layout in _LAYOUTS)
    raise StreamError(
        f"{path} is in none of the known layouts: {known} (one subfolder each)"
        + folders.unknown_annotations(path)
    )


def _layout_of(path: Path, options: StreamOptions) -> tuple[_Layout, _Reader] | None:
    # Whoever says what the folders are wants them read, whatever annotation files lie in them.
    skipped = _ANNOTATED if options.top_folders and path.is_dir() else ()
    for layout in _LAYOUTS:
        if layout not in skipped and (read := layout.reader(path)):
            return layout, read
    return None


def _open_zip(path: Path, options: StreamOptions) -> Stream:
    archive = Archive(path)
    stream = archive.read(
        lambda top: _open_path(top, options), lambda top: _layout_of(top, options)
    )
    if isinstance(stream, detection.BoxStream):
        return replace(stream.scenes.held_by(archive).as_stream(), layout=stream.layout)
    return archive.stream(stream)


def _refuse_other_options(options: StreamOptions, allowed: tuple[str, ...], layout: str) -> None:
    for field in fields(options):
        if field.name not in allowed and getattr(options, field.name) != field.default:
            raise StreamError(f"the option `{field.name}` does not apply to {layout}")
