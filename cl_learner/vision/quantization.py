"""Turns an exported network's convolutions into int8.

The ranges come from the sample photos, which ship with the package, so every robot gets the same.
"""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import onnx
from onnxruntime.quantization import QuantType, quantize_static

from cl_learner.inputs import Image
from cl_learner.settings import Recipe
from cl_learner.vision.resize import resize_batch
from cl_learner.vision.sample_photos import sample_crops, sample_photos

_CALIBRATION_CROPS = 40


def pooled_in_int8(model: bytes, recipe: Recipe) -> bytes:
    graph = onnx.load_model_from_string(model)
    crops = resize_batch(sample_crops(_CALIBRATION_CROPS), recipe)
    return _quantized(graph, _inside_modules(graph), crops)


def cells_in_int8(model: bytes) -> bytes:
    graph = onnx.load_model_from_string(model)
    # At a whole frame's size, int8 makes the narrow layers slower.
    wide = [n for n in _inside_modules(graph)[1:] if not n.startswith(("/colours", "/summary"))]
    return _quantized(graph, wide, (photo[:288, :384].copy() for photo in sample_photos()))


def _inside_modules(model: onnx.ModelProto) -> list[str]:
    """The names of the backbone's nodes, as opposed to preprocessing and pooling."""
    return [node.name for node in model.graph.node if node.name.count("/") > 1]


def _quantized(model: onnx.ModelProto, nodes: list[str], pictures: Iterable[Image]) -> bytes:
    batches = ({"pixels": picture[None]} for picture in pictures)
    # It advises a step that these graphs do not need, through the root logger.
    quiet = logging.NullHandler()
    logging.root.addHandler(quiet)
    with tempfile.TemporaryDirectory() as folder:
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
        logging.root.removeHandler(quiet)
        return path.read_bytes()
