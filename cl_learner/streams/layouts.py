"""Recognises which layout a data set has."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

from cl_learner.errors import StreamError
from cl_learner.streams import (
    cifar,
    core50,
    csv_labels,
    detection,
    file_lists,
    folders,
    soda,
    soda_crops,
)
from cl_learner.streams.options import StreamOptions
from cl_learner.streams.stream import Stream
from cl_learner.streams.synthetic import synthetic_stream


def _is_bag(path: Path) -> bool:
    from cl_learner.streams.bags import is_bag  # Only a bag pays for importing rosbags.

    return is_bag(path)


def _read_bag(path: Path, options: StreamOptions) -> Stream:
    from cl_learner.streams.bags import read_bag

    return read_bag(path, image_topic=options.image_topic, label_topic=options.label_topic)


def _read_boxes(path: Path, options: StreamOptions) -> Stream:
    return detection.open_detection_set(path).as_stream()


class _Layout(NamedTuple):
    name: str
    recognises: Callable[[Path], bool]
    read: Callable[[Path, StreamOptions], Stream]
    options: tuple[str, ...] = ()


# The first match wins, so the most particular layouts come first.
_LAYOUTS = (
    _Layout("file lists", file_lists.recognises, file_lists.read),
    _Layout("pre-cropped Soda10M", soda_crops.recognises, soda_crops.read),
    _Layout("Soda10M", soda.recognises, soda.read),
    _Layout("CORe50", core50.recognises, core50.read, ("scenario", "run")),
    _Layout("CIFAR", cifar.recognises, cifar.read, ("scenario",)),
    _Layout("a bag", _is_bag, _read_bag, ("image_topic", "label_topic")),
    _Layout("a detection set", detection.is_detection_set, _read_boxes),
    _Layout("a CSV of files and labels", csv_labels.recognises, csv_labels.read),
    _Layout("a folder of classes", folders.recognises, folders.read, ("sessions", "top_folders")),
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


def is_detection_source(source: str | Path) -> bool:
    """Whether `open_stream` would read it as a detection set. Soda10M has COCO files too."""
    path = Path(source).expanduser()
    matches = (layout for layout in _LAYOUTS if path.exists() and layout.recognises(path))
    return (first := next(matches, None)) is not None and first.read is _read_boxes


def _open_path(path: Path, options: StreamOptions) -> Stream:
    if not path.exists():
        raise StreamError(f"{path} does not exist")
    for layout in _LAYOUTS:
        if layout.recognises(path):
            _refuse_other_options(options, layout.options, layout.name)
            return replace(layout.read(path, options), layout=layout.name)
    known = ", ".join(layout.name for layout in _LAYOUTS)
    raise StreamError(f"{path} is in none of the known layouts: {known} (one subfolder each)")


def _refuse_other_options(options: StreamOptions, allowed: tuple[str, ...], layout: str) -> None:
    for field in fields(options):
        if field.name not in allowed and getattr(options, field.name) != field.default:
            raise StreamError(f"the option `{field.name}` does not apply to {layout}")
