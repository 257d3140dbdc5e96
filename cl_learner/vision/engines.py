"""Run a frozen backbone. With a cached export, ONNX Runtime does it without loading torch."""

import ctypes.util
import platform
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import BackboneError
from cl_learner.settings import MachineSettings, Recipe
from cl_learner.vision.cell_layout import Output
from cl_learner.weights import short_digest


class Engine(Protocol):
    dimension: int
    fingerprint: str

    def run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]: ...


class JoinedEngine:
    """Two backbones' features side by side. If each has the length 1, so has the whole."""

    def __init__(self, first: Engine, second: Engine) -> None:
        self._parts = (first, second)
        self.dimension = first.dimension + second.dimension
        both = first.fingerprint + second.fingerprint
        self.fingerprint = short_digest(both.encode())

    def run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        return np.hstack([part.run(pixels) for part in self._parts]) * np.float32(0.5**0.5)


def open_engine(
    recipe: Recipe, machine: MachineSettings, output: Output = "pooled", allow_int8: bool = False
) -> Engine:
    if machine.engine == "int8" and "resnet" not in recipe.backbone + recipe.joined_backbone:
        raise BackboneError(f"the int8 engine is for ResNets, not for {recipe.backbone}")
    alone = Recipe(**{**recipe.recipe_values, "joined_backbone": ""})
    if not recipe.joined_backbone:
        return _open_one(alone, machine, output, allow_int8)
    # Cells come from the joined backbone alone, as that is a ResNet.
    first = _open_one(alone, machine, output, allow_int8) if output == "pooled" else None
    joined = Recipe(backbone=recipe.joined_backbone, image_size=recipe.image_size)
    machine = machine.changed({"weights": machine.joined_weights})
    try:
        second = _open_one(joined, machine, output, allow_int8)
    except BackboneError as error:
        raise BackboneError(f"joined_backbone, whose file is joined_weights: {error}") from error
    return JoinedEngine(first, second) if first else second


def _open_one(recipe: Recipe, machine: MachineSettings, output: Output, allow_int8: bool) -> Engine:
    if output == "cells":  # They depend on nothing else, so all presets share one export.
        recipe = Recipe(backbone=recipe.backbone)
    if machine.engine == "torch" or (machine.engine == "auto" and _on_cuda(machine)):
        from cl_learner.vision.torch_engine import TorchEngine

        return TorchEngine(recipe, machine, output)
    from cl_learner.vision.onnx_engine import OnnxEngine

    asked = machine.engine == "int8" and "resnet" in recipe.backbone
    chosen = machine.engine == "auto" and allow_int8 and _int8_is_proven(recipe)
    return OnnxEngine(recipe, machine, output, asked or chosen)


def _int8_is_proven(recipe: Recipe) -> bool:
    """Where it was measured to be faster, and as accurate."""
    return recipe.backbone == "resnet18.a1_in1k" and platform.machine() == "x86_64"


def _on_cuda(machine: MachineSettings) -> bool:
    if machine.device != "auto":
        return machine.device == "cuda"
    if not _has_cuda_driver():
        return False
    from cl_learner.vision.network import torch_device

    return torch_device(machine).type == "cuda"


@cache
def _has_cuda_driver() -> bool:
    """The search starts several programs, so it is done once."""
    return bool(ctypes.util.find_library("cuda"))
