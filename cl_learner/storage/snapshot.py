"""A learner's whole state, apart from any model that runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cl_learner.errors import DamagedError
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.commands import Command
from cl_learner.memory.identity import Description, Identity
from cl_learner.memory.memory import Memory
from cl_learner.memory.pictures import Picture
from cl_learner.memory.store import Store
from cl_learner.settings import MachineSettings, Settings
from cl_learner.storage import snapshot_file
from cl_learner.storage.checkpoints import read_checkpoint


@dataclass(frozen=True)
class Snapshot:
    description: Description
    state: Store
    path: str = ""
    """Where it was read from, if anywhere."""
    waiting: Sequence[Command] = ()
    """What a node's folder holds that has not yet been carried out."""

    @property
    def source(self) -> str:
        return self.path or "the snapshot"

    @property
    def settings(self) -> Settings:
        return self.description.settings

    @property
    def fingerprint(self) -> str:
        return self.description.fingerprint

    @property
    def identity(self) -> Identity:
        return self.description.identity

    @property
    def classes(self) -> dict[str, int]:
        with reporting_damage(self.source):
            # A trained network has learned more than the lessons that are still listed.
            trained = (read_checkpoint(self.state) or {}).get("current")
            return dict(trained["counts"]) if trained else self.memory().classes

    def memory(self) -> Memory:
        with reporting_damage(self.source):
            return Memory(self.state, self.settings.max_class_frames)

    def write(self, path: str | Path, keep_former_as: Path | None = None) -> None:
        snapshot_file.write(Path(path), self.state, keep_former_as)

    @classmethod
    def read(cls, path: Path, limit_mb: int = MachineSettings().max_snapshot_mb) -> "Snapshot":
        store = snapshot_file.read(path, limit_mb)
        if not (description := Description.read(store, str(path))):
            raise DamagedError(f"{path} is damaged, or not from cl_learner: it has no settings")
        with reporting_damage(str(path)):
            for name in store.ids("pictures"):
                Picture.checked(store["pictures", name])
        return cls(description, store, str(path))
