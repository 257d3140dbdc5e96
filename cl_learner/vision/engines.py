"""Run a frozen backbone. With a cached export, ONNX Runtime does it without loading torch."""

import ctypes.util
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cl_learner.settings import Settings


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


def _on_cuda(settings: Settings) -> bool:
    if settings.device != "auto":
        return settings.device == "cuda"
    if not ctypes.util.find_library("cuda"):
        return False
    import torch

    return torch.cuda.is_available()
