"""The live pipeline without ROS, driven the way the node drives it."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cl_learner.core import Core
from cl_learner.inputs import Image, Region
from cl_learner.live.context import Context
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.searcher import TrackedFrame
from cl_learner.live.takes import LiveTake
from cl_learner.live.teacher import Edit
from cl_learner.prediction import Prediction
from cl_learner.settings.node import LiveOptions

Request = Callable[[Pipeline], Future]


def wait_for(condition: Callable[[], object], seconds: float = 60.0) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.002)


def message(image: Image, stamp: int = 0) -> SimpleNamespace:
    header = SimpleNamespace(stamp=SimpleNamespace(sec=0, nanosec=stamp), frame_id="camera")
    height, width = image.shape[:2]
    shape = {"height": height, "width": width, "step": 3 * width, "is_bigendian": False}
    return SimpleNamespace(header=header, encoding="rgb8", data=image.tobytes(), **shape)


class Rig(Pipeline):
    def __init__(self, folder: Path, settings: dict[str, Any], **options: Any) -> None:
        self.latest: tuple[Any, Prediction] | None = None
        self.tracked: list[TrackedFrame] = []
        self.asked: list[tuple[str, Any]] = []
        self._stamp = 0
        self.warnings: list[str] = []
        log = logging.getLogger("rig")
        log = SimpleNamespace(info=log.info, warning=self.warnings.append, error=log.error)
        context = Context(settings, LiveOptions(**options), log)
        super().__init__(context, folder, listener=self)

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *_: object) -> None:
        self.close(60)

    @property
    def core(self) -> Core:
        return self._autosave.core

    def ask(self, request: Edit | Request) -> Any:
        return (request(self) if callable(request) else self.edit(request)).result(60)

    def digest(self) -> str:
        return self.on_trainer(lambda trainer: trainer.sharing.digest()).result(60)

    def inventory(self) -> bytes:
        return self.on_trainer(lambda trainer: trainer.sharing.inventory()).result(60)

    def share(self, inventory: bytes) -> bytes:
        return self.on_trainer(lambda trainer: trainer.sharing.share(inventory)).result(60)

    def receive(self, answer: bytes, source: str) -> bool:
        return self.on_trainer(lambda trainer: trainer.sharing.receive(answer, source)).result(60)

    def hold(self, method: str, request: Request) -> tuple[Future, threading.Event]:
        """Submit a request, and hold the trainer in that autosave method until the event."""
        entered, release, real = (
            threading.Event(),
            threading.Event(),
            getattr(self._autosave, method),
        )

        def held(*arguments: Any) -> Any:
            delattr(self._autosave, method)
            entered.set()
            release.wait(60)
            return real(*arguments)

        setattr(self._autosave, method, held)
        answer = request(self)
        assert entered.wait(60)
        return answer, release

    def crash_copy(self, target: Path) -> Path:
        """The folder as `kill -9` would leave it now."""
        return Path(shutil.copytree(self.folder.path, target))

    def teach(self, label: str, images: Sequence[Image], region: Region | None = None) -> LiveTake:
        """Returns once the take is acknowledged."""
        take = LiveTake(label, frames=len(images), region=region)
        done = self.start_goal(take)
        for image in images:
            self.add_frame(message(image))
        done.result(60)
        return take

    def stream(self, label: str, images: Sequence[Image]) -> None:
        for image in images:
            self._stamp += 1
            self.add_label((self._stamp, "camera"), label, None)
            self.add_frame(message(image, self._stamp))

    def predict(self, image: Image) -> Prediction:
        self._stamp += 1
        self.add_frame(sent := message(image, self._stamp))
        wait_for(lambda: self.latest and self.latest[0] is sent)
        assert self.latest
        return self.latest[1]

    def search(self, image: Image) -> TrackedFrame:
        """Shows the picture until it is searched."""
        while True:
            self.add_frame(sent := message(image))
            wait_for(lambda: self.tracked and self.tracked[-1].frame.message is sent)
            if self.tracked[-1].searched:
                return self.tracked[-1]

    def on_prediction(self, _: Pipeline, frame: Any, image: Image, prediction: Prediction) -> None:
        self.latest = (frame.message, prediction)

    def on_boxes(self, *_: object) -> None:
        pass

    def on_objects(self, _: Pipeline, tracked: TrackedFrame) -> None:
        self.tracked.append(tracked)

    def on_question(self, _: Pipeline, name: str, question: Any) -> None:
        self.asked.append((name, question))
