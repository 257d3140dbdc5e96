"""Reads CIFAR's Python version, which is pickled, without running anything that it names."""

import io
import pickle
from typing import Any

import numpy as np

from cl_learner.errors import StreamError


class _Parts:
    """Stands in for NumPy's array and dtype, and only keeps what the pickle says of them."""

    state: Any = None

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments

    def __setstate__(self, state: object) -> None:
        self.state = state


class _DataOnlyUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if module.split(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Parts
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which CIFAR's files do not")


def unpickle(content: bytes, source: str) -> dict[str, Any]:
    try:
        # The files were written by Python 2, whose byte strings Latin-1 keeps intact.
        fields = _DataOnlyUnpickler(io.BytesIO(content), encoding="latin1").load()
        return {_text(key): _plain(value) for key, value in fields.items()}
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise StreamError(f"{source} is not an intact CIFAR file: {error}") from error


def _text(value: Any) -> Any:
    return value.decode("latin1") if isinstance(value, bytes) else value


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_text(item) for item in value]
    if not isinstance(value, _Parts):
        return value
    _, shape, dtype, by_column, data = value.state
    if _text(dtype.arguments[0]) != "u1":
        raise ValueError("an array does not hold bytes")
    pixels = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, np.uint8)
    return pixels.reshape(shape, order="F" if by_column else "C")
