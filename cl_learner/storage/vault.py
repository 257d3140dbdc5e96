"""A learner whose every change is journalled, so that it resumes after any crash."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cl_learner.errors import LearnerError, StorageError
from cl_learner.learner import Learner, new_id
from cl_learner.settings import Settings
from cl_learner.storage.files import storage_errors, write_atomically
from cl_learner.storage.generations import Generations
from cl_learner.storage.journal import Entry, Journal
from cl_learner.storage.snapshot import Snapshot, check_identity

KEPT_GENERATIONS = 3
_MIN_JOURNAL_BYTES = 16 << 20
_MAX_REPLAY_SECONDS = 60.0

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "learn": Learner.learn_encoded,
    "end_session": Learner.end_session,
    "undo": Learner.undo,
    "forget": Learner.forget,
    "rename": Learner.rename,
    "absorb": Learner.absorb,
    "branch": Learner.branch,
    "identity": lambda learner, **theirs: check_identity(learner.identity, theirs, "the journal"),
}


class Vault:
    """With no path it stores nothing. All but `defer` is for one thread."""

    def __init__(
        self, settings: Settings, path: Path | None, warn: Callable[[str], object]
    ) -> None:
        self.settings = settings
        self.failure = ""
        """Why the disk is behind the learner, or empty."""
        self._generations = Generations(path, warn) if path else None
        self._journal: Journal | None = None
        self._journal_lock = threading.RLock()
        self._snapshot_bytes = 0
        self._replay_seconds = 0.0
        self._changed = False
        self._deferred = False
        self.learner = self._resume(self._generations, warn) if self._generations else self._fresh()
        if self._generations:
            self._begin_run(self._generations)

    def apply(self, operation: str, **arguments: Any) -> None:
        """Change the learner. If the disk fails the change stands, and `commit` raises."""
        start = time.monotonic()
        _OPERATIONS[operation](self.learner, **arguments)
        self._replay_seconds += time.monotonic() - start
        self._log({"operation": operation, "arguments": arguments})

    def defer(self, operation: str, **arguments: Any) -> None:
        """At shutdown: leave a change that there is no time for to the next start."""
        with self._journal_lock:
            self._deferred = True
            self._log({"operation": operation, "arguments": arguments})
            if self._journal:
                self._journal.sync()

    def commit(self) -> None:
        """Once this returns, every change so far survives a power cut."""
        if not self._generations:
            return
        with self._journal_lock:
            try:
                if self._journal:
                    self._journal.sync()
            except StorageError as error:
                self._fail(error)
            if not self._journal:
                self.checkpoint()

    def compact(self) -> None:
        """Write a snapshot once the journal outweighs one, or would be slow to replay."""
        if self._journal and (
            self._journal.size > max(_MIN_JOURNAL_BYTES, self._snapshot_bytes)
            or self._replay_seconds > _MAX_REPLAY_SECONDS
        ):
            self.checkpoint()

    def checkpoint(self, keep: int = KEPT_GENERATIONS) -> None:
        with self._journal_lock:
            if not self._generations or self._deferred:
                return
            try:
                self._write_generation(self._generations, keep)
            except StorageError as error:
                self._fail(error)
                raise

    def replace(self, snapshot: Snapshot | None) -> None:
        """Continue from the snapshot, or from nothing."""
        learner = Learner.restore(snapshot, self.settings) if snapshot else self._fresh()
        learner.branch(new_id(), sole_heir=False)
        learner.strategy.classifier()
        previous, self.learner = self.learner, learner
        try:
            self.checkpoint(keep=1)
        except StorageError:
            self.learner = previous
            raise
        # Earlier generations belong to another learner, so this one needs a spare of its own.
        with suppress(StorageError):
            self.checkpoint()

    def close(self) -> None:
        try:
            if self._changed:
                self.checkpoint()
        finally:
            self._close_journal()

    def _fresh(self) -> Learner:
        return Learner(**self.settings.model_dump())

    def _resume(self, generations: Generations, warn: Callable[[str], object]) -> Learner:
        number, snapshot = generations.newest_intact(self.settings.max_snapshot_mb)
        learner = Learner.restore(snapshot, self.settings) if snapshot else self._fresh()
        start = time.monotonic()
        for entry in generations.entries_since(number):
            try:
                _OPERATIONS[entry["operation"]](learner, **entry["arguments"])
            except LearnerError as error:
                if entry["operation"] == "identity":
                    raise
                warn(f"A journalled {entry['operation']} could not be repeated: {error}")
            self._changed |= entry["operation"] not in ("identity", "branch")
        self._replay_seconds = time.monotonic() - start
        return learner

    def _begin_run(self, generations: Generations) -> None:
        # A copied folder, or a cloned card in another robot, must not sign as the original.
        home, sole_heir = generations.path / "home", False
        with suppress(OSError):
            sole_heir = home.read_bytes() == _place(generations.path)
        number = generations.newest_number()
        try:
            if generations.snapshot_path(number).is_file() and not generations.found_damage:
                self._open_journal(generations, number)
        except StorageError as error:
            self._fail(error)
        changed = self._changed
        self.apply("branch", origin=new_id(), sole_heir=sole_heir)
        self._changed = changed
        with suppress(StorageError):
            self.commit()
            if not sole_heir:
                write_atomically(home, _place(generations.path))

    def _write_generation(self, generations: Generations, keep: int) -> None:
        if self._journal:
            self._journal.sync()
        number = generations.newest_number() + 1
        self.learner.save(generations.snapshot_path(number))
        self._open_journal(generations, number)
        self.failure, self._changed, self._replay_seconds = "", False, 0.0
        generations.prune(keep)

    def _open_journal(self, generations: Generations, number: int) -> None:
        self._close_journal()
        with storage_errors(f"read {generations.path}"):
            self._snapshot_bytes = generations.snapshot_path(number).stat().st_size
        self._journal = Journal(generations.journal_path(number))
        self._journal.append({"operation": "identity", "arguments": self.learner.identity})

    def _log(self, entry: Entry) -> None:
        with self._journal_lock:
            self._changed = True
            try:
                if self._journal:
                    self._journal.append(entry)
            except StorageError as error:
                self._fail(error)

    def _fail(self, error: StorageError) -> None:
        """A journal with a gap is of no use: only a new snapshot mends it."""
        self.failure = str(error)
        self._close_journal()

    def _close_journal(self) -> None:
        if self._journal:
            self._journal.close()
        self._journal = None


def _place(path: Path) -> bytes:
    return f"{uuid.getnode():x} {path.stat().st_ino} {path}".encode()
