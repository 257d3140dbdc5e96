"""Opens whatever a user points at: a snapshot, or the folder of a stopped node."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from cl_learner.errors import DamagedError, StorageError
from cl_learner.memory.autosave_files import has_autosave, read_autosave
from cl_learner.memory.folder import AUTOSAVE, Folder
from cl_learner.memory.identity import Description
from cl_learner.memory.mirror import Mirror, Warn
from cl_learner.memory.snapshot import Snapshot
from cl_learner.settings import MachineSettings, part_of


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
