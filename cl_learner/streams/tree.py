"""The files of a set with annotation files, and which part of the set each belongs to."""

import operator
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath

from cl_learner.errors import StreamError
from cl_learner.streams.parts import PARTS
from cl_learner.streams.sources import numbered_lines
from cl_learner.vision.files import is_picture, is_stray, natural_order

_DEPTH = 4


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[Path] = []
        for folder, subfolders, names in os.walk(root, followlinks=True):
            relative = Path(folder).relative_to(root)
            deeper = len(relative.parts) < _DEPTH
            subfolders[:] = [name for name in subfolders if deeper and not is_stray(Path(name))]
            self.files += [Path(folder, name) for name in names if not is_stray(Path(name))]
        self.files.sort(key=natural_order)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    @cached_property
    def pictures(self) -> list[Path]:
        return [path for path in self.files if is_picture(path)]

    def has_picture_named(self, name: str) -> bool:
        return bool(self._pictures_by_name.get(PurePosixPath(name.replace("\\", "/").lower()).name))

    def picture_named(self, name: str, named_in: Path) -> Path | None:
        """Files name their pictures from another folder, another machine, or with no suffix."""
        written = PurePosixPath(name.replace("\\", "/").lower())
        found = self._pictures_by_name.get(written.name) or self._pictures_by_name[written.stem]

        def likeness(path: Path) -> tuple[int, bool, int]:
            own = [part.lower() for part in path.parts]
            return (
                _shared_start(own[::-1], written.parts[::-1]),
                self._part_in_path(path) == self._part_in_path(named_in),
                _shared_start(path.parts, named_in.parts),
            )

        best = sorted(found, key=likeness)[-2:]
        if len(best) == 2 and likeness(best[0]) == likeness(best[1]):
            raise StreamError(f"{named_in}: {name!r:.200} could be {best[0]} or {best[1]}")
        return best[-1] if best else None

    def part_of(self, path: Path) -> str:
        """By the name of a folder, or else by a list such as val.txt."""
        return self._part_in_path(path.parent) or self._listed.get(path.stem.lower(), "train")

    def part_named_by(self, path: Path) -> str:
        return self._part_in_path(path) or "train"

    def part_of_row(self, table: Path, picture: Path) -> str:
        inside = picture.is_relative_to(self.root)
        return (
            self._part_in_path(table) or (inside and self._part_in_path(picture.parent)) or "train"
        )

    def _part_in_path(self, path: Path) -> str:
        words = re.findall("[a-z]+", path.relative_to(self.root).as_posix().lower())
        return next((PARTS[word] for word in reversed(words) if word in PARTS), "")

    @cached_property
    def _pictures_by_name(self) -> defaultdict[str, list[Path]]:
        by_name = defaultdict(list)
        for path in self.pictures:
            by_name[path.name.lower()].append(path)
            by_name[path.stem.lower()].append(path)
        return by_name

    @cached_property
    def _listed(self) -> dict[str, str]:
        listed = {}
        for path in self.with_suffix(".txt"):
            # VOC's other lists, for segmentation and layout, split the pictures in other ways.
            other_task = path.parent.parent.name == "ImageSets" and path.parent.name != "Main"
            if (part := PARTS.get(path.stem.lower())) and not other_task:
                for _, line in numbered_lines(path):
                    name = PurePosixPath(line.replace("\\", "/").lower())
                    listed[name.stem if is_picture(name) else name.name] = part
        return listed


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    return len(list(takewhile(bool, map(operator.eq, first, second))))
