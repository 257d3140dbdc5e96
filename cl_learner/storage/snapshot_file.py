"""A store as one file: the container, with all records in one array.

It is written and read a record at a time, as the safetensors library would need the whole of a
large memory in RAM several times over.
"""

import hashlib
import io
import json
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import safetensors

from cl_learner.disk import replacing, storage_errors
from cl_learner.errors import DamagedError, IncompatibleError, StorageError
from cl_learner.memory.checks import reporting_damage, whole_number
from cl_learner.memory.container import FORMAT_VERSION, tensor_title, unpack_with_version
from cl_learner.memory.store import KINDS, RECORD_OVERHEAD, RecordKey, Store
from cl_learner.storage import migrations

_INDEXES = {
    version: json.dumps({"version": version, "content": {"dict": {"records": {"array": "0"}}}})
    for version in range(2, FORMAT_VERSION + 1)
}
"""Of each version that has this layout."""
_INDEX_BYTES = len(_INDEXES[FORMAT_VERSION])
_HEADER_BYTES = 512
_CHECKSUM_BYTES = 32
FILE_BYTES = _HEADER_BYTES + _INDEX_BYTES + _CHECKSUM_BYTES
"""What a file takes beyond its records."""


def write(path: Path, store: Store, keep_former_as: Path | None = None) -> None:
    sizes = list(store.sizes())
    total = sum(len(_title(key, size)) + size for key, size in sizes)
    digest = hashlib.sha256(tensor_title("0", "uint8", (total,)))
    with replacing(path, keep_former_as) as file:
        file.write(_header(total))
        for key, size in sizes:
            for part in (_title(key, size), store[key]):
                digest.update(part)
                file.write(part)
        file.write(_trailer(digest, FORMAT_VERSION))


def read(path: Path, limit_mb: int) -> Store:
    store = _read_records(path, limit_mb)
    migrations.migrate(store, str(path))
    return store


def _read_records(path: Path, limit_mb: int) -> Store:
    with storage_errors(f"read {path}"):
        size = path.stat().st_size
        if size > limit_mb << 20:
            raise StorageError(f"{path} takes {size >> 20} MB; max_snapshot_mb is {limit_mb}")
        if not path.is_file():
            raise StorageError(f"{path} is not a file")
        total = size - FILE_BYTES
        with path.open("rb") as file, suppress(DamagedError, IncompatibleError):
            if file.read(_HEADER_BYTES) == _header(total):
                digest = hashlib.sha256(tensor_title("0", "uint8", (total,)))
                store = _parse(file, total, digest.update, str(path))
                if file.read() in [_trailer(digest, version) for version in _INDEXES]:
                    return store
        # Another version, or damage: the container's own reader tells which.
        content, version = unpack_with_version(path.read_bytes(), str(path))
    with reporting_damage(str(path)):
        if version not in _INDEXES:
            return migrations.snapshot_store(content, str(path))
        records = content["records"]
        return _parse(io.BytesIO(records), len(records), lambda part: None, str(path))


def is_container(path: Path) -> bool:
    """Whether we wrote this file, as opposed to a file of weights, say."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return {"index", "sha256"} <= set(file.keys())
    except (safetensors.SafetensorError, OSError):
        return False


def _parse(file: io.BufferedIOBase, left: int, note: Callable[[bytes], None], source: str) -> Store:
    store = Store()
    with reporting_damage(source):
        while left > 0:
            title = file.readline(RECORD_OVERHEAD)
            kind, name, size = title.decode("ascii").split()
            left -= len(title) + whole_number(int(size))
            if left < 0:
                raise ValueError("a record is longer than the file")
            if kind not in KINDS:
                raise IncompatibleError(
                    f"{source} holds {kind}, which this release does not know: upgrade cl_learner"
                )
            store.put(kind, name, body := file.read(int(size)))
            note(title)
            note(body)
    return store


def _title(key: RecordKey, size: int) -> bytes:
    return f"{key[0]} {key[1]} {size}\n".encode()


def _header(total: int) -> bytes:
    tensors, start = {}, 0
    for name, size in (("0", total), ("index", _INDEX_BYTES), ("sha256", _CHECKSUM_BYTES)):
        tensors[name] = {"dtype": "U8", "shape": [size], "data_offsets": [start, start + size]}
        start += size
    length = _HEADER_BYTES - 8
    return struct.pack("<Q", length) + json.dumps(tensors).encode().ljust(length)


def _trailer(records: "hashlib._Hash", version: int) -> bytes:
    digest, index = records.copy(), _INDEXES[version].encode()
    digest.update(tensor_title("index", "uint8", (len(index),)) + index)
    return index + digest.digest()
