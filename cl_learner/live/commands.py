"""What users can ask of a live learner. Each runs on the trainer's thread.

Each returns a message for the user, and only once its effect is safe on disk.
"""

from cl_learner.errors import InputError, StorageError, TrainingError
from cl_learner.learner import Learner
from cl_learner.live.takes import Take
from cl_learner.live.trainer import Trainer
from cl_learner.storage.container import pack, unpack
from cl_learner.storage.folder import Folder
from cl_learner.storage.snapshot import Snapshot, check_identity


class Commands:
    def __init__(self, trainer: Trainer, folder: Folder) -> None:
        self._trainer = trainer
        self._vault = trainer.vault
        self._folder = folder

    def end_session(self) -> str:
        self._trainer.end_session()
        return self._commit("The session has ended.")

    def finish_take(self, take: Take) -> str:
        if not take.learned:
            raise InputError(f"nothing was learned: {take.error or 'no frame arrived'}")
        try:
            self._trainer.end_session()
        except TrainingError as error:
            raise TrainingError(f"the take was kept, but training on it failed: {error}") from error
        note = f" Some were lost: {take.error}." if take.error else ""
        return self._commit(f"Learned {take.learned} frames of {take.label}.{note}")

    def undo(self, take: str) -> str:
        if not take and not self._vault.learner.takes:
            raise InputError("there is no take that can be undone")
        take = take or self._vault.learner.takes[-1]
        return self._edit("undo", f"Undid take {take}.", take=take)

    def forget(self, name: str) -> str:
        return self._edit("forget", f"Forgot {name}.", name=name)

    def rename(self, old: str, new: str) -> str:
        return self._edit("rename", f"Renamed {old} to {new}.", old=old, new=new)

    def save(self, name: str) -> str:
        """Return the file's path."""
        path = self._folder.save(name, self._vault.learner.snapshot())
        self._commit("")
        return str(path)

    def load(self, name: str) -> str:
        snapshot = self._read(name)
        return f"Loaded {len(snapshot.classes)} classes." + self._replace(snapshot)

    def reset(self) -> str:
        return "The learner is empty." + self._replace(None)

    def merge(self, name: str) -> str:
        inventory = self._vault.learner.inventory()
        snapshot = self._read(name)
        shared = Learner.restore(snapshot, self._vault.settings).share(inventory)
        self._vault.apply("absorb", shared=shared, source=snapshot.source)
        return self._commit(f"Merged: there are {len(self._vault.learner.classes)} classes.")

    def digest(self) -> str:
        return self._vault.learner.digest()

    def inventory(self) -> bytes:
        return pack(self._vault.learner.inventory())

    def share(self, inventory: bytes) -> bytes:
        return pack(self._vault.learner.share(self._unpack(inventory, "the inventory")))

    def absorb(self, shared: bytes, source: str) -> None:
        self._vault.apply("absorb", shared=self._unpack(shared, source), source=source)

    def _unpack(self, data: bytes, source: str) -> dict:
        limit_mb = self._vault.settings.max_snapshot_mb
        if len(data) > limit_mb << 20:
            raise InputError(f"{source} is over max_snapshot_mb, which is {limit_mb}")
        return unpack(data, source)

    def _edit(self, operation: str, message: str, **arguments: str) -> str:
        self._vault.apply(operation, **arguments)
        self._trainer.recorder.event(operation, *arguments.values())
        return self._commit(message)

    def _read(self, name: str) -> Snapshot:
        snapshot = self._folder.read(name, self._vault.settings.max_snapshot_mb)
        check_identity(self._vault.learner.identity, snapshot.identity, snapshot.source)
        return snapshot

    def _replace(self, snapshot: Snapshot | None) -> str:
        old = self._vault.learner
        kept = self._folder.save_replaced(old.snapshot()) if old.classes else None
        self._vault.replace(snapshot)
        return f" What it replaced is kept as {kept.name}." if kept else ""

    def _commit(self, message: str) -> str:
        try:
            self._vault.commit()
        except StorageError as error:
            raise StorageError(f"done, but not safe from a crash: {error}") from error
        return message
