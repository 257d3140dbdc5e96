"""The records of one learner, by kind and id: in RAM, or on disk with the latest changes in RAM."""

from __future__ import annotations

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, KeysView
from typing import TYPE_CHECKING

from cl_learner.errors import DamagedError

if TYPE_CHECKING:
    from cl_learner.storage.mirror import Mirror

RecordKey = tuple[str, str]
"""A record's kind and id."""

KINDS = ("learner", "lessons", "features", "pictures", "removed", "checkpoint", "steps")
RECORD_OVERHEAD = 128
"""The most bytes that a record takes in a snapshot, beyond its body."""


def tally_of(key: RecordKey, size: int) -> int:
    return zlib.crc32(f"{key[0]} {key[1]} {size}".encode())


class Store:
    """Changes count at once, and reach the disk together at `commit`."""

    def __init__(self, records: Iterable[tuple[RecordKey, bytes]] = ()) -> None:
        self.lost = 0
        """Records that turned out to be damaged in both files. They are no longer listed."""
        self._mirror: Mirror | None = None
        self._sizes: dict[str, dict[str, int]] = {kind: {} for kind in KINDS}
        self._bytes: Counter[str] = Counter()
        self._tally = 0
        self._unsaved: dict[RecordKey, bytes | None] = {}
        self._unverified: list[RecordKey] = []
        for (kind, name), body in records:
            self.put(kind, name, body)

    @classmethod
    def open(cls, mirror: Mirror) -> Store:
        store = cls()
        store._mirror = mirror
        sizes, store._unsaved = mirror.open()
        for key, size in sizes.items():
            store._list(key, size)
        store._unverified = list(sizes)
        return store

    @property
    def has_unsaved(self) -> bool:
        return bool(self._mirror and self._unsaved)

    def ids(self, kind: str) -> KeysView[str]:
        return self._sizes[kind].keys()

    def sizes(self) -> Iterator[tuple[RecordKey, int]]:
        for kind, sizes in self._sizes.items():
            yield from (((kind, name), size) for name, size in sizes.items())

    def size_of(self, kind: str, name: str) -> int:
        """0 for a record that does not exist."""
        return self._sizes[kind].get(name, 0)

    def snapshot_bytes(self, *kinds: str) -> int:
        return sum(self._bytes[kind] + RECORD_OVERHEAD * len(self._sizes[kind]) for kind in kinds)

    def __getitem__(self, key: RecordKey) -> bytes:
        if (body := self._read(key)) is None:
            # Find all other losses now, so that opening the learner once more is enough.
            self.verify()
            raise DamagedError(f"the record {key[1]} of {key[0]} is missing or damaged")
        return body

    def read_kind(self, kind: str) -> dict[str, bytes]:
        found = self._mirror.read_kind(kind) if self._mirror else {}
        return {
            name: self._unsaved.get((kind, name)) or found.get(name) or self[kind, name]
            for name in list(self.ids(kind))
        }

    def put(self, kind: str, name: str, body: bytes) -> None:
        self._unlist((kind, name))
        self._list((kind, name), len(body))
        self._unsaved[kind, name] = body

    def delete(self, kind: str, name: str) -> None:
        if name in self._sizes[kind]:
            self._unlist((kind, name))
            if self._mirror:
                self._unsaved[kind, name] = None
            else:
                del self._unsaved[kind, name]

    def clear(self, kind: str) -> None:
        for name in list(self.ids(kind)):
            self.delete(kind, name)

    def copy(self) -> Store:
        """In RAM. Bodies are shared, as they never change."""
        return Store(self._intact_records())

    def verify(self, most_bytes: float = math.inf) -> None:
        """Check a further part of both files, which starting up does not read in full."""
        while self._unverified and most_bytes > 0:
            key = self._unverified.pop()
            self._read(key, from_both=True)
            most_bytes -= self.size_of(*key) + 4096

    def commit(self) -> None:
        """Once this returns, every change so far survives a power cut."""
        if self._mirror:
            if self._mirror.write(self._unsaved, self._tally):
                self._unsaved.clear()
            else:
                self.move_to(self._mirror)

    def move_to(self, mirror: Mirror) -> None:
        """Replace all that the mirror holds by these records, and live there from now on."""
        mirror.rewrite(self._intact_records())
        self._mirror, self._unsaved, self._unverified = mirror, {}, []

    def keep_in(self, mirror: Mirror) -> None:
        """Like `move_to` for a mirror that has no files yet, but left to the next commit."""
        self._mirror = mirror

    def _intact_records(self) -> Iterator[tuple[RecordKey, bytes]]:
        for key, _ in list(self.sizes()):
            if (body := self._read(key, from_both=True)) is not None:
                yield key, body

    def _read(self, key: RecordKey, from_both: bool = False) -> bytes | None:
        if key[1] not in self._sizes[key[0]]:
            return None
        if key in self._unsaved or not self._mirror:
            return self._unsaved[key]
        if (body := self._mirror.read(key, from_both)) is None:
            self._unlist(key)
            self.lost += 1
        return body

    def _list(self, key: RecordKey, size: int) -> None:
        self._sizes[key[0]][key[1]] = size
        self._bytes[key[0]] += size
        self._tally += tally_of(key, size)

    def _unlist(self, key: RecordKey) -> None:
        if (size := self._sizes[key[0]].pop(key[1], None)) is not None:
            self._bytes[key[0]] -= size
            self._tally -= tally_of(key, size)
