"""File lists in CORe50's style, one a session: on each line, a picture's path and class number."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.inputs import Image
from cl_learner.streams.sources import class_name, entries, find_entry, lazy_sample, numbered_lines
from cl_learner.streams.stream import Sample, Stream, StreamOptions
from cl_learner.vision.files import IMAGE_SUFFIXES, read_image

_SUFFIX = "(?:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
# A line with any of these is an entry, be it a broken one, and never a title.
_LIKE_ENTRY = re.compile(rf"{_SUFFIX}|\.[a-z]\w*[\s,;]+[0-9]+$", re.IGNORECASE)
_STRAY = re.compile(r"(^|[/\\])(\._|\.DS_Store|Thumbs\.db)", re.IGNORECASE)
_ENTRY = re.compile(
    rf'"?(?P<path>[^"]+{_SUFFIX})"?(?:[\s,;]+"?(?P<number>[0-9]{{1,9}})"?)?[\s,;]*', re.IGNORECASE
)


def recognises(folder: Path) -> bool:
    return bool(session_lists(folder))


def read(folder: Path, options: StreamOptions) -> Stream:
    pictures = find_entry(folder, "images") or folder

    def read_picture(relative: str) -> Image:
        beside_lists = not (pictures / relative).exists() and (folder / relative).exists()
        return read_image((folder if beside_lists else pictures) / relative)

    labels = find_entry(folder, "labels.txt")
    reader = ListReader(read_picture, _read_names(labels) if labels else None)
    sessions = reader.read_sessions(session_lists(folder))
    test_list = find_entry(folder, "test_filelist.txt")
    test = reader.read(test_list) if test_list else []
    unknown_list = find_entry(folder, "unknown_filelist.txt")
    unknown = reader.read(unknown_list, labelled=False) if unknown_list else []
    used = {sample.label for samples in (*sessions, test) for sample in samples}
    if reader.names and reader.names[-1] not in used:
        # A title cannot be told from a name, but it leaves the last name over.
        reader.notes.append(
            f"No list uses the last name in labels.txt, {reader.names[-1]!r}. If "
            f"{reader.names[0]!r} is a title, every class is misnamed: start that line with '# '."
        )
    return Stream(folder.resolve().name, sessions, test, unknown, reader.notes)


def _read_names(path: Path) -> list[str]:
    """Return the class names, one a line, in the order of their numbers."""
    lines: dict[str, int] = {}
    for number, line in numbered_lines(path):
        name = class_name(line, f"{path}, line {number}")
        if name in lines:
            raise StreamError(f"{path}, line {number}: {name!r} is on line {lines[name]} too")
        lines[name] = number
    return list(lines)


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
    matches = (re.fullmatch(pattern, path.name, re.IGNORECASE) for path in entries(folder))
    found = sorted((int(match[1]), match[0]) for match in matches if match)
    for (number, name), (next_number, next_name) in pairwise(found):
        if next_number != number + 1:
            raise StreamError(f"{folder}: a list is missing or doubled from {name} to {next_name}")
    return [folder / name for _, name in found]
