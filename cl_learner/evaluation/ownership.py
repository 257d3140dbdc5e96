"""Tells a report's own files from a user's files of the same names."""

import re
from pathlib import Path

from cl_learner.errors import StorageError

_OUR_STARTS = {
    "results.json": rb'\{\s*"stream": .*\n\s*"valid": ',
    "results.csv": rb"\xef\xbb\xbfstream,row,",
    "per_class.csv": rb"\xef\xbb\xbfstream,row,",
    "report.html": rb"(?s)<!doctype html>.*<title>.*cl_learner.*</title>",
}


def check_report_folder(folder: Path) -> None:
    """Raise unless a report there would replace nothing but an earlier report."""
    if folder.exists() and not folder.is_dir():
        raise StorageError(f"cannot write the report into {folder}, which is not a folder")
    for name, start in _OUR_STARTS.items():
        if (path := folder / name).is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if not re.match(start, file.read(4096)):
                    raise StorageError(
                        f"{path} is not from an earlier report, and would be overwritten; "
                        "choose another folder"
                    )
