"""Large matrix products, on ONNX Runtime's threads.

BLAS is held to one thread here, and copies a whole matrix before it multiplies a few rows by it.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cl_learner.vision.onnx_engine import open_session
from cl_learner.weights import cached_file, keep_in_cache, short_digest

_GRAPH = """<ir_version: 8, opset_import: ["" : 17]>
products (float[m, k] first, float[n, k] second) => (float[m, n] products) {
    products = Gemm <transB = 1> (first, second)
}"""

Products = Callable[[NDArray[np.float32], NDArray[np.float32]], NDArray[np.float32]]
"""`first @ second.T`. Any thread may call it."""


def open_products(threads: int) -> Products:
    session = open_session(_graph(), threads)
    return lambda first, second: session.run(None, {"first": first, "second": second})[0]


def _graph() -> bytes:
    """It is cached only to keep the onnx package out of the memory."""
    if path := cached_file(key := f"products-{short_digest(_GRAPH.encode())}", ".onnx"):
        return path.read_bytes()
    from onnx.parser import parse_model

    keep_in_cache(key, ".onnx", graph := parse_model(_GRAPH).SerializeToString())
    return graph
