"""Stores of format version 2, whose description has no `version` and leaves some settings out."""

import json
from collections import Counter
from contextlib import suppress
from typing import Any

from cl_learner.errors import DamagedError, Warn
from cl_learner.memory.checks import MAX_NUMBER, reporting_damage
from cl_learner.memory.identity import DESCRIPTION
from cl_learner.memory.pictures import Picture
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


def migrate(store: Store, source: str, warn: Warn | None = None) -> None:
    """Bring the store to version 3, unless it is there. A node's own store comes with `warn`.

    The changes and the new `version` reach the disk in one commit, so a kill cannot part them.
    """
    if not store.size_of(*DESCRIPTION):
        return
    with reporting_damage(source):
        record = json.loads(store[DESCRIPTION])
        if "version" not in record:
            settings = todays_settings(record["settings"])
            if warn:
                _drop_impossible_pictures(store, warn)
            _convert_lessons(store, _lessons(store), settings["max_class_frames"])
            record |= {"version": 3, "settings": settings}
            store.put(*DESCRIPTION, json.dumps(record).encode())


def todays_settings(stored: dict[str, Any]) -> dict[str, Any]:
    settings = {name: value for name, value in (_LEFT_OUT | stored).items() if name not in _GONE}
    if is_closed_form(settings["strategy"]):
        settings["frozen_features"] = True
    return settings


def _lessons(store: Store) -> dict[str, Any]:
    records = {}
    for name in list(store.ids("lessons")):
        with suppress(DamagedError):  # The store counts it as lost.
            records[name] = json.loads(store["lessons", name])
    return records


def _convert_lessons(store: Store, lessons: dict[str, Any], limit: int) -> None:
    pictured = {name.partition("/")[0] for name in store.ids("pictures")}
    pictured_takes = {lessons[name]["take"] for name in pictured & lessons.keys()}
    frames: Counter[str] = Counter()
    for lesson in lessons.values():
        frames[lesson["label"]] += 0 if lesson["form"] == "sums" else lesson["frames"]
    begun = set()
    for name, lesson in sorted(lessons.items(), key=lambda each: each[1]["order"]):
        # Counting on from a peer's absurd order gave one that could not be read again.
        converted = lesson | {"order": min(lesson["order"], MAX_NUMBER)}
        if (take := (lesson["take"], lesson["label"])) not in begun:
            # A merge could take a class past the limit, and the model then used all of it.
            converted["class_limit"] = min(max(limit, frames[lesson["label"]]), MAX_NUMBER)
            begun.add(take)
        if not lesson["own"] and lesson["take"] not in pictured_takes:
            converted["pictures"] = "withheld"
        if converted != lesson:
            store.put("lessons", name, json.dumps(converted).encode())


def _drop_impossible_pictures(store: Store, warn: Warn) -> None:
    """A merge let them in, and no snapshot that held them could be loaded."""
    for name in list(store.ids("pictures")):
        try:
            with reporting_damage(f"the picture {name}"):
                Picture.checked(store["pictures", name])
        except DamagedError as error:
            store.delete("pictures", name)
            warn(f"{error}. Going on without it.")
