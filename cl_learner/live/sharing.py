"""Lessons that leave or enter in bulk: snapshots, and a fleet's pulls. On the trainer's thread."""

from dataclasses import dataclass
from pathlib import Path

from cl_learner.errors import IncompatibleError, InputError, StorageError
from cl_learner.live.autosave import Autosave
from cl_learner.live.context import Context
from cl_learner.live.teacher import Teacher
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.commands import Absorb
from cl_learner.memory.container import FORMAT_VERSION, Tree, pack, unpack_with_version
from cl_learner.memory.exchange import Pictures, pictures_to_give, pictures_to_merge
from cl_learner.memory.ids import IdSet, LessonId
from cl_learner.settings import Settings, resolve_stored
from cl_learner.storage.folder import Folder
from cl_learner.storage.snapshot import Snapshot

ANSWER_BYTES = 4 << 20
"""A pull comes in parts of about this size, so that neither side is held up for long."""


@dataclass(frozen=True)
class Saved:
    path: Path
    message: str


class Snapshots:
    def __init__(
        self, context: Context, autosave: Autosave, folder: Folder, teacher: Teacher
    ) -> None:
        self._teacher = teacher
        self._context = context
        self._autosave = autosave
        self._folder = folder

    def save(self, name: str) -> Saved:
        path, kept = self._folder.save(name, self._autosave.core.snapshot(), self._supersedes)
        return Saved(path, f"Saved {path}.{_kept_note(kept)}")

    def load(self, name: str) -> str:
        self._teacher.end_streamed_take()
        snapshot = self._read(name)
        # Each strategy has its own autosave, and finding its own topics, so a node keeps to both.
        own = self._autosave.core.settings
        given = {**self._context.given, "strategy": own.strategy, "find": own.find}
        if own.find:
            given["keep_pictures"] = True
        note = self._replace(resolve_stored(snapshot.settings, given), snapshot)
        return f"Loaded {len(self._autosave.core.strategy.classes)} classes.{note}"

    def reset(self) -> str:
        self._teacher.end_streamed_take()
        return "The learner is empty." + self._replace(self._autosave.core.settings, None)

    def merge(self, name: str) -> str:
        core, snapshot = self._autosave.core, self._read(name)
        inventory = core.exchange.inventory()
        pictures = pictures_to_merge(
            self._context.options.fleet_pictures, core.settings, snapshot.settings
        )
        # Before its pictures are encoded in vain.
        core.description.check(snapshot.identity, snapshot.source, snapshot.path)
        with reporting_damage(snapshot.source):
            shared = core.exchange_of(snapshot.memory()).share(inventory, pictures)
        shared["identity"] = snapshot.identity
        losses = self._autosave.apply(Absorb(shared, snapshot.source, snapshot.path)).losses
        self._context.diagnostics.note_losses(losses)
        merged = f"Merged: there are {len(core.strategy.classes)} classes."
        return " ".join([merged, *map(str, losses)])

    def _read(self, name: str) -> Snapshot:
        return self._folder.read(name, self._autosave.core.settings.max_snapshot_mb)

    def _replace(self, settings: Settings, snapshot: Snapshot | None) -> str:
        old = self._autosave.core
        new = self._autosave.prepare(settings, snapshot)
        kept = self._folder.save_replaced(old.snapshot()) if old.strategy.classes else None
        try:
            self._autosave.replace(new)
        except StorageError:
            if kept:
                # The copy is needless once the learner that stays is on disk again.
                self._autosave.commit()
                kept.unlink()
            raise
        if kept:
            self._folder.bound_replaced(kept)
        return _kept_note(kept)

    def _supersedes(self, former: Snapshot) -> bool:
        """Whether each lesson of that snapshot is still held here, or was removed on purpose."""
        core = self._autosave.core
        lessons = IdSet.of(map(LessonId.parse, former.state.ids("lessons")))
        same = former.identity == core.description.identity
        return not lessons or (same and not lessons - core.memory.known)


def _kept_note(kept: Path | None) -> str:
    return f" What it replaced is kept as {kept.name}." if kept else ""


class Sharing:
    """This learner's side of a fleet pull, in the bytes that travel."""

    def __init__(self, context: Context, autosave: Autosave) -> None:
        self._context = context
        self._autosave = autosave
        self._declined = IdSet()
        """Lessons that did not fit. They are asked for again once a correction may make room."""
        self._declined_after: object = None

    def digest(self) -> str:
        return self._autosave.core.exchange.digest(self._pictures)

    def inventory(self) -> bytes:
        return pack(self._autosave.core.exchange.inventory(self._declined))

    def share(self, message: bytes) -> bytes:
        inventory, version = self._unpack(message, "the inventory")
        if version < FORMAT_VERSION:
            raise IncompatibleError(
                f"the caller has format version {version}, and this robot has {FORMAT_VERSION}: "
                "upgrade cl_learner on the caller, and the two will share again"
            )
        return pack(self._autosave.core.share(inventory, self._pictures, ANSWER_BYTES))

    def receive(self, message: bytes, source: str) -> bool:
        """Return whether the peer has more, and it is worth asking again."""
        memory = self._autosave.core.memory
        shared, revision = self._unpack(message, source)[0], memory.revision
        outcome = self._autosave.apply(Absorb(shared, source, in_part=True))
        self._context.diagnostics.note_losses(outcome.losses)
        corrections = (memory.origin, memory.corrections, shared.get("names"))
        again = bool(self._declined) and corrections != self._declined_after
        newly_declined = outcome.declined - self._declined
        self._declined = outcome.declined if again else self._declined | outcome.declined
        self._declined_after = corrections
        progress = memory.revision != revision or bool(newly_declined)
        return again or (bool(shared.get("more")) and progress)

    @property
    def _pictures(self) -> Pictures:
        return pictures_to_give(
            self._context.options.fleet_pictures, self._autosave.core.settings.find
        )

    def _unpack(self, message: bytes, source: str) -> tuple[Tree, int]:
        limit_mb = self._autosave.core.settings.max_snapshot_mb
        # An ordinary answer carries corrections, so even the lowest limit must let it in.
        if len(message) > max(limit_mb << 20, 4 * ANSWER_BYTES):
            raise InputError(f"{source} is over max_snapshot_mb, which is {limit_mb}")
        return unpack_with_version(message, source)
