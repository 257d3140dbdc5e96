"""A frozen backbone on torch, in half precision on CUDA, and its export to ONNX and to int8.

The ranges for int8 come from the sample photos, so every robot gets the same.
"""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxruntime.quantization import QuantType, quantize_static

from cl_learner.errors import BackboneError
from cl_learner.inputs import Image
from cl_learner.settings import MachineSettings, Recipe
from cl_learner.vision.cell_layout import Output
from cl_learner.vision.cell_network import CellNetwork
from cl_learner.vision.network import Extractor, Network, extract, torch_device
from cl_learner.vision.resize import resize_batch
from cl_learner.vision.rounding import round_weights
from cl_learner.vision.sample_photos import sample_crops, sample_photos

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
    facts = {"dimension": str(extractor.dimension), "fingerprint": extractor.fingerprint()}
    if isinstance(extractor, CellNetwork):
        layers = [*extractor.backbone.modules(), extractor.mixer]
        photos = (torch.tensor(photo[None]) for photo in _calibration_photos())
        round_weights(extractor, (e for e in layers if isinstance(e, torch.nn.Conv2d)), photos)
    axes = {"pixels": dict(enumerate(extractor.free_axes))}
    try:
        model = traced(extractor, {"pixels": extractor.blank_input()}, axes)
    except RuntimeError as error:
        raise BackboneError(
            f"cannot export {recipe.backbone} to ONNX; set engine to torch: {error}"
        ) from error
    onnx.helper.set_model_props(model, facts)
    return model.SerializeToString()


def traced(
    network: torch.nn.Module, inputs: dict[str, torch.Tensor], free_axes: dict[str, dict[int, str]]
) -> onnx.ModelProto:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # Tracing warns of each size that it fixes; the cache is keyed by those sizes.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes=free_axes,
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


@contextmanager
def quietly() -> Iterator[None]:
    """The quantiser advises a step that these graphs do not need, through the root logger."""
    logging.root.addHandler(quiet := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(quiet)


_CALIBRATION_CROPS = 40


def pooled_in_int8(model: bytes, recipe: Recipe) -> bytes:
    graph = onnx.load_model_from_string(model)
    crops = resize_batch(sample_crops(_CALIBRATION_CROPS), recipe)
    return _quantized(graph, _inside_modules(graph), crops)


def cells_in_int8(model: bytes) -> bytes:
    graph = onnx.load_model_from_string(model)
    # In int8, the narrow layers are slower.
    wide = [n for n in _inside_modules(graph) if not n.startswith(("/colours", "/summary"))]
    return _quantized(graph, wide, _calibration_photos())


def _calibration_photos() -> list[Image]:
    return [photo[:288, :384].copy() for photo in sample_photos()]


def _inside_modules(model: onnx.ModelProto) -> list[str]:
    """The names of the backbone's nodes, as opposed to preprocessing and pooling."""
    return [node.name for node in model.graph.node if node.name.count("/") > 1]


def _quantized(model: onnx.ModelProto, nodes: list[str], pictures: Iterable[Image]) -> bytes:
    batches = ({"pixels": picture[None]} for picture in pictures)
    with tempfile.TemporaryDirectory() as folder, quietly():
        # ONNX Runtime 1.17 takes only a file.
        onnx.save(model, original := Path(folder) / "float32.onnx")
        quantize_static(
            original,
            path := Path(folder) / "int8.onnx",
            SimpleNamespace(get_next=lambda: next(batches, None)),
            per_channel=True,
            # Without VNNI, sums of full 8-bit weights can overflow.
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            op_types_to_quantize=["Conv", "Add", "Relu"],
            nodes_to_quantize=nodes,
        )
        return path.read_bytes()
