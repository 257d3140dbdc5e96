"""A node's `snapshot_dir`: locked, and closed to names that lead out of it."""

import fcntl
import os
import shutil
import time
import uuid
from pathlib import Path

from cl_learner.errors import DamagedError, InputError, StorageError
from cl_learner.storage.files import PARTIAL_SUFFIX, storage_errors
from cl_learner.storage.snapshot import Snapshot

SUFFIX = ".safetensors"
DEFAULT_NAME = f"snapshot{SUFFIX}"
MAX_NAME_BYTES = 200
MAX_SNAPSHOTS = 200
_AUTOSAVE = "autosave"


def default_folder(node_name: str) -> Path:
    """`node_name` is fully qualified, so each namespace gets its own folder."""
    ros_home = Path(os.environ.get("ROS_HOME") or Path.home() / ".ros")
    return ros_home / "cl_learner" / node_name.strip("/")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        with storage_errors(f"open the folder {self.path}"):
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.path, os.O_RDONLY)
            try:
                # The kernel releases it however the process ends, so it cannot go stale.
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.close()
                raise StorageError(
                    f"another learner is using {self.path}; each needs its own snapshot_dir"
                ) from None

    def autosave_path(self, strategy: str) -> Path:
        return self.path / _AUTOSAVE / strategy

    def save(self, name: str, snapshot: Snapshot) -> Path:
        path = self._inside(name)
        if path.suffix != SUFFIX:
            path = self._inside(path.name + SUFFIX)
        if path.exists():
            self._keep_if_damaged(path, snapshot.settings.max_snapshot_mb)
        elif len(list(self.path.glob(f"*{SUFFIX}"))) >= MAX_SNAPSHOTS:
            raise StorageError(f"{self.path} holds {MAX_SNAPSHOTS} snapshots; delete some")
        snapshot.write(path)
        return path

    def save_replaced(self, snapshot: Snapshot) -> Path:
        return self.save(f"replaced-{_unique_stamp()}", snapshot)

    def read(self, name: str, limit_mb: int) -> Snapshot:
        path = self._inside(name)
        if not path.is_file() and path.suffix != SUFFIX:
            path = self._inside(path.name + SUFFIX)
        return Snapshot.read(path, limit_mb)

    def erase(self) -> list[Path]:
        """Delete what a learner stores, and leave other files alone."""
        patterns = (f"*{SUFFIX}", f"*{SUFFIX}.damaged-*", f".*{PARTIAL_SUFFIX}", _AUTOSAVE)
        found = sorted(path for pattern in patterns for path in self.path.glob(pattern))
        with storage_errors(f"erase {self.path}"):
            for path in found:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        return found

    def close(self) -> None:
        os.close(self._lock)

    def _inside(self, name: str) -> Path:
        name = name or DEFAULT_NAME
        fits = name.isprintable() and len(Path(name).name.encode()) <= MAX_NAME_BYTES
        path = Path(os.path.realpath(self.path / name)) if fits and len(name) < 4096 else None
        if path is None or path.parent != self.path:
            raise InputError(
                f"{name!r:.80} is not a file name, of at most {MAX_NAME_BYTES} bytes, "
                f"inside {self.path}"
            )
        return path

    @staticmethod
    def _keep_if_damaged(path: Path, limit_mb: int) -> None:
        try:
            Snapshot.read(path, limit_mb)
        except DamagedError:
            set_aside(path)


def damaged_name(path: Path) -> Path:
    return path.with_name(f"{path.name}.damaged-{_unique_stamp()}")


def set_aside(path: Path) -> Path:
    with storage_errors(f"set {path} aside"):
        return path.rename(damaged_name(path))


def _unique_stamp() -> str:
    # A robot without a clock battery repeats its dates.
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
