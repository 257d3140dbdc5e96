"""The checksummed container of snapshots, journal entries and fleet messages.

It is a safetensors file, so reading it runs no code. docs/reliability.md gives the layout.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from cl_learner.errors import DamagedError, IncompatibleError

FORMAT_VERSION = 1


def pack(tree: dict[str, Any]) -> bytes:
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


def unpack(data: bytes, source: str) -> dict[str, Any]:
    def inflate(node: Any) -> Any:
        if not isinstance(node, dict):
            return [inflate(item) for item in node] if isinstance(node, list) else node
        if "array" in node:
            return arrays[node["array"]]
        return {key: inflate(value) for key, value in node["dict"].items()}

    with blaming(source):
        arrays = safetensors.numpy.load(data)
        if arrays.pop("sha256").tobytes() != _checksum(arrays):
            raise DamagedError(f"{source} is damaged: its checksum does not match")
        index = json.loads(arrays["index"].tobytes())
        if index["version"] > FORMAT_VERSION:
            raise IncompatibleError(
                f"{source} has format version {index['version']}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade cl_learner"
            )
        return dict(inflate(index["content"]))


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Code that trips over the shape of foreign data reports that data as damaged."""
    try:
        yield
    except (
        safetensors.SafetensorError,
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise DamagedError(
            f"{source} is damaged, or not from cl_learner: {str(error)[:200]}"
        ) from error


def _checksum(arrays: dict[str, NDArray]) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.digest()
