"""A learner whose every change is stored, so that it resumes after any crash."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from cl_learner.core import Core, Outcome
from cl_learner.errors import DamagedError, StorageError, Warn
from cl_learner.live.copies import Copies, Erasure
from cl_learner.memory.commands import Absorb, Command, EndSession, Forget, Learn, Step, Undo
from cl_learner.memory.identity import Description
from cl_learner.memory.store import KINDS, Store
from cl_learner.settings import Settings, resolve, resolve_stored
from cl_learner.storage.autosave_files import read_autosave, remove_waiting, write_waiting
from cl_learner.storage.checkpoints import append_step
from cl_learner.storage.folder import Folder
from cl_learner.storage.mirror import Mirror
from cl_learner.storage.snapshot import Snapshot
from cl_learner.vision.encoders import Encoder

_MAX_STEP_BYTES = 16 << 20
_MAX_REPLAY_SECONDS = 60.0
_MAX_REPLAY_SECONDS_AT_REST = 5.0
_VERIFIED_AT_ONCE = 1 << 20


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
