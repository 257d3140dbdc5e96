"""Stores of format version 2, whose description has no `version` and leaves some settings out."""

import json
from typing import Any

from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.identity import DESCRIPTION
from cl_learner.memory.store import Store
from cl_learner.settings import MachineSettings
from cl_learner.settings.strategies import is_closed_form

_LEFT_OUT: dict[str, Any] = {
    "adapter_lr": 0.01,
    "adapter_size": 0,
    "allow_int8": False,
    "altered_views": 0,
    "crop_padding": 0,
    "find": False,
    "find_scenes": 44,
    "find_size": 640,
    "frozen_features": False,
    "joined_backbone": "",
    "novelty_rule": "distance",
    "passes": 1,
    "reject_share": 0.1,
    "replay_batch": 0,
}
"""What it meant by a setting's absence. Version 1 had none of these."""
_GONE = {"undo_takes", "undo_frames", *MachineSettings.model_fields}


def migrate(store: Store, source: str) -> None:
    """Bring the store to version 3, unless it is there.

    The changes and the new `version` reach the disk in one commit, so a kill cannot part them.
    """
    if not store.size_of(*DESCRIPTION):
        return
    with reporting_damage(source):
        record = json.loads(store[DESCRIPTION])
        if "version" not in record:
            record |= {"version": 3, "settings": _convert(record["settings"], store)}
            store.put(*DESCRIPTION, json.dumps(record).encode())


def todays_settings(stored: dict[str, Any]) -> dict[str, Any]:
    settings = {name: value for name, value in (_LEFT_OUT | stored).items() if name not in _GONE}
    if is_closed_form(settings["strategy"]):
        settings["frozen_features"] = True
    return settings


def _convert(stored: dict[str, Any], store: Store) -> dict[str, Any]:
    """Version 3's settings, from the stored ones. Records that must change are changed here."""
    return todays_settings(stored)
