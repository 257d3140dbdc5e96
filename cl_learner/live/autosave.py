"""A learner whose every change is stored, so that it resumes after any crash."""

import json
import mmap
import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cl_learner.core import Core, Outcome
from cl_learner.disk import storage_errors, sync_folder
from cl_learner.errors import DamagedError, IncompatibleError, LearnerError, StorageError, Warn
from cl_learner.finding import erase_records
from cl_learner.memory.commands import Absorb, Command, EndSession, Forget, Learn, Step, Undo
from cl_learner.memory.identity import Description
from cl_learner.memory.ids import IdSet
from cl_learner.memory.lessons import Lesson, by_take
from cl_learner.memory.memory import Changes, Memory
from cl_learner.memory.store import KINDS, Store
from cl_learner.memory.tracked import TRACKED, undoes
from cl_learner.settings import (
    WEIGHTS_OF,
    MachineSettings,
    Settings,
    part_of,
    resolve,
    resolve_stored,
)
from cl_learner.settings.strategies import is_closed_form
from cl_learner.storage.autosave_files import read_autosave, remove_waiting, write_waiting
from cl_learner.storage.checkpoints import append_step, write_checkpoint
from cl_learner.storage.folder import Folder
from cl_learner.storage.mirror import Mirror
from cl_learner.storage.snapshot import Snapshot
from cl_learner.vision.encoders import Encoder

_MAX_STEP_BYTES = 16 << 20
_MAX_REPLAY_SECONDS = 60.0
_MAX_REPLAY_SECONDS_AT_REST = 5.0
_VERIFIED_AT_ONCE = 1 << 20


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
            case Undo(take, label) if undoes(take, first.take) and label in ("", first.label):
                return True
        return first.id in self.removed

    def traces(self) -> list[bytes]:
        """A file that holds any of it has one of these, whatever its format."""
        match self.command:
            case Undo(name) if name.startswith(TRACKED):
                return [f"/{name}".encode(), json.dumps(name).encode()]
            case Forget(name) | Undo(name):
                return [json.dumps(name).encode(), *map(str.encode, self.removed.bounds)]
        return list(map(str.encode, self.removed.bounds))


