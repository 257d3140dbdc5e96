"""Snapshots and fleet messages of format version 1, turned into those of version 2.

A contribution grew when others were folded into it, so two robots may hold different sizes of one.
Each size becomes a lesson id of its own, and the smaller sizes count as removed. An ordinary merge
then keeps the largest, as version 1 did.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence

import numpy as np

from cl_learner.memory.container import Tree
from cl_learner.memory.exchange import shared_lesson
from cl_learner.memory.identity import DESCRIPTION, Description, Identity, stored_settings
from cl_learner.memory.ids import ORIGIN_PATTERN, IdSet, LessonId, new_id
from cl_learner.memory.lessons import Form, Lesson, to_triangle
from cl_learner.memory.memory import Addition, Changes, Memory
from cl_learner.memory.store import Store
from cl_learner.settings import Recipe, part_of
from cl_learner.storage.checkpoints import write_checkpoint
from cl_learner.storage.migrations.version1_ledger import Ledger, Part, Slot
from cl_learner.storage.migrations.version2 import todays_settings

_SIZES = 2**40
"""A contribution's serial number times this, plus its count, is its lesson's serial number."""
_LATER_SETTINGS = {"keep_pictures": False, "max_class_frames": 10_000}


def snapshot_store(content: Tree, source: str) -> Store:
    description = description_of(content, source)
    if "ledger" in content["state"]:
        return ledger_store(description, ledger_of(content["state"]))
    return network_store(description, content["state"])


def description_of(content: Tree, source: str) -> Description:
    values = todays_settings({**_LATER_SETTINGS, **content["settings"]})
    return Description(stored_settings(values, source), content["fingerprint"])


def ledger_of(state: Tree) -> Ledger:
    ledger = Ledger(state["ledger"])
    ledger.origins, ledger.open_takes = list(state["origins"]), dict(state["takes"])
    return ledger


def ledger_store(description: Description, ledger: Ledger) -> Store:
    return _store(description, Changes(_additions(ledger), removed=_removed(ledger)))


def network_store(description: Description, state: Tree) -> Store:
    """The network's state is today's checkpoint. Its counts stand in for the lessons."""
    counts, before = Counter(state["current"]["counts"]), state["before_take"]
    earlier = Counter(before["counts"]) if before else counts
    takes = [("", earlier), (state["recent_takes"][-1] if before else "", counts - earlier)]
    entries = [(label, take, frames) for take, each in takes for label, frames in each.items()]
    origin = new_id()
    lessons = [
        Lesson(LessonId(origin, order), *entry, form="none", order=order, own=True)
        for order, entry in enumerate(entries)
    ]
    store = _store(description, Changes([Addition(lesson, b"") for lesson in lessons]))
    write_checkpoint(store, state)
    return store


def shared(tree: Tree) -> Tree:
    if "ledger" not in tree:
        return tree
    ledger = Ledger(tree["ledger"])
    names = [
        {"label": held.label, "renames": held.renames, "lessons": _sizes(slot, 0).bounds}
        for slot, held in ledger.contributions.items()
        if held.renames
    ]
    return {
        "identity": identity(tree["identity"]),
        "lessons": [shared_lesson(each.lesson, each.features, []) for each in _additions(ledger)],
        "more": False,
        "removed": _removed(ledger).bounds,
        "names": names,
    }


def identity(old: Identity) -> Identity:
    return {**old, "recipe": Recipe(**part_of(old, Recipe)).recipe_name}


def empty_store(description: Description) -> Store:
    record = {
        "settings": description.settings.model_dump(mode="json"),
        "recipe": description.settings.recipe_name,
        "fingerprint": description.fingerprint,
    }
    return Store([(DESCRIPTION, json.dumps(record).encode())])


def _store(description: Description, changes: Changes) -> Store:
    store = empty_store(description)
    Memory(store).apply(changes)
    return store


def _additions(ledger: Ledger) -> list[Addition]:
    additions = []
    for order, ((origin, serial), held) in enumerate(ledger.contributions.items()):
        if held.parts:
            form, features = _features(held.parts)
            # Any other take may be partly folded, so undoing it would not be exact.
            own = held.take in ledger.open_takes
            lesson = Lesson(
                id=LessonId(_origin(origin), serial * _SIZES + held.count),
                label=held.label,
                take=held.take if own else "",
                frames=held.count,
                form=form,
                order=order,
                renames=held.renames,
                own=own,
            )
            additions.append(Addition(lesson, features))
    return additions


def _removed(ledger: Ledger) -> IdSet:
    """Whatever was seen and is absent, and the smaller sizes of what is held."""
    seen = IdSet(
        {_origin(origin): [0, (last + 1) * _SIZES] for origin, last in ledger.seen.items()}
    )
    standing = IdSet()
    for slot, held in ledger.contributions.items():
        standing |= _sizes(slot, held.count)
    return seen - standing


def _sizes(slot: Slot, least: int) -> IdSet:
    origin, serial = slot
    return IdSet({_origin(origin): [serial * _SIZES + least, (serial + 1) * _SIZES]})


def _features(parts: Sequence[Part]) -> tuple[Form, bytes]:
    rows = [part.statistics["rows"] for part in parts if "rows" in part.statistics]
    if len(rows) == len(parts):
        return "rows", np.concatenate(rows).astype("<f2").tobytes()
    folded = (part.statistics for part in parts if "rows" not in part.statistics)
    sums = [np.concatenate([each["total"], each["gram"]]) for each in folded]
    if rows:
        stacked = np.concatenate(rows, dtype=np.float64)
        sums.append(np.concatenate([stacked.sum(0), to_triangle(stacked.T @ stacked)]))
    return "sums", np.sum(sums, 0).astype("<f8").tobytes()


def _origin(text: str) -> str:
    """Version 1 took any text for an origin."""
    return (
        text if ORIGIN_PATTERN.fullmatch(text) else hashlib.sha256(ascii(text).encode()).hexdigest()
    )
