"""Moves what was taught to another recipe or strategy, from the kept pictures."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from cl_learner.core import Core
from cl_learner.errors import InputError, Warn
from cl_learner.memory.lessons import Lesson, oldest_first
from cl_learner.memory.memory import Addition, Changes, Memory
from cl_learner.memory.store import Store
from cl_learner.settings import (
    NOT_GIVEN,
    WEIGHTS_OF,
    MachineSettings,
    MemorySettings,
    Settings,
    part_of,
    resolve,
    resolve_stored,
)
from cl_learner.settings.strategies import is_closed_form
from cl_learner.storage.snapshot import Snapshot
from cl_learner.strategies.base import train_missing_classes


@dataclass(frozen=True)
class Upgraded:
    core: Core
    taught: dict[str, int]
    """The original's classes."""
    left_behind: Counter[str]
    """By class, the number of takes that have no picture."""


def target_settings(
    stored: Settings, preset: Mapping[str, Any], overrides: Mapping[str, Any]
) -> Settings:
    """Without a preset the settings stay. The memory's own settings stay either way."""
    if not preset and "strategy" not in overrides:
        return resolve_stored(stored, overrides)
    kept = part_of(stored.model_dump(), MemorySettings)
    return resolve(**{**kept, **preset, **overrides})


def upgrade(
    snapshot: Snapshot,
    settings: Settings,
    warn: Warn,
    progress: Callable[[list[Lesson]], Iterable[Lesson]] = iter,
) -> Upgraded:
    """Lessons keep their ids, so robots that upgrade one by one still count each lesson once."""
    source = _caught_up(snapshot, settings, warn)
    core, stored = Core(settings), snapshot.settings
    same_features = (stored.recipe_name, snapshot.fingerprint) == (
        settings.recipe_name,
        core.strategy.fingerprint,
    )
    closed_form = is_closed_form(settings.strategy)
    same_network = not closed_form and snapshot.description.identity == core.description.identity
    # A network can learn from single frames' features, but not from sums of them.
    usable_forms = {"rows", "sums"} if closed_form else {"rows"}
    usable = settings.keeps_features and all(
        lesson.form in usable_forms for lesson in source.lessons.values()
    )
    whole = same_network or (same_features and usable)

    additions = []
    for lesson in progress(oldest_first(source.lessons.values())):
        pictures = source.album.of(lesson.id)
        if whole:
            views = source.album.views.of(lesson.id)
            additions.append(Addition(lesson, source.features(lesson), pictures, views))
        elif pictures:
            rows = settings.keeps_features
            samples = core.encoder.encode([each.sample() for each in pictures if rows])
            moved = replace(lesson, frames=len(pictures), form="rows" if rows else "none")
            additions.append(Addition(moved, samples.astype("<f2").tobytes(), pictures))
    if source.lessons and not additions:
        raise InputError(f"{snapshot.source} has no pictures of: {', '.join(source.counts)}")

    changes = Changes(additions, removed=source.removed)
    if limit := core.limits.passed(changes):
        raise InputError(f"the upgraded learner would pass {limit}")
    core.memory.apply(changes)
    for take in (each for each in source.tracked_takes() if each.lesson in core.memory.lessons):
        for name in take.pictures:
            core.memory.album.tracked.put(name, source.album.picture(name))
    if same_network:
        _copy_network(source.store, core.store)
        core = Core(settings, core.store)
    train_missing_classes(core.strategy)
    if core.finding:
        core.finding.note_changes()
        core.finding.finish(warn)
    if not settings.keep_pictures:
        core.strategy.classifier()  # Its altered views must be made while there are pictures.
        for lesson_id in core.memory.lessons:
            core.memory.album.erase_pictures(lesson_id)
    return Upgraded(core, source.classes, _left_behind(source, core.memory))


def _caught_up(snapshot: Snapshot, settings: Settings, warn: Warn) -> Memory:
    """The old backbone is loaded only if a stopped node left work to do."""
    if not snapshot.waiting and not snapshot.state.ids("steps"):
        return snapshot.memory()
    stored = snapshot.settings
    given = part_of(settings.model_dump(exclude=set(WEIGHTS_OF.values())), MachineSettings)
    for backbone, weights in WEIGHTS_OF.items():
        same = getattr(stored, backbone) == getattr(settings, backbone)
        if same and getattr(stored, weights) == NOT_GIVEN:
            given |= settings.model_dump(include={backbone, weights})
    core = Core(resolve_stored(stored, given), snapshot.state, snapshot.path)
    core.catch_up(snapshot.waiting, warn)
    return core.memory


def _copy_network(source: Store, target: Store) -> None:
    for name, body in source.read_kind("checkpoint").items():
        target.put("checkpoint", name, body)


def _left_behind(source: Memory, target: Memory) -> Counter[str]:
    moved = {(lesson.label, lesson.take) for lesson in target.lessons.values()}
    taught = dict.fromkeys((lesson.label, lesson.take) for lesson in source.lessons.values())
    return Counter(label for label, take in taught if (label, take) not in moved)
