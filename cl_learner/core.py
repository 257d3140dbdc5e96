"""A memory, and the models derived from it, kept in step. `Learner` and the node are its fronts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from cl_learner.errors import IncompatibleError, InputError, LearnerError, Warn
from cl_learner.finding import Finding, erase_records
from cl_learner.memory.album import TAKE_PICTURES_TO_FIND
from cl_learner.memory.changes import forgetting, learning, moving, renaming, undoing
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.commands import (
    Absorb,
    Command,
    EndSession,
    Forget,
    KeepViews,
    Learn,
    Move,
    Rename,
    Undo,
)
from cl_learner.memory.container import Tree
from cl_learner.memory.exchange import Exchange, Pictures
from cl_learner.memory.identity import Description
from cl_learner.memory.ids import IdSet
from cl_learner.memory.lessons import Form
from cl_learner.memory.limits import Limits, Loss
from cl_learner.memory.memory import Addition, Changes, Memory
from cl_learner.memory.store import KINDS, Store
from cl_learner.memory.tracked import MOST_TRACKED_PICTURES, TRACKED, TrackedTake
from cl_learner.review import Reviewer
from cl_learner.segmentation.kept import KeptOutlines
from cl_learner.segmentation.segmenter import Segmenter
from cl_learner.settings import MachineSettings, Settings, part_of
from cl_learner.storage import migrations
from cl_learner.storage.checkpoints import read_checkpoint, read_steps, write_checkpoint
from cl_learner.storage.snapshot import Snapshot
from cl_learner.storage.snapshot_file import FILE_BYTES
from cl_learner.strategies import strategy_class
from cl_learner.strategies.base import State, train_missing_classes
from cl_learner.vision.encoders import Encoder

_TRACKED_SECONDS = 3600
"""A newer take of the robot's own can push out only one that is so old, or fits would never end."""


@dataclass(frozen=True)
class Outcome:
    """Of a command that was carried out."""

    losses: Sequence[Loss]
    declined: IdSet = field(default_factory=IdSet)
    """The lessons of a merge that did not fit."""
    removed: IdSet = field(default_factory=IdSet)


