"""Continual learning from a robot's camera."""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from cl_learner.errors import LearnerError

if TYPE_CHECKING:
    from cl_learner.learner import Learner
    from cl_learner.mapping.object_map import ObjectMap
    from cl_learner.prediction import Prediction

# ONNX Runtime reads this as it is imported; otherwise it writes a device id and queues telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__all__ = ["Learner", "LearnerError", "ObjectMap", "Prediction"]
_MODULES = {"Learner": "learner", "ObjectMap": "mapping.object_map", "Prediction": "prediction"}


def __getattr__(name: str) -> Any:
    # Importing on demand lets a node that lacks a dependency start, and name the fix.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
