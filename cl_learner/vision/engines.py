"""Run a frozen backbone. With a cached export, ONNX Runtime does it without loading torch."""

import ctypes.util
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image
from cl_learner.settings import Settings
from cl_learner.vision.resize import resize_batch

_BATCH = 16


class Engine(Protocol):
    dimension: int
    fingerprint: str

    def run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]: ...


def open_engine(settings: Settings) -> Engine:
    if settings.engine == "onnx" or (settings.engine == "auto" and not _on_cuda(settings)):
        from cl_learner.vision.onnx_engine import OnnxEngine

        return OnnxEngine(settings)
    from cl_learner.vision.torch_engine import TorchEngine

    return TorchEngine(settings)


def features(engine: Engine, images: Sequence[Image], settings: Settings) -> NDArray[np.float16]:
    """Half precision halves the journal and the fleet's traffic."""
    rows = np.empty((len(images), engine.dimension), np.float16)
    for start in range(0, len(images), _BATCH):
        batch = slice(start, start + _BATCH)
        rows[batch] = engine.run(resize_batch(images[batch], settings))
    return rows


def _on_cuda(settings: Settings) -> bool:
    if settings.device != "auto":
        return settings.device == "cuda"
    if not ctypes.util.find_library("cuda"):
        return False
    import torch

    return torch.cuda.is_available()
