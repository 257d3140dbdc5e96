"""Run a frozen backbone. With a cached export, ONNX Runtime does it without loading torch."""

import ctypes.util
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cl_learner.settings import MachineSettings, Recipe
from cl_learner.vision.cell_layout import Output


class Engine(Protocol):
    dimension: int
    fingerprint: str

    def run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]: ...


def open_engine(recipe: Recipe, machine: MachineSettings, output: Output = "pooled") -> Engine:
    if machine.engine == "onnx" or (machine.engine == "auto" and not _on_cuda(machine)):
        from cl_learner.vision.onnx_engine import OnnxEngine

        return OnnxEngine(recipe, machine, output)
    from cl_learner.vision.torch_engine import TorchEngine

    return TorchEngine(recipe, machine, output)


def _on_cuda(machine: MachineSettings) -> bool:
    if machine.device != "auto":
        return machine.device == "cuda"
    if not ctypes.util.find_library("cuda"):
        return False
    import torch

    return torch.cuda.is_available()
