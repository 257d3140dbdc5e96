"""A learner's whole state, and the file that holds it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cl_learner.errors import IncompatibleError, StorageError
from cl_learner.settings import FEATURE_SETTINGS, Settings
from cl_learner.storage.container import blaming, pack, unpack
from cl_learner.storage.files import storage_errors, write_atomically
from cl_learner.strategies.base import State

Identity = dict[str, Any]


def identity_of(settings: Settings, fingerprint: str) -> Identity:
    """All that two learners must share for one to use what the other learned."""
    values = settings.model_dump(mode="json", include={"strategy", *FEATURE_SETTINGS})
    return {**values, "backbone weights": fingerprint}


def check_identity(ours: Identity, theirs: Identity, source: str) -> None:
    for name, value in ours.items():
        if theirs.get(name) != value:
            raise IncompatibleError(
                f"{source} was made with {name} = {theirs.get(name)!s:.80}, "
                f"and this learner has {name} = {value}"
            )


@dataclass(frozen=True)
class Snapshot:
    settings: Settings
    fingerprint: str
    classes: dict[str, int]
    state: State
    source: str = "the snapshot"

    @property
    def identity(self) -> Identity:
        return identity_of(self.settings, self.fingerprint)

    def write(self, path: Path) -> None:
        content = {
            "settings": self.settings.model_dump(mode="json"),
            "fingerprint": self.fingerprint,
            "classes": self.classes,
            "state": self.state,
        }
        data = pack(content)
        _check_size(path, len(data), self.settings.max_snapshot_mb)
        write_atomically(path, data)

    @classmethod
    def read(cls, path: Path, limit_mb: int = Settings().max_snapshot_mb) -> "Snapshot":
        with storage_errors(f"read {path}"):
            _check_size(path, path.stat().st_size, limit_mb)
            if not path.is_file():
                raise StorageError(f"{path} is not a file")
            content = unpack(path.read_bytes(), str(path))
        with blaming(str(path)):
            if unknown := sorted(content["settings"].keys() - Settings.model_fields.keys()):
                raise IncompatibleError(
                    f"{path} is from a newer release, which has the setting {unknown[0]}"
                )
            settings = Settings(**content["settings"])
            classes = dict(content["classes"])
            return cls(settings, content["fingerprint"], classes, content["state"], str(path))


def _check_size(path: Path, size: int, limit_mb: int) -> None:
    if size > limit_mb << 20:
        raise StorageError(f"{path} takes {size >> 20} MB; max_snapshot_mb is {limit_mb}")
