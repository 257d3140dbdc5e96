"""A node's `snapshot_dir`: locked, and closed to names that lead out of it."""

import fcntl
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, get_args

from cl_learner.disk import (
    PARTIAL_PATTERN,
    damaged_name,
    make_folder,
    make_private,
    remove_abandoned_partials,
    storage_errors,
    sync_folder,
    unique_stamp,
    write_atomically,
)
from cl_learner.errors import DamagedError, InputError, StorageError, Warn
from cl_learner.memory.identity import Description
from cl_learner.settings import MachineSettings, StrategyName, part_of
from cl_learner.storage import migrations, snapshot_file
from cl_learner.storage.autosave_files import WAITING_PATTERN, has_autosave, read_autosave
from cl_learner.storage.mirror import FILE_NAMES, JOURNAL_SUFFIX, Mirror
from cl_learner.storage.snapshot import Snapshot

SUFFIX = ".safetensors"
DEFAULT_NAME = f"snapshot{SUFFIX}"
MAX_NAME_BYTES = 200
MAX_SNAPSHOTS = 200
MAX_REPLACED = 20
AUTOSAVE = "autosave"
MAP_FOLDER = "object_map"

_PAUSED = f"{AUTOSAVE}/paused"
_STAMP = "[0-9]" * 8 + "-" + "[0-9]" * 6 + "-" + "[0-9a-f]" * 4
_REPLACED = f"replaced-{_STAMP}{SUFFIX}"
_AUTOSAVE_FILES = (*FILE_NAMES, WAITING_PATTERN, *migrations.FILE_PATTERNS)


