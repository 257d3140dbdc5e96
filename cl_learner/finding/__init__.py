"""Derives all that finding needs from the kept pictures, and keeps it in step with the memory.

A detector follows from its own class's pictures, and a picture's examples from that picture. So
neither the order of teaching nor an undo leaves a trace.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import cv2

from cl_learner.blas_threads import one_blas_thread
from cl_learner.detection import detectors
from cl_learner.detection.detector import RECORD_BYTES
from cl_learner.detection.detectors import DRAFT_SCENES, Detectors, Pictures
from cl_learner.detections import is_background
from cl_learner.errors import DamagedError, TrainingError, Warn
from cl_learner.finding import examples, trials
from cl_learner.finding.examples import USUAL_ROWS, Examples
from cl_learner.finding.finder import Finder
from cl_learner.finding.trials import TRIED_PICTURES, Trials
from cl_learner.memory.album import OUTLINE_PREFIX
from cl_learner.memory.lessons import by_take
from cl_learner.memory.memory import Memory
from cl_learner.memory.pictures import Picture
from cl_learner.memory.selection import Selection
from cl_learner.memory.store import Store
from cl_learner.segmentation.kept import KeptOutlines
from cl_learner.segmentation.segmenter import Segmenter
from cl_learner.strategies.base import Strategy

_QUICK_OUTLINES = 4
_OUTLINE_BYTES = 24 * 700
"""Of one class's pictures."""
_MADE_FOR_A_REVIEW = 20
"""After a large merge, the examples of all classes would hold a lesson's result up."""

Kind = Literal["outlines", "examples", "draft", "final", "misses", "lookalikes", "scenes"]


class Task(NamedTuple):
    """Work that is due for one class: its pictures' outlines, the examples that name its boxes,
    its draft or its final detector, a search for its extra pictures that this misses, or one for
    what is not it, in its own pictures or the background's scenes."""

    kind: Kind
    label: str
    urgent: bool = True
    """Whether something that was taught has no effect until it is done."""
    quick: bool = False
    """Whether it takes only a moment."""


