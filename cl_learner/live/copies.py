"""Carries undo and forget into the copies that a node made unasked. On the trainer's thread."""

import json
import mmap
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cl_learner.core import Core
from cl_learner.disk import storage_errors, sync_folder
from cl_learner.errors import DamagedError, IncompatibleError, LearnerError
from cl_learner.finding import erase_records
from cl_learner.memory.commands import Forget, Undo
from cl_learner.memory.ids import IdSet
from cl_learner.memory.lessons import Lesson, by_take
from cl_learner.memory.memory import Changes
from cl_learner.settings import WEIGHTS_OF, MachineSettings, Settings, part_of, resolve_stored
from cl_learner.settings.strategies import is_closed_form
from cl_learner.storage.checkpoints import write_checkpoint
from cl_learner.storage.folder import Folder
from cl_learner.storage.snapshot import Snapshot


@dataclass(frozen=True)
class Erasure:
    """The lessons that were removed, and the command that did it, if it was given here."""

    command: Undo | Forget | None = None
    removed: IdSet = field(default_factory=IdSet)

    def covers(self, first: Lesson) -> bool:
        """Whether the take with that first lesson goes. No limit ever removes a first lesson."""
        match self.command:
            case Forget(label) if first.label == label:
                return True
            case Undo(take, label) if first.take == take and label in ("", first.label):
                return True
        return first.id in self.removed

    def traces(self) -> list[bytes]:
        """A file that holds any of it has one of these, whatever its format."""
        match self.command:
            case Forget(name) | Undo(name):
                return [json.dumps(name).encode(), *map(str.encode, self.removed.bounds)]
        return list(map(str.encode, self.removed.bounds))


class Copies:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._takes: dict[tuple[Path, int], list[Lesson] | None] = {}
        """The first lesson of each take, by file and time, so that each file is read once."""

    def holding(self, erasure: Erasure) -> list[Path]:
        """The snapshots that have something of it."""
        return [path for path, takes in self._index() if any(map(erasure.covers, takes or ()))]

    def rewrite(self, erasure: Erasure, settings: Settings) -> None:
        for path in self.holding(erasure):
            with suppress(DamagedError):  # Since it was indexed; it is then deleted as unreadable.
                self._rewrite(path, erasure, settings)
            self._takes = {key: takes for key, takes in self._takes.items() if key[0] != path}

    def delete_unreadable(self, erasure: Erasure, leftovers: list[Path]) -> list[Path]:
        """Nothing can be taken out of these, so they go whole. Return those that went."""
        unreadable = [path for path, takes in self._index() if takes is None] + leftovers
        with storage_errors(f"erase in {self._folder.path}"):
            deleted = [path for path in unreadable if _mentions(path, erasure.traces())]
            for path in deleted:
                path.unlink()
                sync_folder(path.parent)
        return deleted

    def _index(self) -> list[tuple[Path, list[Lesson] | None]]:
        with storage_errors(f"read {self._folder.path}"):
            keys = [(path, path.stat().st_ctime_ns) for path in self._folder.replaced()]
        self._takes = {
            key: self._takes[key] if key in self._takes else _first_lessons(key[0]) for key in keys
        }
        return [(path, takes) for (path, _), takes in self._takes.items()]

    def _rewrite(self, path: Path, erasure: Erasure, settings: Settings) -> None:
        snapshot = Snapshot.read(path, sys.maxsize)
        takes = by_take(snapshot.memory().lessons.values())
        leaving = [lesson for take in takes if erasure.covers(take[0]) for lesson in take]
        is_network = not is_closed_form(snapshot.settings.strategy)
        if not (is_network and _untrained(snapshot, leaving, settings)):
            # All that was derived from them goes too, and is made again when the file is loaded.
            snapshot.memory().apply(Changes(removed=IdSet.of(each.id for each in leaving)))
            write_checkpoint(snapshot.state, {})
        erase_records(snapshot.state)
        with storage_errors(f"write {path}"):
            before = path.stat()
            snapshot.write(path)
            # It keeps its place among the copies, of which the oldest goes first.
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _first_lessons(path: Path) -> list[Lesson] | None:
    try:
        lessons = Snapshot.read(path, sys.maxsize).memory().lessons.values()
    except (DamagedError, IncompatibleError):
        return None
    return [take[0] for take in by_take(lessons)]


def _untrained(snapshot: Snapshot, lessons: list[Lesson], settings: Settings) -> bool:
    """Whether the snapshot's network could give these up, and keep the rest of its training."""
    ids = {each.id for each in lessons}
    machine = part_of(settings.model_dump(exclude=set(WEIGHTS_OF.values())), MachineSettings)
    try:
        core = Core(resolve_stored(snapshot.settings, machine), snapshot.state, snapshot.path)
        for take in {each.take for each in lessons} & set(core.strategy.takes):
            if core.memory.by_take[take].keys() <= ids:
                core.apply(Undo(take))
        for label, members in list(core.memory.by_class.items()):
            if members.keys() <= ids:
                core.apply(Forget(label))
    except LearnerError:
        return False
    core.checkpoint()
    return not ids & core.memory.lessons.keys()


def _mentions(path: Path, traces: Iterable[bytes]) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(trace) >= 0 for trace in traces)
