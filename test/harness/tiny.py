"""A tiny backbone with seeded random weights, and synthetic pictures for it."""

from pathlib import Path
from typing import Any

import numpy as np

from cl_learner.streams.synthetic import pictures as pictures

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
RELEASED = Path(__file__).resolve().parents[1] / "released" / "version1"
THINGS = ("red ring", "green square", "blue triangle", "yellow star", "purple disc")


def write_weights(path: Path) -> Path:
    import safetensors.numpy
    import timm

    # RandomState's stream is fixed for good, so committed snapshots keep their fingerprint.
    rng = np.random.RandomState(0)
    state = {}
    for name, tensor in sorted(timm.create_model("test_resnet").state_dict().items()):
        if tensor.ndim == 4:
            values = rng.standard_normal(tensor.shape) * (2 / tensor[0].numel()) ** 0.5
        else:
            values = np.full(tensor.shape, name.endswith(("weight", "running_var")))
        state[name] = values.astype(tensor.numpy().dtype)
    safetensors.numpy.save_file(state, path)
    return path


def tiny_settings(weights: Path, strategy: str = "analytic", /, **changes: Any) -> dict[str, Any]:
    values = {"strategy": strategy, "backbone": "test_resnet", "weights": str(weights)}
    network: dict[str, Any] = {"image_size": 32, "stages": [1], "grids": [1], "pooling": "centre"}
    network |= {"stage_weights": [1.0], "normalize_contrast": True, "threads": 1}
    # Unless asked for frozen features, a gradient strategy fine-tunes the backbone.
    if strategy not in ("analytic", "ncm", "slda") and not changes.get("frozen_features"):
        network |= {"frozen_features": False, "stage_weights": [8.0], "frozen_stages": 0}
        network |= {"backbone_lr": 0.01, "head_lr": 0.05, "session_steps": 4, "epochs": 4}
    return {**values, **network, **changes}
