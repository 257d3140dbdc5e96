"""Reading a data set's files, with errors that say where the fault lies."""

import io
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

from pydantic import BaseModel, ValidationError

from cl_learner.errors import InputError, StreamError
from cl_learner.inputs import Image, check_label
from cl_learner.streams.stream import Sample
from cl_learner.vision.files import is_stray_name, natural_order

MAX_BYTES = 256 << 20
START_BYTES = 1 << 20
_XML_ERRORS = (ElementTree.ParseError, ValueError, LookupError)

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    check_file_size(path, limit)
    return read_start(path, -1)


def read_start(path: Path, characters: int) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(characters)
    except UnicodeDecodeError as error:
        raise not_utf_8(path) from error
    except OSError as error:
        raise StreamError(f"{path}: {error.strerror}") from error
    if "\0" in text:
        raise not_utf_8(path)
    return text


def not_utf_8(path: Path) -> StreamError:
    return StreamError(f"{path} is not UTF-8 text; save it again as UTF-8")


def first_bytes(path: Path, count: int = START_BYTES) -> bytes:
    """Enough to tell a file's format. Its keys are ASCII, so a stray file need not be decoded."""
    with path.open("rb") as file:
        return file.read(count)


def check_file_size(path: Path, limit: int) -> None:
    if path.is_file() and path.stat().st_size > limit:
        raise StreamError(f"{path} is over the limit of {limit >> 20} MB")


def read_json(path: Path, model: type[Model], tool: str, limit: int = MAX_BYTES) -> Model:
    source = f"{path} is not in {tool}'s format"
    try:
        return validated(model, json.loads(read_text(path, limit)), source)
    except (ValueError, RecursionError) as error:
        raise StreamError(f"{source}: {error}") from error


def read_xml(path: Path, limit: int = MAX_BYTES) -> ElementTree.Element:
    """With each tag in lower case, and without its namespace."""
    check_file_size(path, limit)
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except _XML_ERRORS as error:
        raise StreamError(f"{path} is not valid XML: {error}") from error
    for element in root.iter():
        element.tag = _plain(element.tag)
    return root


def xml_root(path: Path) -> str | None:
    """The first tag, or None if the file is broken before it."""
    start = io.BytesIO(first_bytes(path, 1 << 14).lstrip())
    try:
        return _plain(next(ElementTree.iterparse(start, ["start"]))[1].tag)
    except _XML_ERRORS:
        return None


def _plain(tag: str) -> str:
    return tag.rpartition("}")[2].lower()


def validated(model: type[Model], fields: Any, source: str) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise StreamError(f"{source}: expected named fields, in braces") from None
        fault = (
            "is missing" if first["type"] == "missing" else f"cannot hold {first['input']!r:.80}"
        )
        raise StreamError(f"{source}: `{first['loc'][0]}` {fault}") from None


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
    except (InputError, StreamError) as error:
        message = str(error)
        named = message if message.startswith(source) else f"{source}: {message}"
        raise StreamError(named) from error


def find_entry(folder: Path, name: str) -> Path | None:
    """Return the folder's file or subfolder of that name, in whatever case."""
    return next((path for path in entries(folder) if path.name.lower() == name.lower()), None)


def entries(folder: Path) -> list[Path]:
    """In natural order, without strays. What is not a folder has none."""
    found = folder.iterdir() if folder.is_dir() else ()
    return sorted((path for path in found if not is_stray_name(path.name)), key=natural_order)
