"""Reading a data set's files, with errors that say where the fault lies."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from cl_learner.errors import InputError, StreamError
from cl_learner.inputs import Image, check_label
from cl_learner.streams.stream import Sample


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise StreamError(f"{path} is not UTF-8 text; save it again as UTF-8") from error
    except OSError as error:
        raise StreamError(f"{path}: {error.strerror}") from error
    if "\0" in text:
        raise StreamError(f"{path} is not UTF-8 text; save it again as UTF-8")
    return text


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    """Return the stripped lines that are neither blank nor `# comments`, numbered from 1."""
    lines = enumerate((line.strip() for line in read_text(path).split("\n")), start=1)
    return [(number, line) for number, line in lines if line and line.split()[0] != "#"]


def class_name(text: object, source: str) -> str:
    try:
        return check_label(text)
    except InputError as error:
        raise StreamError(f"{source}: {error}") from error


def lazy_sample(label: str, read: Callable[[], Image], source: str) -> Sample:
    """Return a sample that reports a bad picture as a StreamError that names `source`."""
    return Sample(label, partial(_load, read, source), source)


def _load(read: Callable[[], Image], source: str) -> Image:
    try:
        return read()
    except InputError as error:
        message = str(error)
        named = message if message.startswith(source) else f"{source}: {message}"
        raise StreamError(named) from error