class Core:
    """For one thread at a time, apart from `encoder` and the classifiers that it gives."""

    def __init__(
        self,
        settings: Settings,
        store: Store | None = None,
        path: str = "",
        encoder: Encoder | None = None,
    ) -> None:
        """Go on from what the store holds, which `path` names. An `encoder` must fit `settings`."""
        self.settings = settings
        self.store = store or Store()
        self.path = path
        source = path or "the snapshot"
        if stored := Description.read(self.store, source):
            # Before any backbone is loaded.
            Description(settings, stored.fingerprint).check(stored.identity, source, path)
        self.encoder = encoder or strategy_class(settings.strategy).open_encoder(settings)
        with reporting_damage(source):
            self.memory = Memory(self.store, settings.max_class_frames)
            self.memory.check_width(self._width)
            state = self._stored_state(stored.settings if stored else settings)
            self.strategy = strategy_class(settings.strategy)(
                settings, self.encoder, self.memory, state
            )
        self.description = Description(settings, self.strategy.fingerprint)
        if stored:
            self.description.check(stored.identity, source, path)
        self.description.write(self.store)
        self.segmenter = Segmenter(settings.threads) if settings.find else None
        self.limits = Limits(self.memory, settings, self._model_bytes)
        self._exchange = self.exchange_of(self.memory)
        if train_missing_classes(self.strategy) or self.store.ids("steps"):
            self.checkpoint()
        self.finding = Finding(self.strategy, self.segmenter) if self.segmenter else None
        self.reviewer = Reviewer(self.strategy, self.finding)
        if settings.find:
            self.memory.album.per_take = TAKE_PICTURES_TO_FIND
        else:
            erase_records(self.store)

    def apply(self, command: Command, within_limits: bool = True) -> Outcome:
        """Carry the command out, or raise and change nothing."""
        if isinstance(command, KeepViews):
            return self._keep_views(command)
        if isinstance(command, Undo) and (tracked := self.tracked_takes(command)):
            return self._drop_tracked(tracked)
        if isinstance(command, Learn):
            changes, losses = self._learning(command)
        else:
            changes, losses = self._changes_for(command), []
        declined = IdSet()
        if within_limits and changes and (limit := self.limits.passed(changes)):
            if not isinstance(command, Absorb):
                raise InputError(f"that would pass {limit}")
            # A limit must not keep a mistake here that was mended elsewhere.
            if not (command.in_part or changes.renamed or self.memory.held_among(changes.removed)):
                raise IncompatibleError(f"merging {command.source} would pass {limit}")
            changes, losses, declined = self.limits.part_that_fits(changes)
        match command:
            case Learn():
                self.strategy.learn(command.samples, command.labels, command.take)
            case EndSession():
                self.strategy.end_session()
            case Undo():
                self.strategy.undo(command.take)
            case Move() if changes:
                self.strategy.move(command.take, command.new)
            case Forget():
                self.strategy.forget(command.label)
            case Rename() if command.old != command.new:
                self.strategy.rename(command.old, command.new)
        losses += [Loss("pictures_dropped", *each) for each in self.memory.apply(changes).items()]
        if self.finding and changes:
            self.finding.note_changes()
        return Outcome(losses, declined, changes.removed)

    def catch_up(self, commands: Sequence[Command], warn: Warn) -> None:
        """Carry out what was accepted before a stop, whatever the limits are now."""
        for command in commands:
            try:
                for loss in self.apply(command, within_limits=False).losses:
                    warn(str(loss))
            except LearnerError as error:
                warn(f"A stored {type(command).__name__} could not be carried out: {error}")
        if commands and self.strategy.order_matters:
            self.checkpoint()

    def tracked_takes(self, undo: Undo) -> list[TrackedTake]:
        """The robot's own takes that it means."""
        is_taught = undo.take in self.memory.by_take
        return [] if is_taught else self.memory.tracked_takes(undo.take, undo.label)

    def room_for_views(self, label: str) -> int:
        """How many more pictures of its own the robot may keep of the class."""
        takes = self.memory.tracked_takes(label=label)
        recent = (each for each in takes if abs(time.time() - each.time) < _TRACKED_SECONDS)
        return max(MOST_TRACKED_PICTURES - sum(len(each.pictures) for each in recent), 0)

    def known_class(self, label: str) -> str:
        if label not in self.strategy.classes:
            raise InputError(f"there is no class named {label!r}")
        return label

    def class_in(self, take: str, label: str) -> str:
        """The label, if the take has that class; with none, the take's only class."""
        if not (labels := self.memory.labels_of(take)):
            raise InputError(f"there is no take {take!r:.80}")
        if label and label not in labels:
            raise InputError(f"the take {take} has nothing of {label!r}")
        if not label and len(labels) > 1:
            raise InputError(f"the take {take} taught {len(labels)} classes: name one of them")
        return label or labels[0]

    def can_move(self, take: str) -> bool:
        if not self.strategy.order_matters:
            return take in self.memory.by_take
        is_last = take in self.strategy.takes and len(self.memory.labels_of(take)) == 1
        return is_last and self.settings.keeps_features

    def checkpoint(self) -> None:
        write_checkpoint(self.store, self.strategy.state())

    def snapshot(self) -> Snapshot:
        """It shares the store, so write or copy it before the next change."""
        self.checkpoint()
        if self.store.snapshot_bytes(*KINDS) < (self.settings.max_snapshot_mb << 20) - FILE_BYTES:
            return Snapshot(self.description, self.store)
        # Settings that were turned on later can derive more than the limit had left room for.
        store = self.store.copy()
        erase_records(store)
        Memory(store).album.erase_derived_views()
        if not self.strategy.order_matters:
            write_checkpoint(store, {})
        return Snapshot(self.description, store)

    @property
    def exchange(self) -> Exchange:
        if self.strategy.order_matters:
            raise IncompatibleError(
                f"the {self.settings.strategy} strategy cannot merge; analytic, ncm and slda can"
            )
        return self._exchange

    def exchange_of(self, memory: Memory) -> Exchange:
        """Of any memory with this learner's identity."""
        outlines = KeptOutlines(memory.album, self.segmenter)
        return Exchange(memory, self.settings, outlines.object_alone, self.strategy.make_views)

    def share(self, inventory: Tree, pictures: Pictures, most_bytes: int | None = None) -> Tree:
        with reporting_damage("the inventory"):
            shared = self.exchange.share(inventory, pictures, most_bytes)
        return {"identity": self.description.identity, **shared}

    @property
    def _width(self) -> int:
        """The features that a lesson holds for each sample."""
        return self.encoder.shape[0] if self.settings.keeps_features else 0

    def _model_bytes(self, more_samples: int, more_classes: int) -> int:
        classes = len(self.memory.counts) + more_classes
        records = self.finding.record_bytes(classes) if self.finding else 0
        return self.strategy.state_bytes(more_samples, more_classes) + records

    def _stored_state(self, stored: Settings) -> State | None:
        state = read_checkpoint(self.store)
        if state is None and self.store.ids("checkpoint"):
            # It is damaged, and the steps that followed it are of no use alone.
            write_checkpoint(self.store, {})
        if not (steps := read_steps(self.store)):
            return state
        # Under the settings of that time, so that the steps give the model that they gave then.
        then = stored.changed(part_of(self.settings.model_dump(), MachineSettings))
        strategy = strategy_class(then.strategy)(then, self.encoder, self.memory, state)
        for step in steps:
            if isinstance(step, Learn):
                strategy.learn(step.samples, step.labels, step.take)
            else:
                strategy.end_session()
        return strategy.state()

    def _learning(self, command: Learn) -> tuple[Changes, list[Loss]]:
        if command.recipe != self.encoder.recipe_name:
            raise InputError(f"these frames were encoded with {command.recipe}")
        self.encoder.checked(command.samples)
        form: Form = "rows" if self._width else "none"
        return learning(self.memory, command, form, self.settings)

    def _keep_views(self, command: KeepViews) -> Outcome:
        memory, lesson = self.memory, self.memory.lessons[command.lesson]
        pictures = command.pictures[: self.room_for_views(lesson.label)]
        # With room to spare, so that they never cost a person a lesson.
        if limit := self.limits.passed_by_half(Addition(lesson, b"", pictures)):
            return Outcome([Loss("views_declined", lesson.label, len(pictures), limit)])
        takes, leaving = memory.tracked_takes(label=lesson.label), []
        while len(pictures) + sum(len(each.pictures) for each in takes) > MOST_TRACKED_PICTURES:
            leaving.append(takes.pop(0))
        memory.album.tracked.add(lesson.id, pictures, time.time())
        return self._drop_tracked(leaving)

    def _drop_tracked(self, takes: list[TrackedTake]) -> Outcome:
        for take in takes:
            self.memory.album.tracked.remove(take)
        if self.finding:
            self.finding.note_changes()
        return Outcome([])

    def _changes_for(self, command: Command) -> Changes:
        memory = self.memory
        match command:
            case Undo():
                return self._undoing(command)
            case Move():
                return self._moving(command)
            case Forget(label):
                return forgetting(memory, self.known_class(label))
            case Rename(old, new) if self.known_class(old) != new:
                return renaming(memory, old, new)
            case Absorb():
                return self._changes_from(command)
        return Changes()

    def _undoing(self, command: Undo) -> Changes:
        take, strategy = command.take, self.strategy
        if take == TRACKED and take not in strategy.takes:
            raise InputError("the robot has made no such takes by itself")
        if take not in strategy.takes:
            raise InputError(
                f"cannot undo {take!r:.80}: it is unknown, already undone, or too far back "
                f"({len(strategy.takes)} can be undone; forget removes a whole class)"
            )
        if command.label:
            self.class_in(take, command.label)
            if strategy.order_matters and len(self.memory.labels_of(take)) > 1:
                raise InputError(f"{self.settings.strategy} can undo only the whole of a take")
        return undoing(self.memory, take, command.label)

    def _moving(self, command: Move) -> Changes:
        old = self.class_in(command.take, command.label)
        if not self.can_move(command.take):
            raise InputError(
                f"{self.settings.strategy} cannot move this take, as it has been trained on it: "
                "only its last, of one class, on a frozen backbone. Undo it or forget the class, "
                "and teach again"
            )
        if old == command.new:
            return Changes()
        return moving(self.memory, command.take, old, command.new)

    def _changes_from(self, command: Absorb) -> Changes:
        exchange = self.exchange
        with reporting_damage(command.source):
            shared = migrations.shared(command.shared)
            self.description.check(shared["identity"], command.source, command.path)
            return exchange.changes_from(shared, self._width)
