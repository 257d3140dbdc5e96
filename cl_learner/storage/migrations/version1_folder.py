"""A node's autosave of format version 1: numbered snapshots, each with a journal of later changes.

The files are only read.
"""

import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cl_learner.disk import storage_errors
from cl_learner.errors import DamagedError, Warn
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.commands import Command, EndSession, Forget, Learn, Rename, Undo
from cl_learner.memory.container import Tree, unpack
from cl_learner.memory.ids import new_id
from cl_learner.memory.store import Store
from cl_learner.settings import Recipe, part_of, resolve
from cl_learner.settings.strategies import is_closed_form
from cl_learner.storage.migrations import version1
from cl_learner.storage.migrations.version1_ledger import Ledger

_SNAPSHOTS, _JOURNALS = ("[0-9]" * 8 + suffix for suffix in (".safetensors", ".journal"))
FILE_PATTERNS = (_SNAPSHOTS, _JOURNALS, "home")

_DEFAULTS = {
    "allow_int8": False,
    "altered_views": 0,
    "keep_pictures": False,
    "novelty_rule": "distance",
    "shrinkage": 1.0,
}
_UNDO_WINDOW = {"undo_takes": 100, "undo_frames": 5000}
"""The settings that decided when lessons were folded, with their defaults."""
_MARK = b"CLJOURNL"
_HEADER = struct.Struct("<8sQ")

Operation = tuple[str, Tree]
"""A journal entry: its name and its arguments."""


def has_autosave(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in (_SNAPSHOTS, _JOURNALS))


def read_autosave(
    folder: Path, given: Mapping[str, Any], warn: Warn
) -> tuple[Store, list[Command]]:
    """Return the records, and the journalled commands that only a network can carry out."""
    source = str(folder)
    with storage_errors(f"read {folder}"), reporting_damage(source):
        first, content = _newest_intact_snapshot(folder, warn)
        journals = [path for path in sorted(folder.glob(_JOURNALS)) if path.stem >= first]
        entries = [entry for path in journals for entry in _entries(path, warn)]
        identities = [arguments for operation, arguments in entries if operation == "identity"]
        if not content and not identities:
            return Store(), []
        stated = content or _presumed(folder, identities[0], given)
        description = version1.description_of(stated, source)
        for identity in identities:
            description.check(version1.identity(identity), f"a journal in {folder}")
        if is_closed_form(description.settings.strategy):
            empty: Tree = {"seen": {}, "contributions": []}
            ledger = version1.ledger_of(content["state"]) if content else Ledger(empty)
            _replay(ledger, entries, stated["settings"])
            return version1.ledger_store(description, ledger), []
        if content:
            store = version1.network_store(description, content["state"])
        else:
            store = version1.empty_store(description)
        commands = (_command(*entry, description.settings.recipe_name) for entry in entries)
        return store, [command for command in commands if command]


def _newest_intact_snapshot(folder: Path, warn: Warn) -> tuple[str, Tree | None]:
    for path in sorted(folder.glob(_SNAPSHOTS), reverse=True):
        try:
            return path.stem, unpack(path.read_bytes(), str(path))
        except DamagedError as error:
            warn(f"{error}. Resuming from what came before it.")
    return "", None


def _presumed(folder: Path, identity: Tree, given: Mapping[str, Any]) -> Tree:
    """With every snapshot damaged, a journal still names the recipe; the rest is as given."""
    then = {"strategy": identity["strategy"], "frozen_features": False, **part_of(identity, Recipe)}
    values = resolve(**{**_DEFAULTS, **given, **then}).model_dump() | _UNDO_WINDOW
    # Nobody can give the window any more, but damage seldom hits these few bytes.
    for path in sorted(folder.glob(_SNAPSHOTS)):
        for name, number in re.findall(rb'"(undo_takes|undo_frames)": (\d+)', path.read_bytes()):
            values[name.decode()] = int(number)
    return {"settings": values, "fingerprint": identity["backbone weights"]}


def _entries(path: Path, warn: Warn) -> Iterator[Operation]:
    data, position, lost = path.read_bytes(), 0, 0
    while 0 <= position < len(data):
        start = position + _HEADER.size
        try:
            _, length = _HEADER.unpack_from(data, position)
            entry = unpack(data[start : start + length], str(path))
        except (DamagedError, struct.error):
            lost += 1
            position = data.find(_MARK, position + 1)
        else:
            yield entry["operation"], entry["arguments"]
            position = start + length
    if lost:
        warn(f"Skipped {lost} cut or damaged entries of {path}.")


def _replay(ledger: Ledger, entries: list[Operation], settings: Tree) -> None:
    takes, frames = (settings[name] for name in _UNDO_WINDOW)
    ledger.origins = ledger.origins or [new_id()]
    for operation, arguments in entries:
        if operation == "absorb":
            ledger.absorb(Ledger(arguments["shared"]["ledger"]))
        elif operation in ("branch", "learn", "undo", "forget", "rename"):
            getattr(ledger, operation)(**arguments)
        if operation == "learn":
            ledger.fold(takes, frames, arguments["samples"].shape[1])


def _command(operation: str, arguments: Tree, recipe: str) -> Command | None:
    match operation:
        case "learn":
            samples, labels, take = (arguments[name] for name in ("samples", "labels", "take"))
            return Learn(samples, labels, take, recipe, time=0.0)
        case "end_session":
            return EndSession()
        case "undo":
            return Undo(arguments["take"])
        case "forget":
            return Forget(arguments["name"])
        case "rename":
            return Rename(arguments["old"], arguments["new"])
    return None
