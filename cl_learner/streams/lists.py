"""The text of a file list: on each line, a picture's path and its class number."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.inputs import Image
from cl_learner.streams.sources import lazy_sample, numbered_lines
from cl_learner.streams.stream import Sample
from cl_learner.vision.files import IMAGE_SUFFIXES

_SUFFIX = "(?:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
# A line with any of these is an entry, be it a broken one, and never a title.
_LIKE_ENTRY = re.compile(rf"{_SUFFIX}|\.[a-z]\w*[\s,;]+[0-9]+$", re.IGNORECASE)
_STRAY = re.compile(r"(^|[/\\])(\._|\.DS_Store|Thumbs\.db)", re.IGNORECASE)
_ENTRY = re.compile(
    rf'"?(?P<path>[^"]+{_SUFFIX})"?(?:[\s,;]+"?(?P<number>[0-9]{{1,9}})"?)?[\s,;]*', re.IGNORECASE
)


@dataclass
class ListReader:
    """Turns the lists of one data set into samples."""

    read_picture: Callable[[str], Image]
    """Takes a path as the lists give it."""
    names: Sequence[str] | None = None
    """By class number. Without them, the number is the name."""
    notes: list[str] = field(default_factory=list)
    """The lines that were passed over, so that none goes unnoticed."""

    def read(self, path: Path, labelled: bool = True) -> list[Sample]:
        samples: list[Sample] = []
        for line_number, line in numbered_lines(path):
            source = f"{path}, line {line_number}"
            if not line.strip(",; \t") or _STRAY.search(line):
                continue
            if not samples and not _LIKE_ENTRY.search(line):
                self.notes.append(f"{path.name}, line {line_number} was taken for a title.")
                continue
            entry = _ENTRY.fullmatch(line)
            if not entry or (labelled and entry["number"] is None):
                wanted = "a picture's path" + (" and a class number" if labelled else "")
                raise StreamError(f"{source}: expected {wanted}, found {line[:200]!r}")
            picture = entry["path"].replace("\\", "/")
            label = self._name(int(entry["number"]), source) if labelled else ""
            samples.append(lazy_sample(label, partial(self.read_picture, picture), source))
        return samples

    def read_sessions(self, paths: Sequence[Path]) -> list[list[Sample]]:
        sessions = [self.read(path) for path in paths]
        for path, session in zip(paths, sessions, strict=True):
            if not session:
                raise StreamError(f"{path} lists no pictures")
        return sessions

    def _name(self, number: int, source: str) -> str:
        if self.names is None:
            return str(number)
        if number >= len(self.names):
            raise StreamError(
                f"{source}: class {number} has no name; "
                f"there are {len(self.names)} names, numbered from 0"
            )
        return self.names[number]


def session_lists(folder: Path, pattern: str = r"train_batch_([0-9]+)_filelist\.txt") -> list[Path]:
    """Return the folder's numbered lists in order, and refuse a gap in their numbers."""
    matches = (re.fullmatch(pattern, path.name, re.IGNORECASE) for path in _entries(folder))
    found = sorted((int(match[1]), match[0]) for match in matches if match)
    for (number, name), (next_number, next_name) in pairwise(found):
        if next_number != number + 1:
            raise StreamError(f"{folder}: a list is missing or doubled from {name} to {next_name}")
    return [folder / name for _, name in found]


def find_entry(folder: Path, name: str) -> Path | None:
    """Return the folder's file or subfolder of that name, in whatever case."""
    return next((path for path in _entries(folder) if path.name.lower() == name.lower()), None)


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []
