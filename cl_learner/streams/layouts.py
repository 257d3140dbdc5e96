"""Recognises which layout a data set has."""

from collections.abc import Callable
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.streams import file_lists
from cl_learner.streams.options import StreamOptions
from cl_learner.streams.stream import Stream
from cl_learner.streams.synthetic import synthetic_stream


def _is_bag(path: Path) -> bool:
    from cl_learner.streams.bags import is_bag  # Only a bag pays for importing rosbags.

    return is_bag(path)


def _read_bag(path: Path, options: StreamOptions) -> Stream:
    from cl_learner.streams.bags import read_bag

    return read_bag(path, image_topic=options.image_topic, label_topic=options.label_topic)


# The first match wins, so the most particular layouts come first.
_LAYOUTS: tuple[tuple[Callable[[Path], bool], Callable[[Path, StreamOptions], Stream]], ...] = (
    (file_lists.recognises, file_lists.read),
    (_is_bag, _read_bag),
)


def open_stream(source: str | Path, options: StreamOptions | None = None) -> Stream:
    """Open a folder, archive or bag in any known layout, or the word `synthetic`.

    No picture is read until a sample's `load` is called.
    """
    options = options or StreamOptions()
    if str(source) == "synthetic":
        return synthetic_stream(seed=options.run, sessions=options.sessions or 3)
    try:
        return _open_path(Path(source).expanduser(), options)
    except OSError as error:
        raise StreamError(f"{error.filename or source}: {error.strerror or error}") from error


def _open_path(path: Path, options: StreamOptions) -> Stream:
    if not path.exists():
        raise StreamError(f"{path} does not exist")
    for recognises, read in _LAYOUTS:
        if recognises(path):
            return read(path, options)
    raise StreamError(
        f"{path} is in no known layout: expected file lists, Soda10M, CORe50, CIFAR, "
        "a bag, or a folder with a subfolder of pictures for each class"
    )
