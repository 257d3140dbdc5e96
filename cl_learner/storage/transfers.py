"""Lists and deletes the snapshots in a node's folder, and copies them a piece at a time."""

import itertools
import os
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from cl_learner.disk import partial_file, storage_errors, sync_file, sync_folder
from cl_learner.errors import InputError, LearnerError
from cl_learner.storage import snapshot_file
from cl_learner.storage.folder import SUFFIX, Folder
from cl_learner.storage.snapshot import Snapshot

PIECE_BYTES = 256 << 10
_UPLOAD_PATIENCE = 60.0


@dataclass(frozen=True)
class SnapshotFile:
    name: str
    size: int
    time: float

    @classmethod
    def of(cls, path: Path, status: os.stat_result) -> "SnapshotFile":
        return cls(path.name, status.st_size, status.st_mtime)


@dataclass(frozen=True)
class Piece:
    """Of an upload."""

    upload: str
    name: str
    size: int
    """Of the whole file."""
    offset: int
    data: bytes


class _Upload:
    def __init__(self, first: Piece, folder: Path) -> None:
        self.first = first
        self.last_piece_at = time.monotonic()
        self.closing = ExitStack()
        self.file = self.closing.enter_context(partial_file(folder))


class Transfers:
    """Only snapshots pass, so that no other file in the folder can be read or replaced."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._upload: _Upload | None = None

    def snapshots(self) -> list[SnapshotFile]:
        with storage_errors(f"list {self._folder.path}"):
            paths = filter(_is_snapshot, self._folder.path.glob(f"*{SUFFIX}"))
            files = [SnapshotFile.of(path, path.stat()) for path in paths]
        return sorted(files, key=lambda each: -each.time)

    def read(self, name: str, offset: int) -> tuple[SnapshotFile, bytes]:
        path = self._existing(name)
        with storage_errors(f"read {path}"), path.open("rb") as file:
            about = SnapshotFile.of(path, os.fstat(file.fileno()))
            file.seek(min(offset, about.size))
            return about, file.read(PIECE_BYTES)

    def delete(self, name: str) -> None:
        if not name:
            raise InputError("name the snapshot to delete")
        with storage_errors(f"delete {(path := self._existing(name))}"):
            path.unlink()
            sync_folder(path.parent)

    def write(self, piece: Piece, limit_mb: int) -> str:
        """After the last piece, return the name that the file got."""
        with storage_errors(f"write into {self._folder.path}"):
            upload = self._upload_of(piece, limit_mb)
            try:
                return self._append(upload, piece, limit_mb)
            except (LearnerError, OSError):
                self.end_upload()
                raise

    def end_upload(self) -> None:
        """What it has written is deleted, unless it was complete."""
        upload, self._upload = self._upload, None
        if upload:
            upload.closing.close()

    def end_abandoned_upload(self) -> None:
        if self._upload and time.monotonic() - self._upload.last_piece_at > _UPLOAD_PATIENCE:
            self.end_upload()

    def _existing(self, name: str) -> Path:
        if not _is_snapshot(path := self._folder.snapshot_path(name)):
            raise InputError(f"there is no snapshot named {name!r:.80}")
        return path

    def _upload_of(self, piece: Piece, limit_mb: int) -> _Upload:
        if not piece.offset:
            if piece.size > limit_mb << 20:
                raise InputError(f"it takes {piece.size >> 20} MB; max_snapshot_mb is {limit_mb}")
            self._folder.snapshot_path(piece.name)
            self._folder.check_room()
            self.end_upload()
            self._upload = _Upload(piece, self._folder.path)
        if not self._upload or self._upload.first.upload != piece.upload:
            raise InputError("this upload was ended by another one, or by a long pause")
        return self._upload

    def _append(self, upload: _Upload, piece: Piece, limit_mb: int) -> str:
        file, size = upload.file, upload.first.size
        if piece.offset != file.tell() or piece.offset + len(piece.data) > size:
            raise InputError(f"a piece of the upload is out of order, or goes past {size} bytes")
        file.write(piece.data)
        upload.last_piece_at = time.monotonic()
        if file.tell() < size:
            return ""
        sync_file(file)
        try:
            Snapshot.read(Path(file.name), limit_mb)
        except LearnerError as error:
            raise type(error)(str(error).replace(file.name, upload.first.name)) from error
        path = Path(file.name).rename(self._unused_path(upload.first.name))
        sync_folder(path.parent)
        self.end_upload()
        return path.name

    def _unused_path(self, name: str) -> Path:
        path = self._folder.snapshot_path(name)
        numbered = (self._folder.snapshot_path(f"{path.stem}-{n}") for n in itertools.count(2))
        return next(each for each in itertools.chain([path], numbered) if not each.exists())


def _is_snapshot(path: Path) -> bool:
    is_own_file = path.is_file() and not path.is_symlink() and path.name.isprintable()
    return is_own_file and snapshot_file.is_container(path)
