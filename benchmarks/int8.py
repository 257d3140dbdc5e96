"""What static int8 quantization of the default backbone would gain and cost, on held-out takes.

python benchmarks/int8.py STREAM
"""

import tempfile
from pathlib import Path
from types import SimpleNamespace

# First, as it turns ONNX Runtime's telemetry off.
import cl_learner  # noqa: F401

# isort: split
import numpy as np
import onnxruntime
import typer
from onnxruntime.quantization import QuantType, quantize_static
from speed import median_ms, show

from cl_learner import Learner
from cl_learner.streams import hold_out, open_stream
from cl_learner.streams.synthetic import LABELS
from cl_learner.vision.resize import resize_batch
from cl_learner.vision.torch_engine import export_onnx
from harness.tiny import pictures


def quantized(learner: Learner, folder: Path) -> onnxruntime.InferenceSession:
    """Calibrated on synthetic pictures, as a robot has no others when it first starts."""
    (folder / "float.onnx").write_bytes(export_onnx(learner.settings, learner.settings.weights))
    batches = ({"pixels": resize_batch(pictures(label, 1), learner.settings)} for label in LABELS)
    quantize_static(
        folder / "float.onnx",
        folder / "int8.onnx",
        SimpleNamespace(get_next=lambda: next(batches, None)),
        per_channel=True,
        reduce_range=True,
        activation_type=QuantType.QUInt8,
        op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
    )
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(folder / "int8.onnx", options)


def main(source: str) -> None:
    stream, learner = hold_out(open_stream(source)), Learner()
    with tempfile.TemporaryDirectory() as folder:
        session = quantized(learner, Path(folder))
    for samples in stream.sessions:
        learner.learn([sample.load() for sample in samples], [sample.label for sample in samples])
    pixels = resize_batch([sample.load() for sample in stream.test], learner.settings)
    engines = {
        "float32": learner.strategy.engine.run,
        "int8": lambda batch: session.run(None, {"pixels": batch})[0],
    }
    for name, run in engines.items():
        found = learner.predict_encoded(np.concatenate([run(one[None]) for one in pixels]))
        hits = np.mean([p.label == s.label for p, s in zip(found, stream.test, strict=True)])
        rejected = np.mean([not p.known for p in found])
        print(f"taught in float32, run in {name}: {hits:.1%} right, {rejected:.1%} rejected")
    jobs = {name: lambda run=run: run(pixels[:1]) for name, run in engines.items()}
    show("One frame", median_ms(jobs, rounds=5, burst=10))


if __name__ == "__main__":
    typer.run(main)
