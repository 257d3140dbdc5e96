"""Reading one strategy's folder in `autosave/`, of any format version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cl_learner.disk import set_aside, storage_errors, sync_folder, write_atomically
from cl_learner.errors import DamagedError, Warn
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.commands import Command, Step, step_from_record, step_record
from cl_learner.memory.container import pack, unpack
from cl_learner.memory.ids import new_id
from cl_learner.memory.store import Store
from cl_learner.storage import migrations
from cl_learner.storage.mirror import FILE_NAMES, Mirror

WAITING_PATTERN = "waiting-*.steps"

_VERIFIED_AT_START = 16 << 20
_DONE = ("learner", "waited")
"""The names of the waiting files that were carried out, in case deleting them was cut off."""


@dataclass(frozen=True)
class Stored:
    store: Store
    waiting: Sequence[Command]
    """To be carried out, in order, on what the store holds."""
    waiting_files: Sequence[Path] = ()

    def note_carried_out(self) -> None:
        if self.waiting_files:
            self.store.put(*_DONE, " ".join(path.name for path in self.waiting_files).encode())


def has_autosave(folder: Path) -> bool:
    return any((folder / name).exists() for name in FILE_NAMES) or migrations.has_autosave(folder)


def read_autosave(mirror: Mirror, given: Mapping[str, Any], warn: Warn) -> Stored:
    """Writes nothing until the store is committed."""
    commands: list[Command] = []
    if mirror.exists:
        store = Store.open(mirror)
        store.verify(_VERIFIED_AT_START)
    else:
        store, commands = migrations.read_autosave(mirror.folder, given, warn)
        store.keep_in(mirror)
    migrations.migrate(store, str(mirror.folder), warn)
    done = store[_DONE].decode().split() if store.size_of(*_DONE) else []
    files = sorted(mirror.folder.glob(WAITING_PATTERN))
    for path in files:
        if path.name not in done:
            commands += _read_waiting(path, warn, mirror.writable)
    return Stored(store, commands, files)


def write_waiting(folder: Path, steps: Sequence[Step]) -> None:
    """Apart from the store, which a slow command may still be changing."""
    number = len(list(folder.glob(WAITING_PATTERN)))
    data = pack({"steps": [step_record(step) for step in steps]})
    write_atomically(folder / f"waiting-{number:04}-{new_id()}.steps", data, private=True)


def remove_waiting(files: Sequence[Path]) -> None:
    for path in files:
        with storage_errors(f"remove {path}"):
            path.unlink(missing_ok=True)
            if path.parent.exists():
                sync_folder(path.parent)


def _read_waiting(path: Path, warn: Warn, writable: bool) -> list[Step]:
    try:
        with storage_errors(f"read {path}"), reporting_damage(str(path)):
            return list(map(step_from_record, unpack(path.read_bytes(), str(path))["steps"]))
    except DamagedError as error:
        warn(f"{error}. It is kept as {set_aside(path) if writable else path}.")
        return []
