"""Files and folders that a power cut leaves either whole or absent, and locks on them."""

import fcntl
import os
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cl_learner.errors import StorageError

PARTIAL_PATTERN = "." + "[0-9a-f]" * 32 + ".partial"


@contextmanager
def storage_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot {action}: {error.strerror or error}") from error


def write_atomically(path: Path, data: bytes, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(data)


@contextmanager
def replacing(
    path: Path, keep_former_as: Path | None = None, private: bool = True
) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on disk."""
    with storage_errors(f"write {path}"), partial_file(path.parent, private) as file:
        yield file
        sync_file(file)
        if keep_former_as:
            path.rename(keep_former_as)
        Path(file.name).replace(path)
        sync_folder(path.parent)


@contextmanager
def partial_file(folder: Path, private: bool = True) -> Iterator[BinaryIO]:
    """A new hidden file, deleted unless it is renamed. Its lock shows that it is in use."""
    make_folder(folder, private)
    path = folder / f".{uuid.uuid4().hex}.partial"
    try:
        with open(path, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file
    finally:
        with suppress(OSError):
            path.unlink()


def remove_abandoned_partials(folder: Path) -> None:
    """Delete what killed writers left."""
    for path in folder.glob(PARTIAL_PATTERN):
        with suppress(OSError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Wait until no other command is between reading this file and writing it back."""
    lock = path.with_name(f".{path.name[:60]}.lock")
    while True:
        with storage_errors(f"write {path}"):
            make_folder(path.parent)
            file = lock.open("ab")
        with file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # The holder before us has deleted the file that we waited on.
            if not os.fstat(file.fileno()).st_nlink:
                continue
            try:
                remove_abandoned_partials(path.parent)
                yield
                return
            finally:
                lock.unlink(missing_ok=True)


def make_folder(folder: Path, private: bool = True) -> None:
    if not folder.is_dir():
        make_folder(folder.parent, private)
        folder.mkdir(0o700 if private else 0o777, exist_ok=True)
        sync_folder(folder.parent)


def make_private(path: Path) -> None:
    """As far as we may: it can be on a read-only disk, or another user's."""
    with suppress(OSError):
        if (mode := path.stat().st_mode) & 0o077 and not mode & stat.S_ISVTX:
            path.chmod(mode & 0o700)


def sync_file(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """A new name is durable only once its folder is."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def set_aside(path: Path) -> Path:
    with storage_errors(f"set {path} aside"):
        return path.rename(damaged_name(path))


def damaged_name(path: Path) -> Path:
    """A name that nothing reads or overwrites."""
    return path.with_name(f"{path.name}.damaged-{unique_stamp()}")


def unique_stamp() -> str:
    # A robot without a clock battery repeats its dates.
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