class Autosave:
    """When it is not enabled it stores nothing. All but `defer` is for one thread."""

    def __init__(self, folder: Folder, given: Mapping[str, Any], enabled: bool, warn: Warn) -> None:
        self.failure = ""
        """Why the disk is behind the learner, or empty."""
        self._folder = folder
        self._warn = warn
        self._replay_seconds = 0.0
        self._losses_handled = 0
        self._mirror: Mirror | None = None
        self._carried_out: Sequence[Path] = ()
        self._copies = Copies(folder)
        self._erasures: list[Erasure] = []
        folder.tidy()
        if not enabled:
            self.core = Core(resolve(**given))
            return
        strategy = self._strategy_to_resume(given)
        self._mirror = Mirror(folder.autosave_path(strategy), warn)
        with ExitStack() as on_failure:
            on_failure.callback(self._mirror.close)
            self._resume(self._mirror, {**given, "strategy": strategy})
            on_failure.pop_all()

    def apply(self, command: Command) -> Outcome:
        """The change counts at once, and is safe after `commit`."""
        start = time.monotonic()
        outcome = self.core.apply(command)
        if isinstance(command, Undo | Forget):
            self._erasures.append(Erasure(command, outcome.removed))
        elif isinstance(command, Absorb) and outcome.removed:
            self._erasures.append(Erasure(removed=outcome.removed))
        if self._mirror and self.core.strategy.order_matters:
            self._replay_seconds += time.monotonic() - start
            if isinstance(command, Learn):
                append_step(self.core.store, replace(command, pictures=()))
            elif isinstance(command, EndSession):
                append_step(self.core.store, command)
        return outcome

    def erase_in_copies(self, command: Undo | Forget) -> bool:
        """For what the learner no longer has, as after a reset. Return whether a copy has it."""
        if held := self._copies.holding(erasure := Erasure(command)):
            self._erasures.append(erasure)
        return bool(held)

    @property
    def has_unsaved(self) -> bool:
        return self.core.store.has_unsaved or bool(self._erasures)

    def commit(self) -> None:
        """Once this returns, every change so far survives a power cut."""
        try:
            try:
                # Copies first: after a crash between the two, the correction can be made again.
                for erasure in self._erasures:
                    self._copies.rewrite(erasure, self.core.settings)
            finally:
                self._commit_store()
            self._delete_unreadable_copies()
        except StorageError as error:
            self.failure = str(error)
            raise
        self.failure = ""

    def rest(self) -> bool:
        """Use a quiet moment to look for damage. Return whether there is something to commit."""
        if not self._mirror:
            return bool(self.failure)
        self.core.store.verify(_VERIFIED_AT_ONCE)
        if checkpoint_due := self._checkpoint_due(_MAX_REPLAY_SECONDS_AT_REST):
            self._checkpoint()
        return checkpoint_due or self._mirror.found_damage or bool(self.failure)

    def recover(self) -> None:
        """After records were lost, derive the model again from those that are left."""
        core = self.core
        if core.store.lost != self._losses_handled:
            if core.strategy.order_matters:
                self._checkpoint()
            self.core = self._open(core.settings, core.store, core.path, core.encoder)

    def prepare(self, settings: Settings, snapshot: Snapshot | None) -> Core:
        """A solved learner for `replace`, from the snapshot or from nothing."""
        old = self.core.settings
        same_encoder = all(
            getattr(old, name) == getattr(settings, name)
            for name in ("recipe_name", "keeps_features", "weights", "joined_weights", "allow_int8")
        )
        store, path = (snapshot.state, snapshot.path) if snapshot else (Store(), "")
        core = Core(settings, store, path, self.core.encoder if same_encoder else None)
        core.strategy.classifier()
        if core.strategy.checkpoint_due:
            core.checkpoint()
        return core

    def replace(self, core: Core) -> None:
        """If this fails, the present learner stays."""
        if self._mirror:
            # Waiting files that were carried out must be gone before the note of it is.
            self.commit()
            core.store.move_to(self._mirror)
        self.core, self._losses_handled, self._replay_seconds = core, 0, 0.0

    def defer(self, steps: Sequence[Step]) -> None:
        """At shutdown: leave what there is no time for to the next start."""
        if self._mirror and steps:
            write_waiting(self._mirror.folder, steps)

    def close(self) -> None:
        try:
            self.commit()
        finally:
            if self._mirror:
                self._mirror.close()

    def _delete_unreadable_copies(self) -> None:
        """Only after a commit: until then, an earlier format's files may be all that there is."""
        while self._erasures:
            leftovers = self._folder.leftovers(self.core.settings.strategy) if self._mirror else []
            for path in self._copies.delete_unreadable(self._erasures[0], leftovers):
                self._warn(f"{path} was deleted, as it may hold what was undone or forgotten.")
            del self._erasures[0]

    def _commit_store(self) -> None:
        if not self._mirror:
            return
        self.recover()
        if self._checkpoint_due(_MAX_REPLAY_SECONDS):
            self._checkpoint()
        self._folder.keep_locked()
        self.core.store.commit()
        remove_waiting(self._carried_out)
        self._carried_out = []

    def _strategy_to_resume(self, given: Mapping[str, Any]) -> str:
        stored, strategy = self._folder.autosaved_strategies(), resolve(**given).strategy
        if "strategy" not in given and len(stored) == 1:
            return stored[0]
        for other in stored:
            if other != strategy:
                self._warn(
                    f"This is a {strategy} learner. What {other} was taught stays in "
                    f"{self._folder.autosave_path(other)}: resume it with strategy:={other}, or "
                    f"move it over with: cl-learner upgrade {self._folder.autosave_path(other)} "
                    f"--strategy {strategy} --out NEW"
                )
        return strategy

    def _resume(self, mirror: Mirror, given: Mapping[str, Any]) -> None:
        stored = read_autosave(mirror, given, self._warn)
        store, alone = stored.store, len(self._folder.autosaved_strategies()) == 1
        path = str(self._folder.path if alone else mirror.folder)
        description = Description.read(store, path)
        if not (store.ids("lessons") or store.ids("removed") or stored.waiting):
            # Nothing was ever taught, so nothing ties it to its recipe.
            description = None
            for kind in KINDS:
                store.clear(kind)
        settings = resolve_stored(description.settings, given) if description else resolve(**given)
        self.core = self._open(settings, store, path)
        self.core.catch_up(stored.waiting, self._warn)
        stored.note_carried_out()
        self._carried_out = stored.waiting_files
        with suppress(StorageError):
            self.commit()

    def _open(
        self, settings: Settings, store: Store, path: str, encoder: Encoder | None = None
    ) -> Core:
        lost = store.lost
        try:
            core = Core(settings, store, path, encoder)
            core.strategy.classifier()
        except DamagedError:
            if store.lost == lost:
                raise
            return self._open(settings, store, path, encoder)
        if store.lost != self._losses_handled:
            self._warn(
                f"{store.lost - self._losses_handled} records in {path} were damaged in both "
                "files, and are lost. Going on with the rest."
            )
        self._losses_handled = store.lost
        return core

    def _checkpoint_due(self, replay_seconds: float) -> bool:
        store = self.core.store
        most_bytes = max(_MAX_STEP_BYTES, store.snapshot_bytes("checkpoint"))
        return (
            self.core.strategy.checkpoint_due
            or self._replay_seconds > replay_seconds
            or store.snapshot_bytes("steps") > most_bytes
        )

    def _checkpoint(self) -> None:
        self.core.checkpoint()
        self._replay_seconds = 0.0


class Copies:
    """Carries undo and forget into the copies that a node made unasked."""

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
        memory = snapshot.memory()
        for take, lesson in zip(memory.tracked_takes(), _tracked_as_lessons(memory), strict=True):
            if erasure.covers(lesson):
                memory.album.tracked.remove(take)
        takes = by_take(memory.lessons.values())
        leaving = [lesson for take in takes if erasure.covers(take[0]) for lesson in take]
        is_network = not is_closed_form(snapshot.settings.strategy)
        if leaving and not (is_network and _untrained(snapshot, leaving, settings)):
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
        memory = Snapshot.read(path, sys.maxsize).memory()
    except (DamagedError, IncompatibleError):
        return None
    return [take[0] for take in by_take(memory.lessons.values())] + _tracked_as_lessons(memory)


def _tracked_as_lessons(memory: Memory) -> list[Lesson]:
    return [replace(memory.lessons[each.lesson], take=each.id) for each in memory.tracked_takes()]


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
