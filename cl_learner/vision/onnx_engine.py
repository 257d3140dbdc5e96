"""A frozen backbone on ONNX Runtime, exported once and cached."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from cl_learner.errors import BackboneError
from cl_learner.settings import MachineSettings, Recipe
from cl_learner.vision.cell_layout import Output
from cl_learner.weights import (
    cached_file,
    given_weights,
    keep_in_cache,
    pin_of,
    sha256_of,
    short_digest,
)

_EXPORT_REVISIONS = {("pooled", False): "1", ("pooled", True): "int8 1", ("cells", True): "cells 3"}
"""By output, and whether it is in int8. Raise one when its graph changes."""
_ERRORS_ONLY = 3
_MOST_THREADS = 4
_BATCH = 4
"""A larger one is no quicker on a CPU, and the session would keep its memory."""


class OnnxEngine:
    shares_cores = False
    """Set by a process that tracks during a search. Alone, a search is 5% slower with it."""

    def __init__(
        self,
        recipe: Recipe,
        machine: MachineSettings,
        output: Output = "pooled",
        int8: bool = False,
    ) -> None:
        """Cells are always in int8."""
        if machine.device == "cuda":
            raise BackboneError("the onnx engine runs on the CPU; set engine to torch for CUDA")
        self.int8 = int8 or output == "cells"
        graph = _cached_export(recipe, machine.weights, output, self.int8)
        spin = not (output == "cells" and self.shares_cores)
        self._session = open_session(graph, machine.threads, spin=spin)
        facts = self._session.get_modelmeta().custom_metadata_map
        self.dimension = int(facts["dimension"])
        self.fingerprint: str = facts["fingerprint"]

    def run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        parts = [
            self._session.run(None, {"pixels": pixels[start : start + _BATCH]})[0]
            for start in range(0, len(pixels), _BATCH)
        ]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]


def open_session(
    graph: Path | bytes, threads: int, arena: bool = True, spin: bool = True
) -> onnxruntime.InferenceSession:
    """A session keeps a copy of the bytes that it is given, so a file is better.

    With an `arena`, it also keeps the memory of its largest run. Without `spin`, its threads sleep
    between layers.
    """
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    options.intra_op_num_threads = threads or _usual_threads()
    options.enable_cpu_mem_arena = arena
    # A block planned for each size of input takes more memory, and saves no time.
    options.enable_mem_pattern = False
    # Spinning between frames would take a core from the solver and the rest of the robot.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spin)))
    return onnxruntime.InferenceSession(
        graph if isinstance(graph, bytes) else str(graph),
        options,
        providers=["CPUExecutionProvider"],
        # It moves a max pool into int8, where that takes ten times as long.
        disabled_optimizers=["QDQPropagationTransformer"],
    )


def _usual_threads() -> int:
    """torch and BLAS heed the variable too, so it keeps a whole process to its share."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(_MOST_THREADS, len(os.sched_getaffinity(0)))
    return min(int(asked) or cores, cores) if asked.isdecimal() else cores


def _cached_export(recipe: Recipe, weights: str, output: Output, int8: bool) -> Path | bytes:
    key = _cache_key(recipe, weights, _EXPORT_REVISIONS[output, int8])
    if path := cached_file(key, ".onnx"):
        return path
    from cl_learner.vision.torch_engine import export_onnx

    model = export_onnx(recipe, weights, output)
    if int8:
        from cl_learner.vision.torch_engine import cells_in_int8, pooled_in_int8

        model = cells_in_int8(model) if output == "cells" else pooled_in_int8(model, recipe)
    keep_in_cache(key, ".onnx", model)
    return model


def _cache_key(recipe: Recipe, weights: str, revision: str) -> str:
    graph = f"{revision} {recipe.model_dump_json(include=set(recipe.recipe_values))}"
    return short_digest(f"{graph} {_weights_key(recipe, weights)}".encode())


def _weights_key(recipe: Recipe, weights: str) -> str:
    if weights:
        return sha256_of(given_weights(recipe.backbone, weights))
    if pin := pin_of(recipe.backbone):
        return pin.sha256
    # Only timm knows where this model's weights are, and they may have changed.
    from cl_learner.vision.network import Network

    return Network(recipe, weights).fingerprint()
