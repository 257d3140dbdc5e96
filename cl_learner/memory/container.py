"""The checksummed container of snapshots, checkpoints and fleet messages.

It is a safetensors file, so reading it runs no code. docs/format.md gives the layout.
"""

import hashlib
import json
from contextlib import suppress
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from cl_learner.errors import DamagedError, IncompatibleError
from cl_learner.memory.checks import reporting_damage

FORMAT_VERSION = 3

Tree = dict[str, Any]
"""Nested dicts and lists of plain values and arrays. Nobody changes those arrays afterwards."""


def pack(tree: Tree) -> bytes:
    """Serialize nested dicts and lists. An array that occurs twice is stored once."""
    arrays: dict[str, NDArray] = {}
    names: dict[int, str] = {}

    def flatten(node: Any) -> Any:
        if isinstance(node, np.ndarray):
            name = names.setdefault(id(node), str(len(names)))
            arrays[name] = np.asarray(node, order="C")
            return {"array": name}
        if isinstance(node, dict):
            # Keys may be users' labels, so they are wrapped and never taken for a marker.
            return {"dict": {key: flatten(value) for key, value in node.items()}}
        return [flatten(item) for item in node] if isinstance(node, list | tuple) else node

    index = json.dumps({"version": FORMAT_VERSION, "content": flatten(tree)})
    arrays["index"] = np.frombuffer(index.encode(), np.uint8)
    arrays["sha256"] = np.frombuffer(_checksum(arrays), np.uint8)
    return safetensors.numpy.save(arrays)


def unpack(data: bytes, source: str) -> Tree:
    return unpack_with_version(data, source)[0]


def unpack_with_version(data: bytes, source: str) -> tuple[Tree, int]:
    def inflate(node: Any) -> Any:
        if not isinstance(node, dict):
            return [inflate(item) for item in node] if isinstance(node, list) else node
        if "array" in node:
            return arrays[node["array"]]
        return {key: inflate(value) for key, value in node["dict"].items()}

    with reporting_damage(source):
        arrays: dict[str, NDArray] = {}
        with suppress(safetensors.SafetensorError):
            arrays = safetensors.numpy.load(data)
        if "sha256" not in arrays:
            raise DamagedError(f"{source} is damaged, or not from cl_learner")
        if arrays.pop("sha256").tobytes() != _checksum(arrays):
            raise DamagedError(f"{source} is damaged: its checksum does not match")
        index = json.loads(arrays["index"].tobytes())
        check_version(index["version"], source)
        return dict(inflate(index["content"])), index["version"]


def check_version(version: int, source: str) -> None:
    if version > FORMAT_VERSION:
        raise IncompatibleError(
            f"{source} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade cl_learner"
        )


def tensor_title(name: str, dtype: str, shape: tuple[int, ...]) -> bytes:
    """What the checksum covers before a tensor's bytes."""
    return f"{name} {dtype} {list(shape)}".encode()


def _checksum(arrays: dict[str, NDArray]) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(tensor_title(name, array.dtype.name, array.shape))
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.digest()
