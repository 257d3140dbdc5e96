"""Writes a result file whole or not at all."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from cl_learner.errors import StorageError


def write_file(path: Path, text: str, encoding: str = "utf-8") -> None:
    draft = path.with_name(f"{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A folder's name, and so a stream's, need not be valid Unicode.
        draft.write_bytes(text.encode(encoding, errors="replace"))
        draft.replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error


def write_csv(path: Path, lines: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, line) for line in lines)
    # Excel takes a CSV file for UTF-8 only if it has the byte order mark.
    write_file(path, text.getvalue(), "utf-8-sig")


def _inert(cell: object) -> object:
    """A leading quote stops a spreadsheet from running a label such as `=1+1` as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell
