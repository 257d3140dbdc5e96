"""An append-only file of the changes made since a snapshot."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cl_learner.errors import DamagedError
from cl_learner.storage.container import pack, unpack
from cl_learner.storage.files import storage_errors, sync_folder

_MARK = b"CLJOURNL"
_HEADER = struct.Struct("<8sQ")

Entry = dict[str, Any]


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        with storage_errors(f"write {path}"):
            self._file = path.open("ab", buffering=0)
            sync_folder(path.parent)
        self.size = self._file.tell()
        self._synced = self.size

    def append(self, entry: Entry) -> None:
        """The entry then survives the process. It survives a power cut after `sync`."""
        data = pack(entry)
        rest = memoryview(_HEADER.pack(_MARK, len(data)) + data)
        with storage_errors(f"write {self.path}"):
            while rest:
                rest = rest[self._file.write(rest) :]
        self.size = self._file.tell()

    def sync(self) -> None:
        if self._synced != self.size:
            with storage_errors(f"write {self.path}"):
                os.fsync(self._file.fileno())
            self._synced = self.size

    def close(self) -> None:
        self._file.close()


def read_journal(path: Path) -> Iterator[Entry | None]:
    """Yield each entry, or None for a damaged stretch. The marks find the entries after it."""
    with storage_errors(f"read {path}"):
        data = path.read_bytes()
    position = 0
    while 0 <= position < len(data):
        start = position + _HEADER.size
        try:
            _, length = _HEADER.unpack_from(data, position)
            entry = unpack(data[start : start + length], str(path))
        except (DamagedError, struct.error):
            yield None
            position = data.find(_MARK, position + 1)
        else:
            yield entry
            position = start + length
