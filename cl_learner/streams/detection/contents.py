"""Collects what a reader finds and what it leaves out, and makes a detection set of it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from cl_learner.errors import StreamError
from cl_learner.streams.detection.exif import Tool, upright_scenes
from cl_learner.streams.detection.scenes import (
    SHARES,
    Annotation,
    DetectionSet,
    Scene,
    Size,
    taught_labels,
)
from cl_learner.streams.summary import left_out, listed, spelling_notes
from cl_learner.streams.tree import DEPTH, Tree


class _Frame(NamedTuple):
    scene: Scene
    picture: Path
    part: str
    described_in: str
    tool: Tool


class Contents:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.labels: list[str] = []
        """In the set's own order, where it has one."""
        self.notes: list[str] = []
        self.seen: set[Path] = set()
        """The pictures that are accounted for."""
        self._frames: defaultdict[Path, list[_Frame]] = defaultdict(list)
        self._left_out: defaultdict[str, list[str]] = defaultdict(list)

    def leave_out(self, reason: str, *names: Path | str) -> None:
        self._left_out[reason] += map(self.tree.short, names)

    def part_of(self, picture: Path, file: Path, annotations: Sequence[Annotation]) -> str | None:
        return self.tree.part_of(picture, file, {each.label for each in annotations})

    def add(
        self,
        picture: Path,
        part: str | None,
        annotations: Sequence[Annotation],
        described_in: Path | str,
        size: Size | None = None,
        tool: Tool = Tool.UNKNOWN,
        open_picture: Callable[[], IO[bytes]] | None = None,
    ) -> None:
        """A part of None is one that the lists omit. A size with a 0 in it is not stated."""
        self.seen.add(picture)
        if part is None:
            return self.leave_out("frames on no list such as train.txt", picture)
        for other in self._frames[picture]:
            alike = set(other.scene.annotations) == set(annotations)
            if other.part == (part or "train") and (alike or not annotations):
                return self.leave_out("frames that repeat another", picture)
            both = annotations and other.scene.annotations
            if both and not alike and other.described_in != str(described_in):
                raise StreamError(
                    f"{other.described_in} and {described_in} give different boxes to {picture}. "
                    "A picture is missing, or these are two versions: give the one to read"
                )
        opener = open_picture or (lambda: picture.open("rb"))
        scene = Scene(opener, str(picture), annotations, size if size and min(size) > 0 else None)
        self._frames[picture].append(
            _Frame(scene, picture, part or "train", str(described_in), tool)
        )
        return None

    def as_set(self, layout: str, boxes_on: str | None) -> DetectionSet:
        given = self.tree.given
        frames = [frame for each in self._frames.values() for frame in each]
        self._check_units(frames)
        self._count_unused(frames)
        tools = [frame.tool for frame in frames]
        scenes = upright_scenes([frame.scene for frame in frames], tools, boxes_on, self.notes)
        parts: dict[str, list[Scene]] = {"train": [], "val": [], "test": []}
        for frame, scene in zip(frames, scenes, strict=True):
            parts[frame.part].append(scene)
        train, test = self._split(parts)
        taught = taught_labels(train)
        labels = list(dict.fromkeys([*self.labels, *taught]))
        tested = taught_labels(test)
        self.leave_out("classes without a box", *(n for n in labels if n not in taught | tested))
        notes = list(dict.fromkeys(self.notes))
        notes += [note for why, names in self._left_out.items() for note in left_out(why, names)]
        if not taught:
            raise StreamError(
                " ".join([f"{given}, read as {layout}, has no box to teach.", *notes])
            )
        if untaught := [label for label in tested if label not in taught]:
            notes.append(f"Only the test frames have: {listed(untaught, 50)}.")
        labels = [label for label in labels if label in taught]
        summary = (
            f"Read as {layout}: {len(labels)} classes, {len(train)} frames to teach and "
            f"{len(test)} to test."
        )
        name = given.name if given.is_dir() else given.stem
        return DetectionSet(name, labels, train, test, [summary, *notes, *spelling_notes(labels)])

    def _check_units(self, frames: list[_Frame]) -> None:
        in_pixels = [frame for frame in frames if frame.scene.size != SHARES]
        boxes = [each.box for f in in_pixels for each in f.scene.annotations if not each.ignored]
        if boxes and all(max(box) <= 1 for box in boxes):
            raise StreamError(
                f"{in_pixels[0].described_in}: the boxes must be in pixels, and these are in "
                "shares of the picture, from 0 to 1"
            )

    def _count_unused(self, frames: list[_Frame]) -> None:
        for frame in frames:
            for each in frame.scene.annotations:
                if each.ignored:
                    why = "marked as a crowd or as difficult" if min(each.box[2:]) else "of no size"
                    self.leave_out(f"boxes {why}", frame.picture)
        self.leave_out(
            "pictures that are not annotated or not listed", *self.tree.pictures_beside(self.seen)
        )
        self.leave_out(f"folders more than {DEPTH} deep", *self.tree.too_deep)

    def _split(self, parts: dict[str, list[Scene]]) -> tuple[list[Scene], list[Scene]]:
        """What to teach and what to test on. No frame is in both."""
        train = parts["train"]
        for part in ("test", "val"):
            both = {scene.source for scene in train} & {scene.source for scene in parts[part]}
            if taught_labels(rest := [scene for scene in train if scene.source not in both]):
                train = rest
                self.leave_out(f"from teaching, as they are {part} frames too", *sorted(both))
            else:
                parts[part] = [scene for scene in parts[part] if scene.source not in both]
                self.leave_out(f"from the {part} frames, as they are taught", *sorted(both))
        test, spare = parts["test"], parts["val"]
        if taught_labels(test):
            why = "validation frames, as there are test frames"
        else:
            test, spare, why = spare, test, "test frames, as none has a box"
        self.leave_out(why, *(scene.source for scene in spare))
        # One part alone, whatever its name, is there to be taught.
        return (train, test) if train else (test, [])