class Finding:
    """What it stores only saves time: whatever is missing is made again."""

    def __init__(self, strategy: Strategy, segmenter: Segmenter) -> None:
        self.outlines = KeptOutlines(strategy.memory.album, segmenter)
        self.detectors = Detectors(strategy.settings, strategy.memory, self.outlines)
        products = self.detectors.encoder.products
        self.examples = Examples(strategy.memory, strategy.encoder, self.outlines, products)
        self.trials = Trials(strategy.memory.store, strategy.encoder, self.outlines, self.detectors)
        self._strategy = strategy
        self._memory = strategy.memory
        self._pictures: dict[str, Pictures] = {}
        self._sorted: dict[Selection, tuple[Pictures, set[str]]] = {}
        """What `_sorted_pictures` gave."""
        self._due: list[Task] | None = None
        self._failed: dict[str, Pictures] = {}
        """By class, the pictures that it failed with."""
        self._finder: tuple[Sequence[object], Finder] | None = None
        self.note_changes()

    def note_changes(self) -> None:
        """Call this after every change to the memory. What was removed has no say from now on."""
        memory, self._due = self._memory, None
        earlier, self._sorted, self._pictures = self._sorted, {}, {}
        unoutlined: set[str] = set()
        for label in memory.counts:
            selection = memory.selection(label)
            taught, boxes = earlier.get(selection) or _sorted_pictures(memory, label)
            self._sorted[selection] = taught, boxes
            if taught.main:
                own = [name for e in memory.tracked_takes(label=label) for name in e.pictures]
                self._pictures[label] = replace(taught, tracked=() if is_background(label) else own)
                unoutlined |= boxes
        objects = {label: e for label, e in self._pictures.items() if not is_background(label)}
        wanted = self.detectors.follow(objects)
        wanted += self.examples.follow(self._pictures, unoutlined, self.detectors.records)
        wanted += self.trials.follow(objects)
        wanted += [OUTLINE_PREFIX + name for each in objects.values() for name in each.all]
        erase_records(memory.store, keep=wanted)

    def due(self) -> list[Task]:
        """The urgent tasks first. Of those and of the rest, the last taught class's first."""
        if self._due is None:
            tasks = [task for label in self._pictures for task in self._tasks_of(label)]
            self._due = sorted(tasks, key=self._turn)
        return self._due

    def main_pictures(self, label: str) -> Sequence[str]:
        return self._pictures[label].main

    def without_pictures(self) -> list[str]:
        """These classes can be named in a whole frame, but not found."""
        return [e for e in self._memory.counts if e not in self._pictures and not is_background(e)]

    @one_blas_thread()
    def run(self, task: Task, warn: Warn, give_way: Callable[[], object] = lambda: False) -> None:
        """Outlines and a final detector are paused once `give_way` is true, and stay due."""
        self._due, label = None, task.label
        try:
            match task.kind:
                case "outlines":
                    self._outline(label, warn, give_way)
                case "examples":
                    self.examples.make(label)
                case "draft":
                    self.detectors.fit_draft(label)
                case "final":
                    self.detectors.fit_final(label, give_way)
                case "misses":
                    self.detectors.check(label, give_way)
                    self.note_changes()
                case "lookalikes":
                    self.examples.find_lookalikes(label, self.detectors.search)
                    self.trials.of(label)
                case "scenes":
                    self.examples.search_scenes(label, self.detectors.search)
        except (ArithmeticError, DamagedError, ValueError, cv2.error) as error:
            raise TrainingError(
                f"{label} cannot be found, as no detector can be fitted to its pictures: {error}"
            ) from error

    def finish(self, warn: Warn) -> None:
        """Do all that is due. A class that fails is named once, and holds up no other."""
        for kind in ("outlines", "examples", "final", "misses", "final", "lookalikes", "scenes"):
            for task in self.due():
                pictures = self._pictures[task.label]
                if task.kind == kind and self._failed.get(task.label) != pictures:
                    try:
                        self.run(task, warn)
                    except TrainingError as error:
                        self._failed[task.label] = pictures
                        warn(str(error))

    def examples_of(self, label: str) -> Examples:
        """Those that are ready, after this class's and the last taught few have been made."""
        due = [task for task in self.due() if task.kind in ("outlines", "examples")]
        for task in due:
            if task.label == label or (task.quick and task in due[:_MADE_FOR_A_REVIEW]):
                self.run(task._replace(kind="examples"), lambda _: None)
        return self.examples

    def finder(self) -> Finder:
        """With what is ready. It is the same object until something changes."""
        search, strategy = self.detectors.search, self._strategy
        kernel = self.examples.classifier() if search.detectors else None
        parts = search, kernel, kernel and strategy.classifier()
        if not self._finder or list(map(id, parts)) != list(map(id, self._finder[0])):
            classifier = kernel and strategy.box_classifier(
                kernel, self.examples.was_taught_as_boxes
            )
            self._finder = parts, Finder(search, strategy.encoder, classifier)
        return self._finder[1]

    def record_bytes(self, classes: int) -> int:
        """About what is stored for so many classes."""
        width = self._strategy.encoder.shape[0]
        return classes * (RECORD_BYTES + _OUTLINE_BYTES + 2 * (USUAL_ROWS + TRIED_PICTURES) * width)

    def _without_outlines(self, label: str) -> dict[str, Picture]:
        """By name. A picture that has its examples has had its outline."""
        names = [] if is_background(label) else self.examples.lacking(label)
        needed = filter(self.examples.needs_outline, names)
        pictures = {name: self._memory.album.outlined(name) for name in needed}
        return {name: each for name, each in pictures.items() if each.outline is None}

    def _outline(self, label: str, warn: Warn, give_way: Callable[[], object]) -> None:
        for name in self._without_outlines(label):
            self.outlines.picture(name)
            if give_way():
                break
        names = list(filter(self.examples.needs_outline, self._pictures[label].main))
        done = not self._without_outlines(label)
        if done and (unclear := sum(not self.outlines.picture(name) for name in names)):
            warn(
                f"{unclear} of the {len(names)} pictures of {label} do not help to find it, as no "
                "object stands out in their middle."
            )

    def _tasks_of(self, label: str) -> Iterator[Task]:
        search = self.detectors.search
        if bare := self._without_outlines(label):
            quick = len(bare) <= _QUICK_OUTLINES and not any(e.is_whole for e in bare.values())
            yield Task("outlines", label, quick=quick)
            return
        if self.examples.lacking(label):
            yield Task("examples", label, quick=True)
        if is_background(label):
            searches = self.examples.last_searches(label)
            if any(each is not search for each in searches):
                yield Task("scenes", label, urgent=None in searches)
        elif self.detectors.can_check(label) and self.detectors.unchecked(label):
            yield Task("misses", label, urgent=False)
        elif not self.detectors.is_final(label):
            has_none = label not in search.detectors
            if drafted := has_none and self._strategy.settings.find_scenes > DRAFT_SCENES:
                yield Task("draft", label)
            yield Task("final", label, urgent=has_none and not drafted)
        elif self.examples.lacks_lookalikes(label):
            yield Task("lookalikes", label, urgent=False)

    def _turn(self, task: Task) -> tuple[bool, bool, int]:
        taught = max(lesson.order for lesson in self._memory.by_class[task.label].values())
        # Each new detector would call for another search of the scenes.
        return not task.urgent, task.kind == "scenes" and not task.urgent, -taught


def _sorted_pictures(memory: Memory, label: str) -> tuple[Pictures, set[str]]:
    """Those that a person taught, and which of them must count at once, with no outline."""
    selection, album = memory.selection(label), memory.album
    used = selection.used_pictures
    if is_background(label):
        return Pictures(used), set()
    corrections, singles = set(), set()
    for take in by_take(selection.kept.values()):
        names = set(album.names_of(lesson.id for lesson in take)).intersection(used)
        if take[0].corrects is not None:
            corrections |= names
        elif sum(e.frames for e in take) == 1 and not any(album.picture(n).is_whole for n in names):
            singles |= names
    # A class that is mostly taught one box at a time needs those boxes.
    extra = corrections | (singles if 2 * len(singles) <= len(used) - len(corrections) else set())
    if len(extra) == len(used):
        return Pictures(used), extra
    return Pictures([name for name in used if name not in extra], sorted(extra)), extra


def erase_records(store: Store, keep: Sequence[str] = ()) -> None:
    """With find off nothing keeps them in step, and they would outlive what was forgotten."""
    for name in store.ids("learner") - set(keep):
        if name.startswith((detectors.PREFIX, examples.PREFIX, trials.PREFIX, OUTLINE_PREFIX)):
            store.delete("learner", name)
