"""The autosave files. Snapshot N plus journal N equals snapshot N + 1."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from cl_learner.errors import DamagedError, StorageError
from cl_learner.storage.files import PARTIAL_SUFFIX, storage_errors
from cl_learner.storage.folder import SUFFIX, damaged_name, set_aside
from cl_learner.storage.journal import Entry, read_journal
from cl_learner.storage.snapshot import Snapshot

_JOURNAL = ".journal"


class Generations:
    def __init__(self, path: Path, warn: Callable[[str], object]) -> None:
        self.path = path
        self._warn = warn
        self.found_damage = False

    def snapshot_path(self, number: int) -> Path:
        return self.path / f"{number:08}{SUFFIX}"

    def journal_path(self, number: int) -> Path:
        return self.path / f"{number:08}{_JOURNAL}"

    def newest_number(self) -> int:
        return max([0, *self._numbers(SUFFIX), *self._numbers(_JOURNAL)])

    def newest_intact(self, limit_mb: int) -> tuple[int, Snapshot | None]:
        for number in reversed(self._numbers(SUFFIX)):
            path = self.snapshot_path(number)
            try:
                return number, Snapshot.read(path, limit_mb)
            except DamagedError as error:
                self.found_damage = True
                with suppress(StorageError):
                    path = set_aside(path)
                self._warn(f"{error}. It is kept as {path}. Resuming from what came before it.")
        return 0, None

    def entries_since(self, first: int) -> Iterator[Entry]:
        for number in self._numbers(_JOURNAL):
            if number >= first:
                yield from self._entries(self.journal_path(number))

    def prune(self, keep: int) -> None:
        """Keep the newest snapshots, and the journals that lead on from them."""
        oldest = self._numbers(SUFFIX)[-keep:][0]
        old = [self.snapshot_path(n) for n in self._numbers(SUFFIX) if n < oldest]
        old += [self.journal_path(n) for n in self._numbers(_JOURNAL) if n < oldest]
        with storage_errors(f"tidy {self.path}"):
            for path in [*old, *self.path.glob(f".*{PARTIAL_SUFFIX}")]:
                path.unlink()

    def _entries(self, path: Path) -> Iterator[Entry]:
        lost = 0
        for entry in read_journal(path):
            if entry is None:
                lost += 1
            else:
                yield entry
        if lost:
            self.found_damage = True
            # A copy, as the intact entries are needed until a new snapshot holds them.
            with suppress(OSError):
                path = Path(shutil.copy(path, damaged_name(path)))
            self._warn(
                f"Skipped {lost} cut or damaged journal entries. The file is kept as {path}."
            )

    def _numbers(self, suffix: str) -> list[int]:
        return sorted(int(path.stem) for path in self.path.glob("[0-9]" * 8 + suffix))
