"""What the page's server needs of a ROS client. `ros/client.py` has the real one."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from cl_learner.inputs import Region


class Teaching(Protocol):
    result: Future[Any]
    feedback: Any

    def stop(self) -> None: ...


class LearnerClient(Protocol):
    @property
    def learner(self) -> str: ...
    def call(self, name: str, /, **fields: Any) -> Future[Any]: ...
    def set_parameter(self, name: str, value: float) -> Future[Any]: ...
    def teach(self, label: str, *, region: Region | None) -> Teaching: ...
    def watch(self, topic: str, listener: Callable[[Any], Any]) -> Callable[[], None]: ...
    def give_up(self) -> None: ...