def default_folder(node_name: str) -> Path:
    """`node_name` is fully qualified, so each namespace gets its own folder."""
    ros_home = Path(os.environ.get("ROS_HOME") or Path.home() / ".ros")
    return ros_home / "cl_learner" / node_name.strip("/")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self._lock = self._take_lock()

    def __enter__(self) -> "Folder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def keep_locked(self) -> None:
        """Make the folder again, if someone has deleted it."""
        with suppress(OSError):
            if os.path.samestat(os.fstat(self._lock), self.path.stat()):
                return
        lock = self._take_lock()
        os.close(self._lock)
        self._lock = lock

    def autosave_path(self, strategy: str) -> Path:
        return self.path / AUTOSAVE / strategy

    def autosaved_strategies(self) -> list[str]:
        return [name for name in get_args(StrategyName) if has_autosave(self.autosave_path(name))]

    @property
    def is_paused(self) -> bool:
        return (self.path / _PAUSED).exists()

    def note_pause(self, is_paused: bool) -> None:
        path = self.path / _PAUSED
        with storage_errors("keep that over a restart"):
            if is_paused:
                write_atomically(path, b"", private=True)
            elif path.exists():
                path.unlink()
                sync_folder(path.parent)

    def tidy(self) -> None:
        """Remove what killed writers left, and close to other users what was stored openly."""
        autosaves = list(map(self.autosave_path, get_args(StrategyName)))
        for folder in (self.path, *autosaves):
            remove_abandoned_partials(folder)
        own = {*self.own_files(), self.path / AUTOSAVE, self.path / MAP_FOLDER, *autosaves}
        # A folder that has other uses too is left as its owner set it.
        for path in own | ({self.path} if own.issuperset(self.path.iterdir()) else set()):
            make_private(path)

    def save(
        self, name: str, snapshot: Snapshot, supersedes: Callable[[Snapshot], bool]
    ) -> tuple[Path, Path | None]:
        """Return the file's path, and where the file of that name went if it had to be kept."""
        self.keep_locked()
        path, kept = self.snapshot_path(name), None
        if not path.exists():
            self.check_room()
            snapshot.write(path)
            return path, None
        try:
            if not supersedes(Snapshot.read(path, snapshot.settings.max_snapshot_mb)):
                kept = self._replaced_path()
        except DamagedError:
            kept = damaged_name(path)
        snapshot.write(path, keep_former_as=kept)
        if kept and kept.match(_REPLACED):
            self.bound_replaced(kept)
        return path, kept

    def snapshot_path(self, name: str) -> Path:
        path = self._inside(name)
        return path if path.suffix == SUFFIX else self._inside(path.name + SUFFIX)

    def check_room(self) -> None:
        """Raise unless there is room for one more snapshot."""
        named = [file for file in self.path.glob(f"*{SUFFIX}") if not file.match(_REPLACED)]
        if len(named) >= MAX_SNAPSHOTS:
            raise StorageError(f"{self.path} holds {MAX_SNAPSHOTS} snapshots; delete some")

    def save_replaced(self, snapshot: Snapshot) -> Path:
        self.keep_locked()
        snapshot.write(path := self._replaced_path())
        return path

    def bound_replaced(self, newest: Path) -> None:
        """One goes for each that comes, so a folder that already holds more is not emptied."""
        with suppress(OSError):
            newest.touch()
            others = [path for path in self.replaced() if path != newest]
            if len(others) >= MAX_REPLACED:
                min(others, key=lambda path: path.stat().st_mtime_ns).unlink()

    def replaced(self) -> list[Path]:
        return sorted(self.path.glob(_REPLACED))

    def leftovers(self, strategy: str) -> list[Path]:
        """What that autosave no longer reads: damaged files, and those of an earlier format."""
        folder = self.autosave_path(strategy)
        patterns = [f"*.damaged-{_STAMP}", *migrations.FILE_PATTERNS]
        return sorted({path for each in patterns for path in folder.glob(each) if path.is_file()})

    def read(self, name: str, limit_mb: int) -> Snapshot:
        path = self._inside(name)
        path = path if path.is_file() else self.snapshot_path(name)
        # What a reset put aside comes back, even if the limit had been lowered under it.
        return Snapshot.read(path, sys.maxsize if path.match(_REPLACED) else limit_mb)

    def own_files(self) -> list[Path]:
        """All that a learner has stored here, and nothing else."""
        found = [path for path in self.path.glob(f"*{SUFFIX}") if snapshot_file.is_container(path)]
        for pattern in (_REPLACED, f"*{SUFFIX}.damaged-{_STAMP}", PARTIAL_PATTERN, _PAUSED):
            found += self.path.glob(pattern)
        patterns = [PARTIAL_PATTERN, *(name + JOURNAL_SUFFIX for name in FILE_NAMES)]
        patterns += [*_AUTOSAVE_FILES, *(f"{name}.damaged-{_STAMP}" for name in _AUTOSAVE_FILES)]
        for strategy in get_args(StrategyName):
            found += (p for each in patterns for p in self.autosave_path(strategy).glob(each))
        return sorted({path for path in found if path.is_file()})

    def erase(self, files: list[Path]) -> None:
        with storage_errors(f"erase in {self.path}"):
            for path in files:
                path.unlink()
        autosaves = map(self.autosave_path, get_args(StrategyName))
        for folder in (*autosaves, self.path / AUTOSAVE, self.path / MAP_FOLDER):
            with suppress(OSError):
                folder.rmdir()

    def close(self) -> None:
        os.close(self._lock)

    def _take_lock(self) -> int:
        with storage_errors(f"open the folder {self.path}"):
            make_folder(self.path)
            lock = os.open(self.path, os.O_RDONLY)
            try:
                # The kernel releases it however the process ends, so it cannot go stale.
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(lock)
                raise StorageError(
                    f"another learner is using {self.path}: stop it first, or choose another "
                    "snapshot_dir"
                ) from None
        return lock

    def _replaced_path(self) -> Path:
        return self.path / f"replaced-{unique_stamp()}{SUFFIX}"

    def _inside(self, name: str) -> Path:
        name = name or DEFAULT_NAME
        fits = name.isprintable() and len(Path(name).name.encode()) <= MAX_NAME_BYTES
        path = Path(os.path.realpath(self.path / name)) if fits and len(name) < 4096 else None
        if path is None or path.parent != self.path:
            raise InputError(
                f"{name!r:.80} is not a file name, of at most {MAX_NAME_BYTES} bytes, "
                f"inside {self.path}"
            )
        return path


def read_stored(path: Path, given: Mapping[str, Any], warn: Warn) -> Snapshot:
    """`given` are the user's settings. The result is in RAM; the disk is not changed."""
    if not path.is_dir():
        machine = MachineSettings(**part_of(given, MachineSettings))
        return Snapshot.read(path, machine.max_snapshot_mb)
    path = path.resolve()
    names_strategy = path.parent.name == AUTOSAVE and has_autosave(path)
    with Folder(path.parents[1] if names_strategy else path) as folder:
        autosave = path if names_strategy else _only_autosave(folder)
        with closing(Mirror(autosave, warn, writable=False)) as mirror:
            stored = read_autosave(mirror, given, warn)
            store = stored.store.copy()
            if mirror.found_damage:
                warn(f"{autosave} has damage; {stored.store.lost} records could not be read.")
    if not (description := Description.read(store, str(path))):
        raise DamagedError(f"{autosave} is damaged: its settings cannot be read")
    return Snapshot(description, store, str(path), stored.waiting)


def _only_autosave(folder: Folder) -> Path:
    paths = list(map(folder.autosave_path, folder.autosaved_strategies()))
    if not paths:
        raise StorageError(f"{folder.path} is neither a snapshot nor a node's folder")
    if len(paths) > 1:
        choices = ", ".join(map(str, paths))
        raise StorageError(f"{folder.path} holds several learners; name one of {choices}")
    return paths[0]
