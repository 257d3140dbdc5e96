"""A frozen backbone on torch, in half precision on CUDA, and its export to ONNX."""

import io
import warnings

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from cl_learner.errors import BackboneError
from cl_learner.settings import MachineSettings, Recipe
from cl_learner.vision.cell_layout import Output
from cl_learner.vision.cell_network import CellNetwork
from cl_learner.vision.network import Extractor, Network, extract, torch_device

_NETWORKS: dict[Output, type[Network]] = {"pooled": Extractor, "cells": CellNetwork}


class TorchEngine:
    def __init__(self, recipe: Recipe, machine: MachineSettings, output: Output = "pooled") -> None:
        device = torch_device(machine)
        self._extractor = _NETWORKS[output](recipe, machine.weights).placed_on(device)
        self.dimension = self._extractor.dimension
        self.fingerprint = self._extractor.fingerprint()

    def run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        return extract(self._extractor, pixels).cpu().numpy()


def export_onnx(recipe: Recipe, weights: str, output: Output = "pooled") -> bytes:
    extractor = _NETWORKS[output](recipe, weights)
    buffer = io.BytesIO()
    try:
        with warnings.catch_warnings():
            # Tracing warns of each size that it fixes; the cache is keyed by those sizes.
            warnings.simplefilter("ignore")
            torch.onnx.export(
                extractor,
                (extractor.blank_input(),),
                buffer,  # type: ignore[arg-type]
                input_names=["pixels"],
                dynamic_axes={"pixels": dict(enumerate(extractor.free_axes))},
                opset_version=17,
                dynamo=False,
            )
    except RuntimeError as error:
        raise BackboneError(
            f"cannot export {recipe.backbone} to ONNX; set engine to torch: {error}"
        ) from error
    model = onnx.load_from_string(buffer.getvalue())
    facts = {"dimension": str(extractor.dimension), "fingerprint": extractor.fingerprint()}
    onnx.helper.set_model_props(model, facts)
    return model.SerializeToString()
