"""One SQLite file of checksummed records. It reports damage; `Mirror` mends it."""

import errno
import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cl_learner.disk import storage_errors
from cl_learner.errors import DamagedError, StorageError
from cl_learner.memory.container import FORMAT_VERSION, check_version
from cl_learner.memory.store import KINDS, RecordKey, tally_of

_HEAD = ("head", "head")
_PAGE_BYTES = 4096
_KINDS_WITH_PICTURES = ("pictures", "checkpoint", "steps")
_PASSING_FAILURES = ("database is locked", "disk I/O error", "unable to open database file")


@dataclass(frozen=True)
class Head:
    """Written with every commit."""

    commit: int
    tally: int
    """The sum of `tally_of` all records, which shows when one has gone missing."""
    changed: list[RecordKey]
    """By this commit, so that a copy that missed it can catch up."""


class Database:
    def __init__(self, path: Path, writable: bool = True) -> None:
        self.path = path
        with storage_errors(f"read {path}"), path.open("rb") as file:
            self._opened = os.fstat(file.fileno())
        self._connect(writable)

    def is_in_place(self) -> bool:
        return self.path.exists() and os.path.samestat(self._opened, self.path.stat())

    def head(self) -> Head:
        record = json.loads(self.read(_HEAD))
        check_version(record["version"], str(self.path))
        changed = [(kind, name) for kind, name in record["changed"]]
        return Head(record["commit"], record["tally"], changed)

    def sizes(self, head: Head) -> dict[RecordKey, int]:
        """Every record's size, from the indexes alone."""
        with self._reading():
            query = "SELECT id, size FROM {0} INDEXED BY {0}_sizes ORDER BY id"
            sizes = {
                (kind, name): size
                for kind in KINDS
                for name, size in self._execute(query.format(kind))
            }
        if sum(tally_of(key, size) for key, size in sizes.items()) != head.tally:
            raise DamagedError(f"{self.path} is damaged: its list of records is not whole")
        return sizes

    def salvage(self) -> dict[RecordKey, int]:
        """The sizes of the records that can still be read."""
        keys = set()
        with suppress(DamagedError), self._reading():
            # Only then does SQLite read a file that is shorter than its header says.
            self._execute("PRAGMA writable_schema = ON")
        for kind in KINDS:
            for route in ("ORDER BY id", "ORDER BY id DESC", "NOT INDEXED"):
                with suppress(DamagedError), self._reading():
                    for (name,) in self._execute(f"SELECT id FROM {kind} {route}"):
                        keys.add((kind, name))
        sizes = {}
        for key in keys:
            with suppress(DamagedError):
                sizes[key] = len(self.read(key))
        return sizes

    def read(self, key: RecordKey) -> bytes:
        with self._reading():
            query = f"SELECT checksum, body FROM {key[0]} WHERE id = ?"
            rows = self._execute(query, key[1]).fetchall()
            if not rows or rows[0][0] != _checksum(key, rows[0][1]):
                raise ValueError(f"the record {key[1]!s:.80} of {key[0]} fails its checksum")
            return rows[0][1]

    def read_kind(self, kind: str) -> dict[str, bytes]:
        """Quicker than `read` for many small records. Damaged ones are left out."""
        with self._reading():
            rows = self._execute(f"SELECT id, checksum, body FROM {kind}")
            return {name: body for name, crc, body in rows if crc == _checksum((kind, name), body)}

    def create_tables(self) -> None:
        with self._writing():
            self._execute(f"PRAGMA page_size = {_PAGE_BYTES}")
            self._execute("PRAGMA auto_vacuum = FULL")
            # Nothing reads a new file before it is complete, synced and renamed.
            self._configure(journal="OFF", synchronous="OFF")
            for kind in (_HEAD[0], *KINDS):
                columns = "id TEXT PRIMARY KEY, size INT, checksum INT, padding BLOB, body BLOB"
                self._execute(f"CREATE TABLE {kind} ({columns})")
                self._execute(f"CREATE INDEX {kind}_sizes ON {kind} (id, size)")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with storage_errors(f"write {self.path}"):
            # SQLite's own message would not give the cause.
            self.path.open("r+b").close()
            if not os.access(self.path.parent, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if not self._writable:
            self.close()
            self._connect(writable=True)
        with self._writing():
            if not self._configured:
                self._configure(journal="TRUNCATE", synchronous="FULL")
            self._execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def write(self, records: Iterable[tuple[RecordKey, bytes | None]]) -> None:
        """Inside a transaction. None deletes."""
        for (kind, name), body in records:
            self._execute(f"DELETE FROM {kind} WHERE id = ?", name)
            if body is not None:
                # secure_delete wipes overflow pages, but misses the stale copies that moving a
                # row leaves in a tree page. Padding keeps all of a picture out of tree pages.
                padding = _PAGE_BYTES if kind in _KINDS_WITH_PICTURES else 0
                row = (name, len(body), _checksum((kind, name), body), padding, body)
                self._execute(f"INSERT INTO {kind} VALUES (?, ?, ?, zeroblob(?), ?)", *row)

    def write_head(self, head: Head) -> None:
        record = {"commit": head.commit, "tally": head.tally, "changed": head.changed}
        self.write([(_HEAD, json.dumps({"version": FORMAT_VERSION, **record}).encode())])

    def close(self) -> None:
        self._connection.close()

    def _connect(self, writable: bool) -> None:
        self._writable, self._configured = writable and os.access(self.path, os.W_OK), False
        address = f"{self.path.absolute().as_uri()}?mode={'rw' if self._writable else 'ro'}"
        with self._reading():
            self._connection = sqlite3.connect(
                address, uri=True, isolation_level=None, check_same_thread=False
            )

    def _configure(self, journal: str, synchronous: str) -> None:
        self._execute(f"PRAGMA journal_mode = {journal}")
        self._execute(f"PRAGMA synchronous = {synchronous}")
        self._execute("PRAGMA secure_delete = ON")
        self._configured = True

    def _execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, MemoryError, TypeError, ValueError) as error:
            if str(error) == "database is locked":
                raise StorageError(f"cannot read {self.path}: {error}") from error
            raise DamagedError(f"{self.path} is damaged: {error!s:.200}") from error

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeError) as error:
            if str(error) == "database or disk is full":
                cause = os.strerror(errno.ENOSPC)
                raise StorageError(f"cannot write {self.path}: {cause}") from error
            if str(error) in _PASSING_FAILURES:
                raise StorageError(f"cannot write {self.path}: {error}") from error
            raise DamagedError(f"{self.path} is damaged: {error!s:.200}") from error


def _checksum(key: RecordKey, body: bytes) -> int:
    return zlib.crc32(body, tally_of(key, len(body)))
