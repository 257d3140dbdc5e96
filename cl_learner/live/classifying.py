"""Names pictures on request, on a thread of its own, so that the camera's stream never waits."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from cl_learner.errors import InputError, LearnerError
from cl_learner.inputs import Region, crop
from cl_learner.live.context import Context
from cl_learner.live.trainer import Published
from cl_learner.prediction import Prediction, predictions
from cl_learner.vision.decode import decode
from cl_learner.vision.rotation import Rotation

MAX_REGIONS = 256
MAX_WAITING_CALLS = 1024
MAX_WAITING_BYTES = 512 << 20


class Classifying:
    def __init__(self, context: Context, model: Callable[[], Published]) -> None:
        self._context = context
        self._model = model
        self._worker = ThreadPoolExecutor(1, "classify")
        self._lock = threading.Lock()
        self._waiting: dict[object, int] = {}
        self._closed = False

    def submit(
        self, message: Any, regions: Sequence[Region | None], rotation: Rotation
    ) -> Future[list[Prediction]]:
        """`message` is a sensor_msgs Image or CompressedImage. None is the whole of it."""
        if len(regions) > MAX_REGIONS:
            raise InputError(f"there are {len(regions)} regions; the limit is {MAX_REGIONS}")
        with self._lock:
            calls, size = len(self._waiting), sum(self._waiting.values())
            if calls >= MAX_WAITING_CALLS or size > MAX_WAITING_BYTES:
                raise InputError(f"{calls} calls are waiting, with {size >> 20} MB; call again")
            self._waiting[call := object()] = len(message.data)
        return self._worker.submit(self._answer, call, message, regions, rotation)

    def close(self) -> None:
        """Calls that still wait are answered with an error."""
        self._closed = True
        self._worker.shutdown(wait=False)

    def _answer(
        self, call: object, message: Any, regions: Sequence[Region | None], rotation: Rotation
    ) -> list[Prediction]:
        with self._lock:
            del self._waiting[call]
        if self._closed:
            raise LearnerError("the node stopped before it got to this")
        image, model = decode(message), self._model()
        encoded = model.encoder.encode([rotation.image(crop(image, region)) for region in regions])
        return predictions(model.classifier, encoded, self._context.prediction)
