"""Turns an exported network's convolutions into int8."""

import logging
import tempfile
from pathlib import Path
from types import SimpleNamespace

import onnx
from onnxruntime.quantization import QuantType, quantize_static

from cl_learner.vision.sample_photos import sample_photos


def in_int8(model: bytes) -> bytes:
    """Calibrated on the sample photos, so that every robot gets the same."""
    graph = onnx.load_model_from_string(model)
    batches = ({"pixels": photo[None, :288, :384].copy()} for photo in sample_photos())
    # It advises a step that this graph does not need, through the root logger.
    quiet = logging.NullHandler()
    logging.root.addHandler(quiet)
    with tempfile.TemporaryDirectory() as folder:
        quantize_static(
            graph,
            path := Path(folder) / "int8.onnx",
            SimpleNamespace(get_next=lambda: next(batches, None)),
            per_channel=True,
            # Without VNNI, sums of full 8-bit weights can overflow.
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            op_types_to_quantize=["Conv", "Add", "Relu"],
            nodes_to_quantize=_heavy_nodes(graph.graph),
        )
        logging.root.removeHandler(quiet)
        return path.read_bytes()


def _heavy_nodes(graph: onnx.GraphProto) -> list[str]:
    """All that run inside a module, but for the narrow layers, which int8 makes slower."""
    inside = [node.name for node in graph.node if node.name.count("/") > 1]
    return [name for name in inside[1:] if not name.startswith(("/colours", "/summary"))]
